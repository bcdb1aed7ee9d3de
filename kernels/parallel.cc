#include "kernels/parallel.h"

#include <omp.h>
#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <span>
#include <thread>
#include <vector>

namespace octet::internal {
namespace {

// The least work that is worth a thread of its own: one that must be woken, or one that is waiting.
constexpr double kNanosecondsToWake = 3000;
constexpr double kNanosecondsToHandOver = 1000;

// Round to nearest even, keep denormals, mask all exceptions.
constexpr unsigned kDefaultFloatControl = 0x1f80;

using LoopBody = absl::FunctionRef<void(int64_t, int64_t, int)>;

// How the caller hands one range to one waiting thread.
struct alignas(64) Mailbox {
  enum State { kEmpty, kPosted, kTaken, kClosed };
  std::atomic<State> state = kEmpty;
  const LoopBody* body = nullptr;
  int64_t begin = 0;
  int64_t end = 0;
};

thread_local int current_threads = 1;
thread_local std::span<Mailbox> current_team;  // Indexed by thread; entry 0 is unused.

template <typename Condition>
void SpinUntil(const Condition& condition) {
  for (int spins = 0; !condition(); spins = std::min(spins + 1, 1000)) {
    // Yielding lets the other side run where there are fewer free CPUs than threads.
    spins < 1000 ? _mm_pause() : std::this_thread::yield();
  }
}

void Serve(Mailbox& mailbox, int thread) {
  while (true) {
    Mailbox::State state = Mailbox::kEmpty;
    SpinUntil(
        [&] { return (state = mailbox.state.load(std::memory_order_acquire)) != Mailbox::kEmpty; });
    if (state == Mailbox::kClosed) return;
    if (!mailbox.state.compare_exchange_strong(state, Mailbox::kTaken, std::memory_order_acquire))
      continue;
    (*mailbox.body)(mailbox.begin, mailbox.end, thread);
    mailbox.state.store(Mailbox::kEmpty, std::memory_order_release);
  }
}

void ShareWithTeam(int64_t count, int parts, const LoopBody& body) {
  const std::span<Mailbox> helpers = current_team.subspan(1, parts - 1);
  for (int part = 1; part < parts; ++part) {
    Mailbox& mailbox = current_team[part];
    mailbox.body = &body;
    mailbox.begin = count * part / parts;
    mailbox.end = count * (part + 1) / parts;
    mailbox.state.store(Mailbox::kPosted, std::memory_order_release);
  }
  body(0, count / parts, 0);
  for (Mailbox& mailbox : helpers) {
    // A thread that the system has not scheduled must not hold up the run.
    Mailbox::State posted = Mailbox::kPosted;
    if (mailbox.state.compare_exchange_strong(posted, Mailbox::kEmpty, std::memory_order_relaxed))
      body(mailbox.begin, mailbox.end, 0);
  }
  for (Mailbox& mailbox : helpers)
    SpinUntil([&] { return mailbox.state.load(std::memory_order_acquire) == Mailbox::kEmpty; });
}

}  // namespace

ThreadScope::ThreadScope(int threads)
    : outer_threads_(current_threads),
      host_threads_(omp_get_max_threads()),
      host_float_control_(_mm_getcsr()) {
  current_threads = threads;
  omp_set_num_threads(threads);
  _mm_setcsr(kDefaultFloatControl);
}

ThreadScope::~ThreadScope() {
  current_threads = outer_threads_;
  omp_set_num_threads(host_threads_);
  _mm_setcsr(host_float_control_);
}

int CurrentThreads() { return current_threads; }

void WithWaitingTeam(absl::FunctionRef<void()> work) {
  if (current_threads == 1 || !current_team.empty()) return work();
  std::vector<Mailbox> team(current_threads);
  std::exception_ptr failure;
#pragma omp parallel num_threads(current_threads)
  if (const int thread = omp_get_thread_num(); thread > 0) {
    // OpenMP's threads may be the host's, with its float settings.
    const ThreadScope scope(1);
    Serve(team[thread], thread);
  } else {
    current_team = std::span(team).first(omp_get_num_threads());
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    current_team = {};
    for (Mailbox& mailbox : team) mailbox.state.store(Mailbox::kClosed, std::memory_order_release);
  }
  if (failure) std::rethrow_exception(failure);
}

void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) {
  if (count <= 0) return;
  const int threads = current_threads;
  const double worthwhile = static_cast<double>(count) * nanoseconds_each /
                            (current_team.empty() ? kNanosecondsToWake : kNanosecondsToHandOver);
  const int parts = static_cast<int>(
      std::min(worthwhile, static_cast<double>(std::min<int64_t>(threads, count))));
  if (parts <= 1) return body(0, count, 0);
  WithWaitingTeam([&] {
    current_threads = 1;
    ShareWithTeam(count, std::min(parts, static_cast<int>(current_team.size())), body);
    current_threads = threads;
  });
}

}  // namespace octet::internal
