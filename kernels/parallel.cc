#include "kernels/parallel.h"

#include <omp.h>

#include <algorithm>

namespace octet::internal {
namespace {

// The least work that is worth a thread of its own.
constexpr double kNanosecondsPerThread = 3000;

thread_local int current_threads = 1;

}  // namespace

ThreadScope::ThreadScope(int threads)
    : outer_threads_(current_threads), host_threads_(omp_get_max_threads()) {
  current_threads = threads;
  omp_set_num_threads(threads);
}

ThreadScope::~ThreadScope() {
  current_threads = outer_threads_;
  omp_set_num_threads(host_threads_);
}

int CurrentThreads() { return current_threads; }

void ParallelFor(int64_t count, double nanoseconds_each,
                 absl::FunctionRef<void(int64_t, int64_t, int)> body) {
  if (count <= 0) return;
  const int threads = current_threads;
  const double worthwhile = static_cast<double>(count) * nanoseconds_each / kNanosecondsPerThread;
  const auto parts = static_cast<int64_t>(
      std::min(worthwhile, static_cast<double>(std::min<int64_t>(threads, count))));
  if (parts <= 1) return body(0, count, 0);
  current_threads = 1;
#pragma omp parallel num_threads(threads)
  {
    const int thread = omp_get_thread_num();
    const int64_t shares = std::min<int64_t>(parts, omp_get_num_threads());
    if (thread < shares) body(count * thread / shares, count * (thread + 1) / shares, thread);
  }
  current_threads = threads;
}

}  // namespace octet::internal
