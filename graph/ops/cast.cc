// Changes of element type. "saturate" and "round_mode" concern 8-bit floats only, which are
// refused.
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferCast(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const DType dtype, ParseTypeAttribute(op, "to"));
  outputs[0] = Placeholder(dtype, inputs[0].shape());
  return absl::OkStatus();
}

absl::Status InferCastLike(const Operator&, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(inputs[1].dtype(), inputs[0].shape());
  return absl::OkStatus();
}

absl::Status InferBitCast(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(InferCast(op, inputs, outputs));
  OCTET_REQUIRE(SizeOf(inputs[0].dtype()) == SizeOf(outputs[0].dtype()), Name(inputs[0].dtype()),
                " and ", Name(outputs[0].dtype()), " differ in width");
  return absl::OkStatus();
}

}  // namespace

Definitions CastDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"BitCast", 1, 1, 1, InferBitCast, "to:int!", 0, OpDefinition::kElementwise},
      {"Cast", 1, 1, 1, InferCast, "round_mode:string saturate:int to:int!", 0,
       OpDefinition::kElementwise},
      {"CastLike", 2, 2, 1, InferCastLike, "round_mode:string saturate:int"},
  };
  return kTable;
}

}  // namespace octet::internal
