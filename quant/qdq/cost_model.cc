#include "quant/qdq/cost_model.h"

#include <algorithm>

namespace octet::internal {
namespace {

constexpr double kFloatPerMultiplyAdd = 1.0 / 45;
constexpr double kInt8PerMultiplyAdd = 1.0 / 110;
constexpr double kDepthwiseSlowdown = 6;
constexpr double kPerWeightByte = 1.0 / 30;
constexpr double kPerQuantizedElement = 0.1;
constexpr double kPerKernel = 200;

double Nanoseconds(const Layer& layer, double per_multiply_add, double bytes_per_weight) {
  const double slowdown = layer.geometry.is_depthwise() ? kDepthwiseSlowdown : 1;
  return std::max(layer.multiply_adds * per_multiply_add * slowdown,
                  layer.weights.size() * bytes_per_weight * kPerWeightByte);
}

double Positions(const Layer& layer) {
  return static_cast<double>(layer.multiply_adds) / std::max<int64_t>(layer.weights.size(), 1);
}

// Such a layer lies among others that read and write 8 bits, so float would cost two conversions.
bool ReadsFeatureMap(const Layer& layer) { return layer.is_convolution() && Positions(layer) > 4; }

}  // namespace

double FloatNanoseconds(const Layer& layer) {
  return layer.kind == Layer::kEmbedding ? 0 : Nanoseconds(layer, kFloatPerMultiplyAdd, 4);
}

double SavedNanoseconds(const Layer& layer) {
  if (layer.kind == Layer::kEmbedding) return 0;
  const double saved =
      FloatNanoseconds(layer) - Nanoseconds(layer, kInt8PerMultiplyAdd, 1) - kPerKernel;
  const double input = Positions(layer) * layer.input_channels() * kPerQuantizedElement;
  const double output = Positions(layer) * layer.output_channels() * kPerQuantizedElement;
  return ReadsFeatureMap(layer) ? saved + input + output : saved - input;
}

std::string_view WhyNotWorthInt8(const Layer& layer, double model_nanoseconds) {
  constexpr double kLeastShareSaved = 0.001;
  if (layer.kind == Layer::kEmbedding) return "";
  const LayerGeometry& geometry = layer.geometry;
  if (geometry.groups > 1 && !geometry.is_depthwise() &&
      (geometry.input_channels % 4 != 0 || geometry.output_channels % 4 != 0))
    return "there is no fast int8 kernel for groups of this size";
  const double least = ReadsFeatureMap(layer) ? 0 : kLeastShareSaved * model_nanoseconds;
  return SavedNanoseconds(layer) > least ? "" : "it is too small to gain from int8";
}

}  // namespace octet::internal
