// What each layer becomes. The quantized graph is a pure function of the float graph, what was
// measured on it, and a plan: tuning edits the plan and never calibrates again.
#ifndef OCTET_QUANT_QDQ_PLAN_H_
#define OCTET_QUANT_QDQ_PLAN_H_

#include <map>
#include <string>

#include "quant/qdq/layers.h"
#include "quant/qdq/settings.h"

namespace octet::internal {

// Neither the cost model nor the search for accuracy takes a model below this Int8Share, unless
// int8 ruins it.
inline constexpr double kLeastInt8Share = 0.9;

struct TensorPlan {
  Scheme scheme = Scheme::kSymmetric;
  Granularity granularity = Granularity::kPerChannel;
  RangeMethod method = RangeMethod::kAuto;
  int bits = 8;

  bool operator==(const TensorPlan&) const = default;
};

struct LayerPlan {
  Precision precision = Precision::kFloat32;
  std::string reason;   // Why the precision is not the approach's first choice.
  bool pinned = false;  // The user chose the precision, so no algorithm changes it.
  TensorPlan weight;
  // Per channel, this means a constant Mul before a per-tensor quantizer, undone in the weights.
  TensorPlan activation{Scheme::kAsymmetric, Granularity::kPerTensor};
  int safe_group = 1;  // See kernels/saturation.h.

  bool operator==(const LayerPlan&) const = default;
  bool is_static() const { return precision == Precision::kInt8Static; }
  bool is_int8() const { return is_static() || precision == Precision::kInt8Dynamic; }
  void KeepFloat(std::string why) {
    precision = Precision::kFloat32;
    reason = std::move(why);
  }
};

// The error-reducing algorithms; docs/quantization.md describes them.
struct Algorithms {
  bool balance_channels = false;  // Cross-layer equalization and SmoothQuant.
  bool correct_bias = false;
  bool error_feedback = false;
};

struct QuantPlan {
  Target target = Target::kPortable;
  ModelFormat format = ModelFormat::kQdq;
  IntegerTypes types = IntegerTypes::kU8S8;
  double percentile = 99.99;
  // How much more than rounding error RangeMethod::kAuto fears clipping error.
  double clipping_weight = 4;
  Algorithms algorithms;
  std::map<std::string, LayerPlan> layers;  // By node name; one for each Layer of the model.
  // Nodes other than layers that must not read 8 bits: each is kFloat32 or kBFloat16.
  std::map<std::string, Precision> other_nodes;

  const LayerPlan& Of(const Layer& layer) const { return layers.at(layer.name()); }
  DType activation_type() const {
    return types == IntegerTypes::kS8S8 ? DType::kInt8 : DType::kUint8;
  }
  DType weight_type() const { return types == IntegerTypes::kU8U8 ? DType::kUint8 : DType::kInt8; }
};

// Takes over the settings that are set.
void Override(const TensorSettings& settings, TensorPlan& plan);

// The settings resolved for each layer: its capability, the approach, the user's rules and the cost
// model. It does not depend on measured time.
absl::StatusOr<QuantPlan> MakePlan(const FloatModel& model, const QuantSettings& settings);

// The share of the multiply-adds that the plan runs in int8.
double Int8Share(const FloatModel& model, const QuantPlan& plan);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_PLAN_H_
