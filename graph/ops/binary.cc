// Functions of two or more broadcast tensors, element by element.
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status SetBroadcast(DType dtype, Inputs inputs, Outputs outputs) {
  Shape shape;
  for (const Tensor& input : inputs) {
    OCTET_ASSIGN_OR_RETURN(shape, Broadcast(shape, input.shape()));
  }
  outputs[0] = Placeholder(dtype, std::move(shape));
  return absl::OkStatus();
}

absl::Status CheckOperands(Inputs inputs, TypeSet types) {
  for (const Tensor& input : inputs) OCTET_RETURN_IF_ERROR(CheckTypesMatch(inputs[0], input));
  return CheckTypeIn(inputs[0], types);
}

template <TypeSet kTypes>
absl::Status InferArithmetic(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckOperands(inputs, kTypes));
  return SetBroadcast(inputs[0].dtype(), inputs, outputs);
}

template <TypeSet kTypes>
absl::Status InferComparison(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckOperands(inputs, kTypes));
  return SetBroadcast(DType::kBool, inputs, outputs);
}

absl::Status InferBitShift(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "direction", {"LEFT", "RIGHT"}).status());
  return InferArithmetic<kIntegerTypes>(op, inputs, outputs);
}

absl::Status InferPow(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[0], kNumberTypes, "the base"));
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[1], kNumberTypes, "the exponent"));
  return SetBroadcast(inputs[0].dtype(), inputs, outputs);
}

absl::Status InferPRelu(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(InferArithmetic<kNumberTypes>(op, inputs, outputs));
  OCTET_REQUIRE(outputs[0].shape() == inputs[0].shape(), "the slope ", Describe(inputs[1]),
                " does not broadcast to the input ", Describe(inputs[0]));
  return absl::OkStatus();
}

absl::Status InferGated(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "approximate", {"none", "tanh"}).status());
  OCTET_REQUIRE(inputs[0].shape() == inputs[1].shape(), "the gate ", Describe(inputs[0]),
                " and the value ", Describe(inputs[1]), " must have the same shape");
  return InferArithmetic<kFloatTypes>(op, inputs, outputs);
}

absl::Status InferWhere(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[0], kBoolType, "the condition"));
  OCTET_RETURN_IF_ERROR(CheckTypesMatch(inputs[1], inputs[2]));
  return SetBroadcast(inputs[1].dtype(), inputs, outputs);
}

constexpr OpDefinition Binary(std::string_view type, ShapeRule rule = InferArithmetic<kNumberTypes>,
                              std::string_view attributes = "") {
  return {type, 2, 2, 1, rule, attributes, 0, OpDefinition::kElementwise};
}

constexpr OpDefinition Variadic(std::string_view type,
                                ShapeRule rule = InferArithmetic<kNumberTypes>) {
  return {type, 1, kAnyCount, 1, rule, "", 0, OpDefinition::kElementwise};
}

}  // namespace

Definitions BinaryDefinitions() {
  static constexpr OpDefinition kTable[] = {
      Binary("Add"),
      Binary("And", InferArithmetic<kBoolType>),
      Binary("BitShift", InferBitShift, "direction:string!"),
      Binary("BitwiseAnd", InferArithmetic<kIntegerTypes>),
      Binary("BitwiseOr", InferArithmetic<kIntegerTypes>),
      Binary("BitwiseXor", InferArithmetic<kIntegerTypes>),
      Binary("Div"),
      Binary("Equal", InferComparison<kAllTypes>),
      {"GeGLU", 2, 2, 1, InferGated, "approximate:string"},
      Binary("Greater", InferComparison<kNumberTypes>),
      Binary("GreaterOrEqual", InferComparison<kNumberTypes>),
      Binary("Less", InferComparison<kNumberTypes>),
      Binary("LessOrEqual", InferComparison<kNumberTypes>),
      Variadic("Max"),
      Variadic("Mean", InferArithmetic<kFloatTypes>),
      Variadic("Min"),
      Binary("Mod", InferArithmetic<kNumberTypes>, "fmod:int"),
      Binary("Mul"),
      Binary("Or", InferArithmetic<kBoolType>),
      Binary("PRelu", InferPRelu),
      Binary("Pow", InferPow),
      Binary("Sub"),
      Variadic("Sum"),
      {"SwiGLU", 2, 2, 1, InferGated, "alpha:float"},
      {"Where", 3, 3, 1, InferWhere, "", 0, OpDefinition::kElementwise},
      Binary("Xor", InferArithmetic<kBoolType>),
  };
  return kTable;
}

}  // namespace octet::internal
