// Splitting a loop over OpenMP threads.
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
  int host_threads_;
  unsigned host_float_control_;
};

// The count of the innermost ThreadScope; 1 outside any, and inside a ParallelFor.
int CurrentThreads();

// Calls `work` while the other threads wait in a spin, which makes each ParallelFor in it several
// times cheaper than an OpenMP region. oneDNN would run on one thread inside it.
void WithWaitingTeam(absl::FunctionRef<void()> work);

// Calls `body` on disjoint ranges that cover [0, count). `thread` is below CurrentThreads(), and
// no two calls with the same `thread` overlap in time. `nanoseconds_each` is a rough cost per
// index: loops too short to repay waking a thread stay on the caller. `body` must not throw.
void ParallelFor(int64_t count, double nanoseconds_each,
                 absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PARALLEL_H_
