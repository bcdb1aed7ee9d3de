#include "kernels/threads/crew.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <span>

#include "absl/container/fixed_array.h"

namespace octet::internal {
namespace {

// The least share that repays waking a thread, timing it, and cutting it whatever the speeds.
constexpr double kNanosecondsToWake = 3e3;
constexpr double kNanosecondsToTime = 3e4;
constexpr double kNanosecondsToAlwaysCut = 5e6;

// Where the chunks of a share end, in sixteenths. They are few because each call of a body has a
// set-up cost, and such that a thread of half the speed is left with its first.
constexpr std::array<int64_t, 4> kCuts = {0, 10, 13, 16};
constexpr int kChunks = kCuts.size() - 1;

// The slowest thread's time per index over the fastest's, averaged over this caller's last loops.
thread_local double unevenness = 1;
constexpr double kUnevennessToCut = 1.3;

struct Share {
  std::atomic<int> chunks_taken = 0;
  double pace = 0;  // Of its owner's first call, in seconds per index; 0 if it made none.
};

class Loop final : public Job {
 public:
  // Without `shares`, the loop is neither timed nor cut.
  Loop(LoopBody body, int64_t count, int parts, std::span<Share> shares, bool cut)
      : body_(body), count_(count), parts_(parts), cut_(cut), shares_(shares) {}

  void Work(int part) noexcept override {
    RunShare(part, part);
    for (int i = 1; cut_ && i < parts_; ++i) RunShare((part + i) % parts_, part);
  }

  // Runs what is left of a share.
  void RunShare(int part, int thread) noexcept {
    const int64_t begin = count_ * part / parts_;
    const int64_t size = count_ * (part + 1) / parts_ - begin;
    Share* const timed = part == thread && !shares_.empty() ? &shares_[part] : nullptr;
    if (!cut_) return Call(begin, begin + size, thread, timed);
    for (int chunk = 0; (chunk = shares_[part].chunks_taken++) < kChunks;) {
      Call(begin + size * kCuts[chunk] / kCuts.back(),
           begin + size * kCuts[chunk + 1] / kCuts.back(), thread, chunk == 0 ? timed : nullptr);
    }
  }

  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void Call(int64_t begin, int64_t end, int thread, Share* timed) noexcept {
    if (begin == end || failed_.load(std::memory_order_relaxed)) return;
    using Clock = std::chrono::steady_clock;
    const auto start = timed != nullptr ? Clock::now() : Clock::time_point();
    try {
      body_(begin, end, thread);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    if (timed != nullptr) {
      timed->pace = std::chrono::duration<double>(Clock::now() - start).count() /
                    static_cast<double>(end - begin);
    }
  }

  const LoopBody body_;
  const int64_t count_;
  const int parts_;
  const bool cut_;
  std::atomic<bool> failed_ = false;
  const std::span<Share> shares_;
  std::exception_ptr failure_;
};

void LearnSpeeds(std::span<const Share> shares) {
  const auto [fastest, slowest] = std::ranges::minmax_element(shares, {}, &Share::pace);
  if (fastest->pace > 0)
    unevenness += (std::min(slowest->pace / fastest->pace, 2.0) - unevenness) / 16;
}

}  // namespace

Crew::~Crew() {
  // In reverse, so that the next crew gets them in the same order.
  for (auto worker = hired_.rbegin(); worker != hired_.rend(); ++worker) (*worker)->Release();
}

int Crew::Gather(int wanted, double nanoseconds) {
  const size_t helpers = wanted - 1;
  hired_.reserve(helpers);
  while (hired_.size() < helpers && !refused_) {
    Worker* const worker = Worker::Hire();
    refused_ = worker == nullptr;
    if (!refused_) hired_.push_back(worker);
  }
  gathered_.clear();
  for (size_t i = 0; i < std::min(helpers, hired_.size()); ++i) {
    const Worker::Presence presence = hired_[i]->presence();
    const double share = nanoseconds / static_cast<double>(gathered_.size() + 2);
    if (presence == Worker::kAwake || (presence == Worker::kAsleep && share >= kNanosecondsToWake))
      gathered_.push_back(hired_[i]);
  }
  return static_cast<int>(gathered_.size()) + 1;
}

void Crew::Run(int64_t count, double nanoseconds, LoopBody body) {
  const int parts = static_cast<int>(gathered_.size()) + 1;
  const double share = nanoseconds / parts;
  const bool timed = share >= kNanosecondsToTime && count >= kChunks * parts;
  const bool cut = timed && (share >= kNanosecondsToAlwaysCut || unevenness > kUnevennessToCut);
  absl::FixedArray<Share, 64> storage(timed ? parts : 0);
  const std::span<Share> shares(storage.data(), storage.size());
  alignas(64) Loop loop(body, count, parts, shares, cut);

  for (int part = 1; part < parts; ++part) gathered_[part - 1]->Post(loop, part);
  loop.Work(0);
  for (int part = 1; part < parts; ++part) {
    if (gathered_[part - 1]->Withdraw()) loop.RunShare(part, 0);
  }
  for (Worker* worker : gathered_) worker->Await();
  loop.RethrowFailure();
  if (timed) LearnSpeeds(shares);
}

}  // namespace octet::internal
