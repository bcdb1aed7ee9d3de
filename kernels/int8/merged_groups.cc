#include "kernels/int8/merged_groups.h"

#include "kernels/conv_layout.h"

namespace octet::internal {
namespace {

// The weights of `merged`, which has `factor` times fewer groups.
Tensor SpreadAlongDiagonal(const ConvSpec& spec, const ConvSpec& merged, int64_t factor) {
  Shape shape = spec.weights.shape();
  shape[1] *= factor;
  Tensor spread = Tensor::Uninitialized(spec.weights.dtype(), shape);
  const WeightLayout from(spec);
  const WeightLayout to(merged);
  for (int64_t channel = 0; channel < spec.output_channels(); ++channel) {
    const int64_t group = channel / from.outputs;
    const auto zero = static_cast<uint8_t>(ZeroPointOrZero(spec.weight_quantization, channel));
    for (int64_t input = 0; input < to.inputs; ++input) {
      uint8_t* const taps =
          spread.data<uint8_t>() + to.Index(group / factor, channel % to.outputs, input, 0);
      if (input / from.inputs == group % factor) {
        std::copy_n(spec.weights.data<uint8_t>() +
                        from.Index(group, channel % from.outputs, input % from.inputs, 0),
                    from.taps, taps);
      } else {
        std::fill_n(taps, from.taps, zero);
      }
    }
  }
  return spread;
}

}  // namespace

std::optional<ConvSpec> MergeGroups(const ConvSpec& spec, int lanes, WeightCache& cache) {
  int64_t factor = std::min(spec.groups, lanes / WeightLayout(spec).outputs);
  while (factor > 1 && spec.groups % factor != 0) --factor;
  if (factor <= 1) return std::nullopt;
  ConvSpec merged = spec;
  merged.groups /= factor;
  merged.weights =
      DerivedWeights(spec, absl::StrCat("groups merged by ", factor, DescribeWeights(spec)), cache,
                     [&] { return SpreadAlongDiagonal(spec, merged, factor); });
  return merged;
}

}  // namespace octet::internal
