// Splitting a loop over the threads of the process's pool.
#ifndef OCTET_KERNELS_PARALLEL_H_
#define OCTET_KERNELS_PARALLEL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace octet::internal {

// Sets the calling thread's thread count, for ParallelFor and oneDNN, and the default
// floating-point mode. It restores the host's settings when it ends.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  int outer_threads_;
  unsigned host_float_control_;
};

// The count of the innermost ThreadScope; 1 outside any, and in a loop that several threads share.
int CurrentThreads();

// Calls `body` on disjoint ranges that cover [0, count). `thread` is below CurrentThreads(), and
// no two calls with the same `thread` overlap in time. The ranges and their threads vary from run
// to run, and a thread may get several. `nanoseconds_each` is a rough cost per index: loops too
// short to repay a hand-over stay on the caller. If `body` throws, the ranges not yet begun are
// left out, and the caller gets the first exception once the others have ended.
void ParallelFor(int64_t count, double nanoseconds_each,
                 absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PARALLEL_H_
