#include "kernels/saturation.h"

#include <algorithm>
#include <utility>

namespace octet::internal {

bool SuitsWinograd(const LayerGeometry& layer, int64_t batch, const WinogradCosts& costs) {
  if (layer.kernel != Shape{3, 3} || !layer.unit_steps || layer.groups != 1) return false;
  if (layer.input_channels < 8 || layer.output_channels < 8) return false;
  if (layer.output.size() != 2) return true;
  const double pixels = batch * Product(layer.output);
  const double tiles = batch * CeilDiv(layer.output[0], 4) * CeilDiv(layer.output[1], 4);
  const double padding = static_cast<double>(RoundUp(layer.input_channels, costs.input_multiple)) /
                         layer.input_channels;
  const double transforms =
      tiles * costs.transform * (1.0 / layer.input_channels + padding / layer.output_channels);
  return std::max(tiles * costs.product, costs.loading) + transforms < pixels * costs.direct;
}

int FastestGroupSize(const LayerGeometry& layer) {
  if (layer.is_depthwise()) return layer.kernel == Shape{3, 3} ? 4 : 1;
  return SuitsWinograd(layer, 1, {}) ? 2 : 4;
}

std::vector<WeightGroup> SaturationGroups(const LayerGeometry& layer, int size) {
  std::vector<WeightGroup> groups;
  if (layer.is_depthwise() && layer.kernel == Shape{3, 3} && size > 2) {
    return {{0, 1, 3, 4}, {2, 5, 6, 7, 8}};
  }
  if (size < 2 || layer.is_depthwise()) return groups;
  const int64_t channels = layer.input_channels;
  const int64_t taps = Product(layer.kernel);
  const int64_t depth = channels * taps;
  // Kernels walk the weights in the order [kernel..., input channel].
  const auto add = [&](std::initializer_list<int64_t> positions) {
    WeightGroup group;
    for (const int64_t position : positions) {
      if (position < depth) group.push_back(position % channels * taps + position / channels);
    }
    if (group.size() > 1) groups.push_back(std::move(group));
  };
  for (int64_t k = 0; k < depth; k += 2) {
    if (size == 2) {
      add({k, k + 1});
    } else if (k % 8 < 4) {
      add({k, k + 1, k + 4, k + 5});
    }
  }
  // Runtimes start pairing afresh at each tap, at each kernel row or never.
  if (channels % 2 == 1 && taps > 1) {
    for (int64_t k = 1; k < depth; k += 2) add({k, k + 1});
  }
  return groups;
}

bool AreSafe(std::span<const int8_t> weights, const std::vector<WeightGroup>& groups) {
  return std::ranges::all_of(groups, [weights](const WeightGroup& group) {
    int positive = 0;
    int negative = 0;
    for (const int32_t index : group) (weights[index] > 0 ? positive : negative) += weights[index];
    return positive <= kSafeWeightSum && negative >= -kSafeWeightSum;
  });
}

}  // namespace octet::internal
