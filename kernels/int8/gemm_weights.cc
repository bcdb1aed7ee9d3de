#include "kernels/int8/gemm_weights.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_join.h"
#include "kernels/int8/weight_panel.h"

namespace octet::internal {
namespace {

// Gives nothing if the weights need `wide` and it is not set.
std::optional<GemmWeights> Pack(const ConvSpec& spec, const Target& target,
                                const std::vector<int64_t>& taps, bool wide) {
  const Int8Loops& loops = target.int8;
  WeightPanel source(spec, target);
  const int64_t inputs = WeightLayout(spec).inputs;
  std::vector<const int16_t*> depth;
  for (const int64_t tap : taps) {
    for (int64_t input = 0; input < inputs; ++input) depth.push_back(source.At(input, tap));
  }
  const int64_t step_depth = wide ? kStepRowBytes / 2 : kStepRowBytes;
  const int64_t steps = CeilDiv(depth.size(), step_depth);
  depth.resize(steps * step_depth, source.At(inputs, 0));

  const Summation fastest = loops.has_dot ? Summation::kDot : Summation::kQuads;
  const Summation slowest = loops.has_dot ? Summation::kDot : Summation::kPairs;
  const int64_t panel_bytes = steps * loops.step_bytes();
  GemmWeights packed{wide ? Summation::kWide : fastest, steps, panel_bytes,
                     AllocatePacked(source.panel_count() * panel_bytes),
                     std::vector<int32_t>(source.panel_count() * loops.panel)};
  for (int64_t panel = 0; panel < source.panel_count(); ++panel) {
    source.Read(panel);
    uint8_t* const to = packed.panels.data<uint8_t>() + panel * panel_bytes;
    int32_t* const sums = &packed.sums[panel * loops.panel];
    if (wide) {
      loops.pack_words(depth.data(), std::ssize(depth), to, sums);
    } else {
      packed.summation =
          std::max(packed.summation, loops.pack_bytes(depth.data(), std::ssize(depth), to, sums));
      if (packed.summation > slowest) return std::nullopt;
    }
  }
  return packed;
}

}  // namespace

std::shared_ptr<const GemmWeights> PackForGemm(const ConvSpec& spec, const Target& target,
                                               const std::vector<int64_t>& taps,
                                               WeightCache& cache) {
  const std::string layout = absl::StrCat(target.KernelName("gemm"), DescribeWeights(spec),
                                          " taps ", absl::StrJoin(taps, ","));
  return cache.Get<GemmWeights>(spec.weights, layout, [&] {
    std::optional<GemmWeights> bytes = Pack(spec, target, taps, /*wide=*/false);
    return bytes ? *std::move(bytes) : *Pack(spec, target, taps, /*wide=*/true);
  });
}

}  // namespace octet::internal
