// Shares loops between a caller and the workers that it has hired.
#ifndef OCTET_KERNELS_THREADS_CREW_H_
#define OCTET_KERNELS_THREADS_CREW_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/threads/worker.h"

namespace octet::internal {

using LoopBody = absl::FunctionRef<void(int64_t begin, int64_t end, int thread)>;

// Thread i of n starts on the i-th n-th of a loop, where it finds what it wrote in the loop before.
// The caller waits for the work and not for the threads: it does the share of a worker that is
// late. While the threads differ in speed, shares are cut in three and the fast ones steal.
class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  // Chooses up to `wanted` threads for a loop of about so many nanoseconds, and returns their
  // number. The caller is one of them.
  int Gather(int wanted, double nanoseconds);

  // Runs the loop on the threads gathered last. Rethrows the first exception of `body`.
  void Run(int64_t count, double nanoseconds, LoopBody body);

  // In a forked child, which has none of the workers.
  void ForgetWorkers() { hired_.clear(); }

 private:
  std::vector<Worker*> hired_;
  std::vector<Worker*> gathered_;
  bool refused_ = false;  // The system gives no more threads; the next crew asks again.
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_THREADS_CREW_H_
