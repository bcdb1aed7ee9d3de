// A few queries and one chunk of a cache; and the rotation of queries and keys.
#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/micro/float_tile.h"
#include "kernels/micro/transformer/loops.h"
#include "kernels/simd/halves.h"
#include "kernels/simd/vector_math.h"

OCTET_SIMD_BEGIN
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

// Weights are summed in 16 lanes at every width, and 32 of them are made at a time.
constexpr int kSumVectors = 16 / kLanes;
constexpr int kWeighedTogether = 32;

// Two streams that are fetched into the cache, each at half the pace at which a chunk is read.
struct Upcoming {
  const float* keys;
  const float* values;
  int64_t bytes = 0;
};

// to = a b, for the panel of a chunk that starts at element `first`.
template <bool kHalves, int kRows>
[[gnu::noinline]] void MultiplyPanel(Block<const float> a, const float* chunk, int64_t first,
                                     int64_t depth, Upcoming& upcoming, Block<float> to) {
  constexpr int kBytes = kHalves ? 2 : 4;
  const uint8_t* const b =
      reinterpret_cast<const uint8_t*>(chunk + (kHalves ? kHalvesHeader : 0)) + first * kBytes;
  const float* rows[kRows];
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row) rows[row] = a[row];
  FloatTile<kRows, 2> tile;
  tile.ForEach([](int, int, Floats& sum) { sum = Floats{}; });
  const auto step = [&](int64_t k) OCTET_INLINE_LAMBDA {
    Floats right[2];
    OCTET_UNROLL
    for (int v = 0; v < 2; ++v) {
      const uint8_t* const from = b + (k * kPanel + v * kLanes) * kBytes;
      right[v] = kHalves ? LoadHalves(from) : As<Floats>(LoadInts(from));
    }
    tile.Step(rows, k, right);
  };
  auto [keys, values, bytes] = upcoming;
  int64_t k = 0;
  for (; k + 2 <= depth; k += 2, bytes += kPanel * kBytes) {
    OCTET_UNROLL
    for (int line = 0; line < kPanel * kBytes; line += 64) {
      Prefetch(keys, bytes + line);
      Prefetch(values, bytes + line);
    }
    step(k);
    step(k + 1);
  }
  if (k < depth) step(k);
  upcoming.bytes = bytes;
  tile.Settle();
  tile.ForEach([&](int row, int vector, Floats& sum) {
    StoreFloats(to[row] + vector * kLanes, kHalves ? sum * chunk[0] : sum);
  });
}

// Turns the first `width` scores into weights, and writes the tail of their softmax.
void Weigh(const VisibleKeys& visible, int64_t first_key, int64_t width, float* scores,
           float* tail) {
  const int64_t last = std::clamp<int64_t>(visible.last - first_key, 0, width);
  const int64_t first = std::clamp<int64_t>(visible.first - first_key, 0, last);
  std::fill(scores, scores + first, kHidden);
  std::fill(scores + last, scores + width, kHidden);
  if (visible.mask != nullptr) {
    ForEachVector(first, last, [&](int64_t i, auto lanes) {
      const Floats mask = LoadFloats(visible.mask + first_key + i, lanes);
      StoreFloats(scores + i, LoadFloats(scores + i, lanes) + mask, lanes);
    });
  }
  // Starting from the lowest finite value gives hidden keys a weight of 0, and not NaN.
  Floats top = Splat(std::numeric_limits<float>::lowest());
  for (int64_t i = 0; i < width; i += kLanes) top = Max(LoadFloats(scores + i), top);
  top = FoldLanes(top, [&](Floats a, Floats b) OCTET_INLINE_LAMBDA { return Max(a, b); });
  Floats sums[kSumVectors] = {};
  for (int64_t start = 0; start < width; start += kWeighedTogether) {
    Floats x[kWeighedTogether / kLanes];
    OCTET_STAGE(x, i, LoadFloats(scores + start + i * kLanes) - top);
    ExpOfSmall(x);
    OCTET_UNROLL
    for (int i = 0; i < kWeighedTogether / kLanes; ++i) {
      StoreFloats(scores + start + i * kLanes, x[i]);
      sums[i % kSumVectors] += x[i];
    }
  }
  for (int i = 1; i < kSumVectors; ++i) sums[0] += sums[i];
  tail[0] = top[0];
  tail[1] = FoldLanes(sums[0], [&](Floats a, Floats b) OCTET_INLINE_LAMBDA { return a + b; })[0];
}

template <bool kHalves, int kRows>
void AttendRows(const ChunkAttention& chunk) {
  Upcoming upcoming = chunk.upcoming_keys != nullptr
                          ? Upcoming{chunk.upcoming_keys, chunk.upcoming_values}
                          : Upcoming{chunk.keys, chunk.values};
  alignas(64) float scores[kRows][kChunkKeys];
  for (int64_t key = 0; key < chunk.key_count; key += kPanel) {
    MultiplyPanel<kHalves, kRows>({chunk.queries, chunk.depth}, chunk.keys, key * chunk.depth,
                                  chunk.depth, upcoming, {scores[0] + key, kChunkKeys});
  }
  const Block<float> softmaxes{chunk.softmaxes, chunk.value_depth + kSoftmaxTail};
  for (int row = 0; row < kRows; ++row) {
    Weigh(chunk.visible[row], chunk.first_key, RoundUp(chunk.key_count, kWeighedTogether),
          scores[row], softmaxes[row] + chunk.value_depth);
  }
  for (int64_t column = 0; column < chunk.value_depth; column += kPanel) {
    MultiplyPanel<kHalves, kRows>({scores[0], kChunkKeys}, chunk.values, column * kChunkKeys,
                                  chunk.key_count, upcoming,
                                  {softmaxes.data + column, softmaxes.row_stride});
  }
}

void Attend(const ChunkAttention& chunk) {
  WithRowCount<kFloatTileRows>(chunk.rows, [&]<int kRows>() {
    chunk.halves ? AttendRows<true, kRows>(chunk) : AttendRows<false, kRows>(chunk);
  });
}

void ToHalves(const float* chunk, int64_t count, float* to) {
  constexpr int32_t kExponent = 0x7f800000;
  Ints top = SplatInt(std::bit_cast<int32_t>(0x1p-100F));
  for (int64_t i = 0; i < count; i += kLanes) {
    const Ints exponent = LoadInts(chunk + i) & kExponent;
    top = MaxOfIntegers(top, exponent & (exponent != kExponent));
  }
  // The largest finite value comes to lie between 2^14 and 2^15.
  to[0] = 0x1p-14F * FoldLanes(As<Floats>(top), [&](Floats a, Floats b)
                                                    OCTET_INLINE_LAMBDA { return Max(a, b); })[0];
  const Floats factor = Splat(1 / to[0]);
  auto* const halves = reinterpret_cast<uint8_t*>(to + kHalvesHeader);
  for (int64_t i = 0; i < count; i += kLanes)
    StoreHalves(halves + 2 * i, LoadFloats(chunk + i) * factor);
}

void MergeSoftmaxes(float* total, const float* part, int64_t rows, int64_t depth) {
  for (; rows > 0; --rows, total += depth + kSoftmaxTail, part += depth + kSoftmaxTail) {
    const float top = std::max(total[depth], part[depth]);
    Floats factors[] = {Splat(total[depth] - top), Splat(part[depth] - top)};
    ExpOfSmall(factors);
    for (int64_t i = 0; i < depth; i += kLanes)
      StoreFloats(total + i,
                  LoadFloats(total + i) * factors[0] + LoadFloats(part + i) * factors[1]);
    total[depth] = top;
    total[depth + 1] = total[depth + 1] * factors[0][0] + part[depth + 1] * factors[1][0];
  }
}

template <int kStep>
void RotateHeads(const Rotation& rotation) {
  const int64_t pairs = rotation.pairs;
  const int64_t apart = kStep == 1 ? pairs : 1;
  const int64_t second = rotation.second_angles;
  const float* const cosines = rotation.cosines;
  const float* const sines = rotation.sines;
  for (int64_t head = 0; head < rotation.heads; ++head) {
    const float* const x = rotation.from[head];
    float* const y = rotation.to[head];
#pragma omp simd
    for (int64_t i = 0; i < pairs; ++i) {
      const float real = x[i * kStep];
      const float imaginary = x[i * kStep + apart];
      y[i * kStep] = real * cosines[i] - imaginary * sines[i];
      y[i * kStep + apart] = imaginary * cosines[i + second] + real * sines[i + second];
    }
  }
}

void Rotate(const Rotation& rotation) {
  rotation.interleaved ? RotateHeads<2>(rotation) : RotateHeads<1>(rotation);
}

}  // namespace

void AddAttention(TransformerLoops& loops) {
  loops.attention_rows = kFloatTileRows;
  loops.attend = Attend;
  loops.to_halves = ToHalves;
  loops.merge_softmaxes = MergeSoftmaxes;
  loops.rotate = Rotate;
}

OCTET_SIMD_END
