// What the quantizer is asked for. <octet/quantize.h> describes the fields.
#ifndef OCTET_QUANT_QDQ_SETTINGS_H_
#define OCTET_QUANT_QDQ_SETTINGS_H_

#include <optional>
#include <string>
#include <vector>

#include "graph/base/status.h"
#include "octet/quantization.h"

namespace octet::internal {

struct QuantSettings {
  Approach approach = Approach::kStatic;
  RangeMethod method = RangeMethod::kAuto;
  double percentile = 99.99;
  Effort effort = Effort::kDefault;
  Target target = Target::kPortable;
  ModelFormat format = ModelFormat::kQdq;
  std::optional<IntegerTypes> types;
  int weight_bits = 8;
  int activation_bits = 8;
  int group_size = 32;
  std::vector<NodeRule> rules;
  std::vector<std::string> keep_float;

  IntegerTypes chosen_types() const {
    return types.value_or(target == Target::kTensorRt ? IntegerTypes::kS8S8 : IntegerTypes::kU8S8);
  }
};

// Refuses values out of range and settings that contradict each other.
absl::Status CheckSettings(const QuantSettings& settings);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_SETTINGS_H_
