#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/parallel.h"
#include "kernels/threads/contention.h"
#include "tests/support/child_process.h"

namespace octet::internal {
namespace {

using std::chrono::milliseconds;

constexpr double kLong = 1e7;  // Nanoseconds.

template <typename Condition>
bool Eventually(const Condition& condition, int tries = 20000) {
  for (; tries > 0; --tries, std::this_thread::sleep_for(milliseconds(1))) {
    if (condition()) return true;
  }
  return false;
}

// Calls `body(thread)` in a loop that has all threads inside it at once. A worker may be resting,
// so that can take several loops.
template <typename Body>
bool OnAllThreads(const Body& body) {
  const int threads = CurrentThreads();
  return Eventually([&] {
    std::atomic<int> inside = 0;
    std::atomic<int> met = 0;
    ParallelFor(threads, kLong, [&](int64_t begin, int64_t end, int thread) {
      if (end - begin > 1 || begin != thread) return;
      ++inside;
      if (!Eventually([&] { return inside == threads; }, 200)) return;
      ++met;
      body(thread);
    });
    return met == threads;
  });
}

void CheckRandomLoops(int seed, int loops) {
  std::mt19937 random(seed);
  for (int loop = 0; loop < loops; ++loop) {
    const int threads = 1 + static_cast<int>(random() % 5);
    const ThreadScope scope(threads);
    std::vector<int> visits(random() % 200);
    std::vector<std::atomic<int>> inside(threads);
    const double cost = std::pow(10.0, random() % 8);
    ParallelFor(std::ssize(visits), cost, [&](int64_t begin, int64_t end, int thread) {
      EXPECT_LT(begin, end);
      EXPECT_EQ(inside.at(thread).fetch_add(1, std::memory_order_relaxed), 0);
      for (int64_t i = begin; i < end; ++i) ++visits.at(i);
      inside[thread].fetch_sub(1, std::memory_order_relaxed);
    });
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
  }
}

TEST(Pool, CoversEachIndexOnceForSeveralCallersAtOnce) {
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int seed = 0; seed < 3; ++seed) callers.emplace_back(CheckRandomLoops, seed, 1500);
}

TEST(Pool, KeepsAShortLoopOnTheCaller) {
  const ThreadScope scope(4);
  std::vector<int64_t> calls;
  ParallelFor(100, 1, [&](int64_t begin, int64_t end, int thread) {
    calls.insert(calls.end(), {begin, end, thread});
  });
  EXPECT_THAT(calls, testing::ElementsAre(0, 100, 0));
}

TEST(Pool, GivesEachThreadTheSameWorkerAgain) {
  const auto workers = [] {
    const ThreadScope scope(3);
    std::vector<std::thread::id> ids(3);
    EXPECT_TRUE(OnAllThreads([&](int thread) { ids[thread] = std::this_thread::get_id(); }));
    return ids;
  };
  const auto first = workers();
  EXPECT_EQ(first[0], std::this_thread::get_id());
  EXPECT_EQ(workers(), first);
}

TEST(Pool, StealsFromAThreadThatIsSlow) {
  const ThreadScope scope(2);
  for (const int slow : {0, 1}) {
    EXPECT_TRUE(Eventually([&] {
      std::atomic<bool> begun = false;
      std::atomic<int64_t> done_by_fast = 0;
      ParallelFor(64, kLong, [&](int64_t begin, int64_t end, int thread) {
        if (thread != slow) {
          if (Eventually([&] { return begun.load(); }, 200)) done_by_fast += end - begin;
        } else if (begin == 32 * slow && end < 64) {
          begun = true;
          Eventually([&] { return done_by_fast == 64 - (end - begin); }, 200);
        }
      });
      return done_by_fast > 32;
    }));
  }
}

TEST(Pool, PassesAnExceptionOfAnyThreadToTheCaller) {
  const ThreadScope scope(3);
  for (int thrower = 0; thrower < 3; ++thrower) {
    EXPECT_THROW(OnAllThreads([&](int thread) {
                   if (thread == thrower) throw std::bad_alloc();
                 }),
                 std::bad_alloc);
    EXPECT_EQ(CurrentThreads(), 3);
  }
  EXPECT_THROW(OnAllThreads([](int) { throw std::range_error("all"); }), std::range_error);
  EXPECT_TRUE(OnAllThreads([](int) {}));
}

TEST(Pool, RunsNestedLoops) {
  const ThreadScope scope(2);
  EXPECT_TRUE(OnAllThreads([](int) {
    EXPECT_EQ(CurrentThreads(), 1);
    CheckRandomLoops(0, 50);
  }));
}

TEST(Pool, WorkersHaveTheDefaultFloatModeAndLeaveSignalsToTheHost) {
  const unsigned host = _mm_getcsr();
  _mm_setcsr(host | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP);
  {
    const ThreadScope scope(3);
    EXPECT_TRUE(OnAllThreads([](int thread) {
      EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, _MM_MASK_MASK);
      sigset_t blocked;
      pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
      EXPECT_EQ(sigismember(&blocked, SIGTERM), thread > 0 ? 1 : 0);
    }));
  }
  EXPECT_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
  _mm_setcsr(host);
}

TEST(ForkedPool, HasAllThreadsInsideAndAfterAScope) {
  const auto meet = [] {
    const ThreadScope scope(3);
    return OnAllThreads([](int) {}) ? 0 : 1;
  };
  ASSERT_EQ(meet(), 0);
  EXPECT_EQ(InChild(meet), 0);
  const ThreadScope scope(3);
  ASSERT_EQ(meet(), 0);
  EXPECT_EQ(InChild([&] { return meet() + InChild(meet); }), 0);
}

// The rests that a thread is told to take, if it gets `share` of its CPU for `time`.
std::vector<int64_t> Rests(ContentionWatch& watch, ContentionWatch::Usage& usage, double share,
                           bool preempted, int time) {
  std::vector<int64_t> rests;
  for (int i = 0; i < time; ++i) {
    usage.running += std::chrono::microseconds(std::lround(1000 * share));
    usage.preemptions += preempted ? 1 : 0;
    if (!watch.AddAwake(milliseconds(1))) continue;
    if (const auto rest = watch.Review(usage); rest.count() > 0)
      rests.push_back(rest / milliseconds(1));
  }
  return rests;
}

TEST(Contention, RestsGrowWhileTheCpuIsSharedAndShrinkAfterwards) {
  ContentionWatch watch;
  ContentionWatch::Usage usage;
  EXPECT_THAT(Rests(watch, usage, 0.9, true, 120), testing::IsEmpty());
  EXPECT_THAT(Rests(watch, usage, 0.1, false, 120), testing::IsEmpty());
  EXPECT_THAT(Rests(watch, usage, 0.5, true, 50), testing::ElementsAre(4, 16, 64, 256, 256));
  EXPECT_THAT(Rests(watch, usage, 1, false, 120), testing::IsEmpty());
  EXPECT_THAT(Rests(watch, usage, 0.5, true, 10), testing::ElementsAre(4));
}

}  // namespace
}  // namespace octet::internal
