// Running totals along an axis.
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferCumulative(const Operator&, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  return CheckTypeIn(inputs[0], kNumberTypes);
}

absl::Status InferLogCumSumExp(const Operator&, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  return CheckTypeIn(inputs[0], kFloatTypes);
}

}  // namespace

Definitions CumulativeDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"CumProd", 2, 2, 1, InferCumulative, "exclusive:int reverse:int"},
      {"CumSum", 2, 2, 1, InferCumulative, "exclusive:int reverse:int"},
      {"LogCumSumExp", 1, 1, 1, InferLogCumSumExp, "axis:int"},
  };
  return kTable;
}

}  // namespace octet::internal
