#include "quant/calibration/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/parallel.h"

namespace octet::internal {
namespace {

constexpr int kBins = Histogram::kBinsPerSign;
constexpr int kZeroBin = kBins - 1;
constexpr int kPerOctave = 8;
constexpr int kFineBins = 10 * kPerOctave;
constexpr int kCodeShift = 20;  // A code is a magnitude's exponent and three bits of its mantissa.
constexpr int kCodes = 1 << (31 - kCodeShift);

int CodeOf(float value) { return (std::bit_cast<uint32_t>(value) >> kCodeShift) & (kCodes - 1); }
double ValueOf(int code) {
  return std::bit_cast<float>(static_cast<uint32_t>(std::max(code, 0)) << kCodeShift);
}

// The highest code of the first bin's octave. It is high enough for zero to fall in the last bin.
int TopCode(const Histogram& histogram) {
  constexpr int kLowest = kFineBins + (kBins - kFineBins) * kPerOctave;
  const int code = histogram.empty() ? 0 : std::max(CodeOf(histogram.min), CodeOf(histogram.max));
  return std::max(code, kLowest) | (kPerOctave - 1);
}

// A depth is a code's distance below the top code.
constexpr std::array<uint8_t, kCodes> kBinAtDepth = [] {
  std::array<uint8_t, kCodes> bins{};
  for (int depth = 0; depth < kCodes; ++depth) {
    bins[depth] = depth < kFineBins
                      ? depth
                      : std::min(kFineBins + (depth - kFineBins) / kPerOctave, kZeroBin);
  }
  return bins;
}();

int FirstDepth(int bin) {
  return bin < kFineBins ? bin : kFineBins + (bin - kFineBins) * kPerOctave;
}

// Adds the counts of `from` to `to`, whose top code is `rise` higher.
void AddCounts(const Histogram& from, int rise, Histogram& to) {
  for (int bin = 0; bin < kBins; ++bin) {
    const int moved = kBinAtDepth[std::min(FirstDepth(bin) + rise, kCodes - 1)];
    to.counts[moved] += from.counts[bin];
    to.counts[kBins + moved] += from.counts[kBins + bin];
  }
}

void Count(float value, int top_code, Histogram& histogram) {
  ++histogram.counts[std::signbit(value) * kBins + kBinAtDepth[top_code - CodeOf(value)]];
}

// The usual case: finite values, in rows of adjacent channels. Few enough channels are taken at a
// time for their counters to stay in the cache.
constexpr int64_t kBlock = 32;

bool AddFiniteBlock(const float* values, int64_t rows, int64_t stride, std::span<Histogram> block) {
  const size_t width = block.size();
  std::array<float, kBlock> low;
  std::array<float, kBlock> high;
  std::array<float, kBlock> poison{};
  std::copy_n(values, width, low.begin());
  std::copy_n(values, width, high.begin());
  for (const float* row = values; row != values + rows * stride; row += stride) {
#pragma omp simd
    for (size_t c = 0; c < width; ++c) {
      low[c] = row[c] < low[c] ? row[c] : low[c];
      high[c] = row[c] > high[c] ? row[c] : high[c];
      poison[c] += row[c] * 0;
    }
  }
  if (std::ranges::any_of(poison, [](float sum) { return std::isnan(sum); })) return false;
  std::array<int, kBlock> top;
  for (size_t c = 0; c < width; ++c) {
    block[c].Widen(low[c], high[c]);
    top[c] = TopCode(block[c]);
  }
  for (const float* row = values; row != values + rows * stride; row += stride) {
    for (size_t c = 0; c < width; ++c) Count(row[c], top[c], block[c]);
  }
  return true;
}

int64_t AddChannel(const float* values, int64_t count, int64_t stride, Histogram& histogram) {
  float low = histogram.min;
  float high = histogram.max;
  for (int64_t i = 0; i < count; ++i) {
    const float value = values[i * stride];
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  histogram.Widen(low, high);
  const int top = TopCode(histogram);
  int64_t skipped = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isfinite(values[i * stride])) {
      Count(values[i * stride], top, histogram);
    } else {
      ++skipped;
    }
  }
  return skipped;
}

}  // namespace

int64_t Histogram::total() const {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

void Histogram::Widen(float low, float high) {
  const int old_top = TopCode(*this);
  // Adding zero turns -0 into 0, which would otherwise depend on the order.
  min = std::min(min, low + 0.0F);
  max = std::max(max, high + 0.0F);
  if (const int rise = TopCode(*this) - old_top; rise > 0) {
    const Histogram old = *this;
    counts.fill(0);
    AddCounts(old, rise, *this);
  }
}

void Histogram::Merge(const Histogram& other) {
  Widen(other.min, other.max);
  AddCounts(other, TopCode(*this) - TopCode(other), *this);
}

void Histogram::ForEachSpan(absl::FunctionRef<void(const Span&)> visit) const {
  const int end = TopCode(*this) + 1;
  const auto edge = [end](int bin) { return ValueOf(end - FirstDepth(bin)); };
  const auto emit = [&](double low, double high, int64_t count) {
    visit({std::clamp<double>(low, min, max), std::clamp<double>(high, min, max),
           static_cast<double>(count)});
  };
  for (int bin = 0; bin < kZeroBin; ++bin) {
    if (counts[kBins + bin] > 0) emit(-edge(bin), -edge(bin + 1), counts[kBins + bin]);
  }
  if (const int64_t zeros = counts[kZeroBin] + counts[kBins + kZeroBin]; zeros > 0)
    emit(0, 0, zeros);
  for (int bin = kZeroBin - 1; bin >= 0; --bin) {
    if (counts[bin] > 0) emit(edge(bin + 1), edge(bin), counts[bin]);
  }
}

int64_t AddToHistograms(std::span<const float> values, int64_t inner,
                        std::span<Histogram> channels) {
  if (values.empty()) return 0;
  const auto count = static_cast<int64_t>(channels.size());
  const int64_t stride = count * inner;
  const int64_t outer = static_cast<int64_t>(values.size()) / stride;
  if (count == 1) return AddChannel(values.data(), outer * inner, 1, channels[0]);
  std::vector<int64_t> skipped(CurrentThreads());
  const auto add_block = [&](int64_t first, int64_t last, int64_t& left_out) {
    if (inner == 1 &&
        AddFiniteBlock(&values[first], outer, stride, channels.subspan(first, last - first)))
      return;
    for (int64_t c = first; c < last; ++c) {
      if (inner == 1) {
        left_out += AddChannel(&values[c], outer, stride, channels[c]);
        continue;
      }
      for (int64_t row = 0; row < outer; ++row)
        left_out += AddChannel(&values[row * stride + c * inner], inner, 1, channels[c]);
    }
  };
  ParallelFor((count + kBlock - 1) / kBlock, static_cast<double>(kBlock * outer * inner),
              [&](int64_t begin, int64_t end, int thread) {
                for (int64_t block = begin; block < end; ++block)
                  add_block(block * kBlock, std::min(count, (block + 1) * kBlock), skipped[thread]);
              });
  return std::accumulate(skipped.begin(), skipped.end(), int64_t{0});
}

}  // namespace octet::internal
