#include "kernels/micro/packing.h"

OCTET_SIMD_BEGIN
namespace {

constexpr int kHalfStepBytes = kStepRowBytes * kPanel / 2;

void CenterWeights(const uint8_t* weights, DType dtype, const int16_t* zero_points, int64_t count,
                   int16_t* centered) {
  const int16_t flip = dtype == DType::kInt8 ? 0x80 : 0;
  const Words zeros = LoadWords(zero_points) + flip;
  for (int64_t i = 0; i < count * kPanel; i += kPanel)
    StoreInts(centered + i, As<Ints>((WidenToWords(weights + i) ^ flip) - zeros));
}

// The largest sum of same-sign weights in any group that it has been shown.
class GroupSums {
 public:
  // That sum is half of the sum of the magnitudes, plus half the magnitude of the sum.
  OCTET_INLINE void Show(Words sum, Words magnitudes) {
    largest_ = MaxOfIntegers(largest_, Magnitude(sum) + magnitudes);
  }
  OCTET_INLINE bool safe() const { return LargestWord(largest_) <= 2 * kSafeWeightSum; }

 private:
  Words largest_ = {};
};

Summation PackBytes(const int16_t* const* depth, int64_t count, uint8_t* to, int32_t* sums) {
  GroupSums pairs{};
  GroupSums quads{};
  Words largest = {};  // Of w and ~w, which are both below 128 only for int8.
  for (int64_t k = 0; k < count; k += kStepRowBytes) {
    Words sum[4];
    Words magnitudes[4];
    Words joined[4];
    OCTET_UNROLL
    for (int pair = 0; pair < 4; ++pair) {
      const Words a = LoadWords(depth[k + 2 * pair]);
      const Words b = LoadWords(depth[k + 2 * pair + 1]);
      sum[pair] = a + b;
      magnitudes[pair] = Magnitude(a) + Magnitude(b);
      joined[pair] = (a & 0xff) | b << 8;
      pairs.Show(sum[pair], magnitudes[pair]);
      largest = MaxOfIntegers(largest, MaxOfIntegers(MaxOfIntegers(a, b), ~MinOfIntegers(a, b)));
    }
    OCTET_UNROLL
    for (int i = 0; i < 2; ++i, to += kHalfStepBytes) {
      sum[i] += sum[i + 2];
      quads.Show(sum[i], magnitudes[i] + magnitudes[i + 2]);
      StoreInterleaved(to, joined[2 * i], joined[2 * i + 1]);
    }
    AddWidened(sums, sum[0] + sum[1]);
  }
  if (LargestWord(largest) > INT8_MAX) return Summation::kWide;
  return quads.safe() ? Summation::kQuads : pairs.safe() ? Summation::kPairs : Summation::kDot;
}

void PackWords(const int16_t* const* depth, int64_t count, uint8_t* to, int32_t* sums) {
  for (int64_t k = 0; k < count; k += 2, to += kHalfStepBytes) {
    const Words a = LoadWords(depth[k]);
    const Words b = LoadWords(depth[k + 1]);
    StoreInterleaved(to, a, b);
    AddWidened(sums, a + b);
  }
}

}  // namespace

void AddPacking(Int8Loops& loops) {
  loops.center_weights = CenterWeights;
  loops.pack_bytes = PackBytes;
  loops.pack_words = PackWords;
}

OCTET_SIMD_END
