#include "kernels/avx2/int8/gemm_weights.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_join.h"
#include "kernels/avx2/int8/weight_panel.h"
#include "kernels/saturation.h"

namespace octet::internal {
namespace {

// The panel's weights at each position of the depth, padded with zeros to whole steps.
using Depth = std::vector<const int16_t*>;

OCTET_AVX2_BEGIN

// The largest sum of same-sign weights in any group that it has been shown.
class GroupSums {
 public:
  OCTET_INLINE GroupSums() : largest_(_mm256_setzero_si256()) {}

  // That sum is half of the sum of the magnitudes, plus half the magnitude of the sum.
  OCTET_INLINE void Show(__m256i sum, __m256i magnitudes) {
    largest_ = _mm256_max_epi16(largest_, _mm256_add_epi16(_mm256_abs_epi16(sum), magnitudes));
  }
  OCTET_INLINE bool safe() const {
    const __m256i limit = _mm256_set1_epi16(2 * kSafeWeightSum);
    return _mm256_movemask_epi8(_mm256_cmpgt_epi16(largest_, limit)) == 0;
  }

 private:
  __m256i largest_;
};

OCTET_INLINE __m256i JoinBytes(__m256i low, __m256i high) {
  return _mm256_or_si256(_mm256_and_si256(low, _mm256_set1_epi16(0xff)),
                         _mm256_slli_epi16(high, 8));
}

// Packs as int8, and returns the fastest summation that is exact: kWide if neither on int8 is.
Summation PackBytes(const Depth& depth, uint8_t* to, int32_t* sums) {
  GroupSums pairs;
  GroupSums quads;
  __m256i largest = _mm256_setzero_si256();
  for (size_t k = 0; k < depth.size(); k += 8, to += kStepWeightBytes) {
    __m256i sum[4];
    __m256i magnitudes[4];
    __m256i joined[4];
    OCTET_UNROLL
    for (int pair = 0; pair < 4; ++pair) {
      const __m256i a = LoadVector(depth[k + 2 * pair]);
      const __m256i b = LoadVector(depth[k + 2 * pair + 1]);
      sum[pair] = _mm256_add_epi16(a, b);
      magnitudes[pair] = _mm256_add_epi16(_mm256_abs_epi16(a), _mm256_abs_epi16(b));
      joined[pair] = JoinBytes(a, b);
      pairs.Show(sum[pair], magnitudes[pair]);
      largest = _mm256_max_epi16(largest, _mm256_max_epi16(a, b));
    }
    OCTET_UNROLL
    for (int i = 0; i < 2; ++i) {
      sum[i] = _mm256_add_epi16(sum[i], sum[i + 2]);
      quads.Show(sum[i], _mm256_add_epi16(magnitudes[i], magnitudes[i + 2]));
      StoreInterleaved(to + i * kStepWeightBytes / 2, joined[2 * i], joined[2 * i + 1]);
    }
    AddWidened(sums, _mm256_add_epi16(sum[0], sum[1]));
  }
  const bool fits = _mm256_movemask_epi8(_mm256_cmpgt_epi16(largest, _mm256_set1_epi16(127))) == 0;
  if (!fits || !pairs.safe()) return Summation::kWide;
  return quads.safe() ? Summation::kQuads : Summation::kPairs;
}

void PackWide(const Depth& depth, uint8_t* to, int32_t* sums) {
  for (size_t k = 0; k < depth.size(); k += 2, to += kStepWeightBytes / 2) {
    const __m256i a = LoadVector(depth[k]);
    const __m256i b = LoadVector(depth[k + 1]);
    StoreInterleaved(to, a, b);
    AddWidened(sums, _mm256_add_epi16(a, b));
  }
}

OCTET_AVX2_END

// Gives nothing if the weights need `wide` and it is not set.
std::optional<GemmWeights> Pack(const ConvSpec& spec, const std::vector<int64_t>& taps, bool wide) {
  WeightPanel source(spec);
  const int64_t inputs = WeightLayout(spec).inputs;
  Depth depth;
  for (const int64_t tap : taps) {
    for (int64_t input = 0; input < inputs; ++input) depth.push_back(source.At(input, tap));
  }
  const int64_t step_depth = wide ? kStepRowBytes / 2 : kStepRowBytes;
  const int64_t steps = CeilDiv(depth.size(), step_depth);
  depth.resize(steps * step_depth, source.At(inputs, 0));

  GemmWeights packed{wide ? Summation::kWide : Summation::kQuads, steps,
                     AllocatePacked(source.panel_count() * steps * kStepWeightBytes),
                     std::vector<int32_t>(source.panel_count() * kPanel)};
  for (int64_t panel = 0; panel < source.panel_count(); ++panel) {
    source.Read(panel);
    uint8_t* const to = packed.panels.data<uint8_t>() + panel * steps * kStepWeightBytes;
    int32_t* const sums = &packed.sums[panel * kPanel];
    if (wide) {
      PackWide(depth, to, sums);
    } else {
      packed.summation = std::max(packed.summation, PackBytes(depth, to, sums));
      if (packed.summation == Summation::kWide) return std::nullopt;
    }
  }
  return packed;
}

}  // namespace

std::shared_ptr<const GemmWeights> PackForGemm(const ConvSpec& spec,
                                               const std::vector<int64_t>& taps,
                                               WeightCache& cache) {
  const std::string layout =
      absl::StrCat("avx2 gemm", DescribeWeights(spec), " taps ", absl::StrJoin(taps, ","));
  return cache.Get<GemmWeights>(spec.weights, layout, [&] {
    std::optional<GemmWeights> bytes = Pack(spec, taps, /*wide=*/false);
    return bytes ? *std::move(bytes) : *Pack(spec, taps, /*wide=*/true);
  });
}

}  // namespace octet::internal
