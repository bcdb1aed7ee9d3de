// Notices that a thread shares its CPU.
#ifndef OCTET_KERNELS_THREADS_CONTENTION_H_
#define OCTET_KERNELS_THREADS_CONTENTION_H_

#include <chrono>
#include <cstdint>

namespace octet::internal {

// A worker that loses its CPU in the middle of a chunk holds up its whole crew for a time slice,
// which is longer than most layers. A crew is faster without such a worker.
class ContentionWatch {
 public:
  using Duration = std::chrono::nanoseconds;

  // Of one thread, since it started.
  struct Usage {
    Duration running{};
    int64_t preemptions = 0;
  };
  static Usage UsageOfThisThread();

  // Adds time in which the thread wanted to run. True if a Review is due.
  bool AddAwake(Duration awake);

  // How long the thread should stay out of work: zero while it has had its CPU, and longer each
  // time that it has not.
  Duration Review(const Usage& usage);

 private:
  Usage window_start_;
  Duration awake_{};  // In this window.
  Duration reviewed_{};
  Duration rest_{};
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_THREADS_CONTENTION_H_
