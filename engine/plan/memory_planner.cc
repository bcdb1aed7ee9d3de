#include "engine/plan/memory_planner.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <numeric>
#include <set>
#include <utility>

#include "graph/base/shape.h"

namespace octet::internal {
namespace {

// Free blocks below `top_`; everything above it is free too.
class FreeList {
 public:
  size_t Take(size_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *fit;
    Remove(offset);
    if (size > bytes) Insert(offset + bytes, size - bytes);
    return offset;
  }

  void Release(size_t offset, size_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += Remove(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      const auto [start, size] = *--before;
      if (start + size == offset) {
        offset = start;
        bytes += Remove(start);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      Insert(offset, bytes);
    }
  }

  size_t top() const { return top_; }

 private:
  void Insert(size_t offset, size_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.insert({bytes, offset});
  }

  size_t Remove(size_t offset) {
    const size_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::map<size_t, size_t> by_offset_{&memory_};
  std::pmr::set<std::pair<size_t, size_t>> by_size_{&memory_};
  size_t top_ = 0;
};

}  // namespace

ArenaLayout PlanArena(const std::vector<Lifetime>& buffers) {
  // A counting sort by step. Within one, buffers are taken before any is released.
  const auto time_of = [&](size_t i, bool release) {
    return release ? 2 * buffers[i].last_step + 1 : 2 * buffers[i].first_step;
  };
  size_t last_step = 0;
  for (const Lifetime& buffer : buffers) last_step = std::max(last_step, buffer.last_step);
  std::vector<size_t> places(2 * last_step + 3);
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (const bool release : {false, true}) ++places[time_of(i, release) + 1];
  }
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<std::pair<size_t, bool>> events(2 * buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (const bool release : {false, true}) events[places[time_of(i, release)]++] = {i, release};
  }

  ArenaLayout layout{std::vector<size_t>(buffers.size())};
  FreeList free;
  for (const auto& [i, release] : events) {
    const size_t bytes = RoundUp(std::max<int64_t>(static_cast<int64_t>(buffers[i].bytes), 1), 64);
    if (release) {
      free.Release(layout.offsets[i], bytes);
    } else {
      layout.offsets[i] = free.Take(bytes);
      layout.bytes = std::max(layout.bytes, free.top());
    }
  }
  return layout;
}

}  // namespace octet::internal
