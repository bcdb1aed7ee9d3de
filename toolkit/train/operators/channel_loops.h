// Vectorized, parallel loops over a tensor whose elements each belong to a channel. A body is
// called as body(element, channel); it must be free of branches, and capture by value.
#ifndef OCTET_TOOLKIT_TRAIN_OPERATORS_CHANNEL_LOOPS_H_
#define OCTET_TOOLKIT_TRAIN_OPERATORS_CHANNEL_LOOPS_H_

#include <algorithm>
#include <array>
#include <vector>

#include "graph/base/vectorized.h"
#include "kernels/parallel.h"
#include "kernels/portable/strided.h"

namespace octet::internal {

inline float KeptIf(bool keep, float value) { return Choose(keep, value, 0.0F); }

// Pieces of a tensor that do not depend on the thread count: whole rows if the channels are the
// innermost axis, and otherwise runs within one channel.
class ChannelTiles {
 public:
  explicit ChannelTiles(const AxisSplit& split)
      : split_(split),
        length_(interleaved()
                    ? std::max<int64_t>(kElements / std::max<int64_t>(split.extent, 1), 16) *
                          split.extent
                    : kElements),
        per_line_(CeilDiv(split.inner, kElements)) {}

  bool interleaved() const { return split_.inner == 1 && split_.extent > 1; }
  int64_t count() const {
    const int64_t lines = split_.outer * split_.extent;
    return interleaved() ? CeilDiv(lines, length_) : lines * per_line_;
  }
  int64_t Channel(int64_t tile) const { return tile / per_line_ % split_.extent; }

  // Calls visit(tile, first element, end) for every tile.
  void ForEach(absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
    const int64_t line = interleaved() ? split_.outer * split_.extent : split_.inner;
    const int64_t per_line = interleaved() ? count() : per_line_;
    ParallelFor(count(), 0.4 * static_cast<double>(std::min(line, length_)),
                [&](int64_t tile, int64_t end, int) {
                  for (; tile < end; ++tile) {
                    const int64_t start = tile / per_line * line;
                    const int64_t offset = tile % per_line * length_;
                    visit(tile, start + offset, start + std::min(line, offset + length_));
                  }
                });
  }

 private:
  static constexpr int64_t kElements = 4096;

  AxisSplit split_;
  int64_t length_;
  int64_t per_line_;
};

template <typename Body>
void ForEachInChannels(const AxisSplit& split, const Body& body) {
  const ChannelTiles tiles(split);
  tiles.ForEach([&](int64_t tile, int64_t first, int64_t end) {
    const Body local = body;
    const int64_t channels = split.extent;
    if (tiles.interleaved()) {
      for (int64_t row = first; row < end; row += channels) {
#pragma omp simd
        for (int64_t c = 0; c < channels; ++c) local(row + c, c);
      }
      return;
    }
    const int64_t channel = tiles.Channel(tile);
#pragma omp simd
    for (int64_t i = first; i < end; ++i) local(i, channel);
  });
}

// The body is called as body(element, channel, first, second) and adds to the last two. Returns
// both sums for each channel, which do not depend on the thread count.
template <typename Body>
std::vector<std::array<double, 2>> SumInChannels(const AxisSplit& split, const Body& body) {
  const ChannelTiles tiles(split);
  const int64_t width = tiles.interleaved() ? split.extent : 1;
  std::vector<float> partial(tiles.count() * width * 2);
  tiles.ForEach([&](int64_t tile, int64_t first, int64_t end) {
    const Body local = body;
    const int64_t channels = width;
    float* const firsts = &partial[tile * channels * 2];
    float* const seconds = firsts + channels;
    if (tiles.interleaved()) {
      for (int64_t row = first; row < end; row += channels) {
#pragma omp simd
        for (int64_t c = 0; c < channels; ++c) local(row + c, c, firsts[c], seconds[c]);
      }
      return;
    }
    // Lanes of its own keep the sums in registers, where a reduction clause would not.
    constexpr int kLanes = 8;
    std::array<float, kLanes> a{};
    std::array<float, kLanes> b{};
    const int64_t channel = tiles.Channel(tile);
    for (; first + kLanes <= end; first += kLanes) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) local(first + lane, channel, a[lane], b[lane]);
    }
    for (; first < end; ++first) local(first, channel, *firsts, *seconds);
    for (int lane = 0; lane < kLanes; ++lane) {
      *firsts += a[lane];
      *seconds += b[lane];
    }
  });
  std::vector<std::array<double, 2>> sums(split.extent);
  for (int64_t tile = 0; tile < tiles.count(); ++tile) {
    const int64_t start = tiles.interleaved() ? 0 : tiles.Channel(tile);
    for (int64_t c = 0; c < width; ++c) {
      sums[start + c][0] += partial[tile * width * 2 + c];
      sums[start + c][1] += partial[(tile * 2 + 1) * width + c];
    }
  }
  return sums;
}

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OPERATORS_CHANNEL_LOOPS_H_
