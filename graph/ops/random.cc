// Operators that draw random numbers.
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferRandom(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor like =
      inputs[0].defined() ? inputs[0] : Placeholder(DType::kFloat32, op.Ints("shape"));
  OCTET_ASSIGN_OR_RETURN(const DType dtype, ParseTypeAttribute(op, "dtype", like.dtype()));
  outputs[0] = Placeholder(dtype, like.shape());
  return op.type == "Bernoulli" ? CheckTypeIn(like, kFloatTypes)
                                : CheckTypeIn(outputs[0], kFloatTypes, "the output");
}

absl::Status InferMultinomial(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_RETURN_IF_ERROR(CheckTypeIn(x, kFloatTypes));
  OCTET_REQUIRE(x.rank() == 2 && x.shape()[1] > 0, "the input must be [batch, classes], not ",
                Describe(x));
  OCTET_ASSIGN_OR_RETURN(const DType dtype, ParseTypeAttribute(op, "dtype", DType::kInt32));
  outputs[0] = Placeholder(dtype, {x.shape()[0], op.Int("sample_size", 1)});
  return CheckIndexType(outputs[0], "the output");
}

absl::Status InferDropout(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckOptionalScalar(inputs[1], inputs[1], "ratio"));
  OCTET_RETURN_IF_ERROR(
      CheckOptionalScalar(inputs[2], Placeholder(DType::kBool, {}), "training_mode"));
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  if (outputs.size() > 1) outputs[1] = Placeholder(DType::kBool, inputs[0].shape());
  return CheckTypeIn(inputs[0], kFloatTypes);
}

constexpr OpDefinition Random(std::string_view type, int inputs, std::string_view attributes,
                              ShapeRule rule = InferRandom) {
  return {type, inputs, inputs, 1, rule, attributes, 0, OpDefinition::kRandom};
}

}  // namespace

Definitions RandomDefinitions() {
  static constexpr OpDefinition kTable[] = {
      Random("Bernoulli", 1, "dtype:int seed:float"),
      {"Dropout", 1, 3, 2, InferDropout, "seed:int", 0, OpDefinition::kRandom},
      Random("Multinomial", 1, "dtype:int sample_size:int seed:float", InferMultinomial),
      Random("RandomNormal", 0, "dtype:int mean:float scale:float seed:float shape:ints!"),
      Random("RandomNormalLike", 1, "dtype:int mean:float scale:float seed:float"),
      Random("RandomUniform", 0, "dtype:int high:float low:float seed:float shape:ints!"),
      Random("RandomUniformLike", 1, "dtype:int high:float low:float seed:float"),
  };
  return kTable;
}

}  // namespace octet::internal
