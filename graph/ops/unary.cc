// Functions of one tensor, element by element.
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

template <TypeSet kTypes>
absl::Status InferUnary(const Operator&, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  return CheckTypeIn(inputs[0], kTypes);
}

absl::Status InferTest(const Operator&, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(DType::kBool, inputs[0].shape());
  return CheckTypeIn(inputs[0], kFloatTypes);
}

absl::Status InferGelu(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "approximate", {"none", "tanh"}).status());
  return InferUnary<kFloatTypes>(op, inputs, outputs);
}

absl::Status InferClip(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckOptionalScalar(inputs[1], inputs[0], "min"));
  OCTET_RETURN_IF_ERROR(CheckOptionalScalar(inputs[2], inputs[0], "max"));
  return InferUnary<kNumberTypes>(op, inputs, outputs);
}

constexpr OpDefinition Unary(std::string_view type, std::string_view attributes = "",
                             ShapeRule rule = InferUnary<kFloatTypes>) {
  return {type, 1, 1, 1, rule, attributes, 0, OpDefinition::kElementwise};
}

}  // namespace

Definitions UnaryDefinitions() {
  static constexpr OpDefinition kTable[] = {
      Unary("Abs", "", InferUnary<kNumberTypes>),
      Unary("Acos"),
      Unary("Acosh"),
      Unary("Asin"),
      Unary("Asinh"),
      Unary("Atan"),
      Unary("Atanh"),
      Unary("BitwiseNot", "", InferUnary<kIntegerTypes>),
      Unary("Ceil"),
      Unary("Celu", "alpha:float"),
      {"Clip", 1, 3, 1, InferClip, "", 0, OpDefinition::kElementwise},
      Unary("Cos"),
      Unary("Cosh"),
      Unary("Elu", "alpha:float"),
      Unary("Erf", "", InferUnary<kNumberTypes>),
      Unary("Exp"),
      Unary("Expm1"),
      Unary("Floor"),
      Unary("Gelu", "approximate:string", InferGelu),
      Unary("HardSigmoid", "alpha:float beta:float"),
      Unary("HardSwish"),
      Unary("IsInf", "detect_negative:int detect_positive:int", InferTest),
      Unary("IsNaN", "", InferTest),
      Unary("LeakyRelu", "alpha:float"),
      Unary("Log"),
      Unary("Log1p"),
      Unary("Mish"),
      Unary("Neg", "", InferUnary<kNumberTypes>),
      Unary("Not", "", InferUnary<kBoolType>),
      Unary("Reciprocal"),
      Unary("Relu", "", InferUnary<kNumberTypes>),
      Unary("Round"),
      Unary("Selu", "alpha:float gamma:float"),
      Unary("Shrink", "bias:float lambd:float", InferUnary<kNumberTypes>),
      Unary("Sigmoid"),
      Unary("Sign", "", InferUnary<kNumberTypes>),
      Unary("Sin"),
      Unary("Sinh"),
      Unary("Softplus"),
      Unary("Softsign"),
      Unary("Sqrt"),
      Unary("Swish", "alpha:float"),
      Unary("Tan"),
      Unary("Tanh"),
      Unary("ThresholdedRelu", "alpha:float"),
  };
  return kTable;
}

}  // namespace octet::internal
