#include "kernels/threads/worker.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <cfenv>
#include <chrono>
#include <csignal>
#include <memory>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "kernels/threads/contention.h"

namespace octet::internal {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the serial steps of a run, and the gap between calls in a loop.
constexpr std::chrono::microseconds kSpinForWork(400);
// After this the caller frees its CPU, which the system can then give to the late worker.
constexpr std::chrono::microseconds kSpinForWorker(1000);
constexpr int kPausesBeforeYielding = 1000;

constexpr size_t kStackBytes = 4 << 20;

struct IdleWorkers {
  std::mutex mutex;
  Worker* last = nullptr;
};
constinit IdleWorkers idle;

template <typename T>
void SleepWhile(const std::atomic<T>& word, T value) {
  static_assert(sizeof(word) == sizeof(int));
  while (word.load(std::memory_order_acquire) == value)
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr);
}

void WakeSleeper(const void* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1); }

template <typename Condition>
bool SpinUntil(const Condition& condition, Clock::duration limit) {
  for (int i = 0; i < kPausesBeforeYielding; ++i) {
    if (condition()) return true;
    _mm_pause();
  }
  // Yielding lets the other side run where both share a CPU.
  for (const auto end = Clock::now() + limit; !condition(); std::this_thread::yield()) {
    if (Clock::now() > end) return false;
  }
  return true;
}

// The host's signals go to the host's threads. Faults and profilers belong to each thread.
sigset_t HostSignals() {
  sigset_t signals;
  sigfillset(&signals);
  for (int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF})
    sigdelset(&signals, own);
  return signals;
}

}  // namespace

Worker* Worker::Hire() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { std::construct_at(&idle); });
  {
    const std::lock_guard lock(idle.mutex);
    if (idle.last != nullptr) return std::exchange(idle.last, idle.last->next_idle_);
  }
  return Start();
}

void Worker::Release() {
  const std::lock_guard lock(idle.mutex);
  next_idle_ = std::exchange(idle.last, this);
}

Worker* Worker::Start() {
  std::unique_ptr<Worker> worker(new (std::nothrow) Worker);
  if (worker == nullptr) return nullptr;
  sched_getaffinity(0, sizeof(cpu_set_t), &worker->followed_cpus_);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const sigset_t blocked = HostSignals();
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const auto serve = [](void* self) -> void* { static_cast<Worker*>(self)->Serve(); };
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, serve, worker.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) return nullptr;
  SleepWhile(worker->presence_, kStarting);
  return worker.release();
}

void Worker::Serve() {
  pthread_setname_np(pthread_self(), "octet");
  std::fesetenv(FE_DFL_ENV);
  thread_ = pthread_self();
  presence_.store(kAwake, std::memory_order_release);
  WakeSleeper(&presence_);

  ContentionWatch watch;
  for (Clock::time_point since = Clock::now();;) {
    // In a virtual machine, Linux may wake a thread on the waker's CPU though others are idle.
    if (const int cpu = sched_getcpu();
        cpu >= 0 && cpu == callers_cpu_.load(std::memory_order_relaxed)) {
      has_met_caller_ = true;
      ForbidCallersCpu();
      AllowAllCpus();
    }
    const bool posted = SpinUntil(
        [this] { return mail_.load(std::memory_order_relaxed) == kPosted; }, kSpinForWork);
    if (posted) TakeMail();
    const Clock::time_point now = Clock::now();
    const auto rest = watch.AddAwake(now - std::exchange(since, now))
                          ? watch.Review(ContentionWatch::UsageOfThisThread())
                          : ContentionWatch::Duration();
    if (rest.count() > 0) {
      presence_.store(kResting, std::memory_order_relaxed);
      std::this_thread::sleep_for(rest);
    } else if (posted) {
      continue;
    }
    Sleep();
    since = Clock::now();
  }
}

void Worker::TakeMail() {
  Mail posted = kPosted;
  if (!mail_.compare_exchange_strong(posted, kTaken, std::memory_order_acquire)) return;
  job_->Work(part_);
  if (mail_.exchange(kEmpty, std::memory_order_release) == kAwaited) WakeSleeper(&mail_);
}

// Post has no fence, so it may miss that the worker is falling asleep. That costs only one part,
// which the caller takes back; the next Post wakes the worker.
void Worker::Sleep() {
  Presence asleep = kAsleep;
  presence_.store(kAsleep);
  if (mail_.load() == kPosted) presence_.compare_exchange_strong(asleep, kAwake);
  SleepWhile(presence_, kAsleep);
  SleepWhile(presence_, kWaking);
  AllowAllCpus();
}

void Worker::Post(Job& job, int part) {
  job_ = &job;
  part_ = part;
  callers_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
  mail_.store(kPosted, std::memory_order_release);
  Presence asleep = kAsleep;
  if (presence() != kAsleep || !presence_.compare_exchange_strong(asleep, kWaking)) return;
  FollowCallersCpus();
  if (has_met_caller_) ForbidCallersCpu();
  presence_.store(kAwake, std::memory_order_release);
  WakeSleeper(&presence_);
}

// A thread inherits the mask of the one that started it, which need not suit later callers.
void Worker::FollowCallersCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0 || CPU_EQUAL(&cpus, &followed_cpus_) ||
      CPU_COUNT(&cpus) == 1)
    return;
  followed_cpus_ = cpus;
  pthread_setaffinity_np(thread_, sizeof(cpus), &cpus);
}

void Worker::ForbidCallersCpu() {
  if (pthread_getaffinity_np(thread_, sizeof(own_cpus_), &own_cpus_) != 0) return;
  cpu_set_t others = own_cpus_;
  CPU_CLR(callers_cpu_.load(std::memory_order_relaxed), &others);
  narrowed_ =
      CPU_COUNT(&others) > 0 && pthread_setaffinity_np(thread_, sizeof(others), &others) == 0;
}

void Worker::AllowAllCpus() {
  if (std::exchange(narrowed_, false)) sched_setaffinity(0, sizeof(own_cpus_), &own_cpus_);
}

bool Worker::Withdraw() {
  Mail posted = kPosted;
  return mail_.load(std::memory_order_relaxed) == kPosted &&
         mail_.compare_exchange_strong(posted, kEmpty, std::memory_order_relaxed);
}

void Worker::Await() {
  if (SpinUntil([this] { return mail_.load(std::memory_order_acquire) == kEmpty; }, kSpinForWorker))
    return;
  Mail taken = kTaken;
  mail_.compare_exchange_strong(taken, kAwaited, std::memory_order_relaxed);
  SleepWhile(mail_, kAwaited);
}

}  // namespace octet::internal
