// The pool's threads. Each takes work from one mailbox.
#ifndef OCTET_KERNELS_THREADS_WORKER_H_
#define OCTET_KERNELS_THREADS_WORKER_H_

#include <pthread.h>
#include <sched.h>

#include <atomic>

namespace octet::internal {

class Job {
 public:
  virtual void Work(int part) noexcept = 0;

 protected:
  ~Job() = default;
};

// It spins for a moment after each job, then sleeps, and lives as long as the process. Only the
// thread that has hired it may call its methods.
class Worker {
 public:
  enum Presence {
    kStarting,
    kAwake,
    kAsleep,
    kWaking,
    kResting,  // Another thread competes for its CPU; it is back later.
  };

  // An idle worker, or a new one, or null if the system refuses that. The last one released is the
  // first one hired. A forked child starts with none.
  static Worker* Hire();
  void Release();

  Presence presence() const { return presence_.load(std::memory_order_relaxed); }

  // Offers it a part, and wakes it. Either a successful Withdraw or an Await must follow.
  void Post(Job& job, int part);
  // True if it had not begun the part, and now never will.
  bool Withdraw();
  // Returns when it has left the job.
  void Await();

 private:
  enum Mail { kEmpty, kPosted, kTaken, kAwaited };

  Worker() = default;
  static Worker* Start();
  [[noreturn]] void Serve();
  void TakeMail();
  void Sleep();
  void FollowCallersCpus();
  void ForbidCallersCpu();
  void AllowAllCpus();

  // A hand-over moves this one cache line.
  alignas(64) std::atomic<Mail> mail_ = kEmpty;
  Job* job_ = nullptr;
  int part_ = 0;
  std::atomic<int> callers_cpu_ = -1;

  alignas(64) std::atomic<Presence> presence_ = kStarting;

  alignas(64) Worker* next_idle_ = nullptr;
  pthread_t thread_{};
  cpu_set_t followed_cpus_{};

  // The worker's, except while it is kWaking.
  bool has_met_caller_ = false;
  bool narrowed_ = false;
  cpu_set_t own_cpus_{};  // Its mask before it was narrowed.
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_THREADS_WORKER_H_
