// Operators that fill a tensor with a regular pattern.
#include <algorithm>
#include <cmath>

#include "graph/base/limits.h"
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferConstantOfShape(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor value = op.TensorValue("value");
  OCTET_RETURN_IF_ERROR(CheckOptionalScalar(value, value, "value"));
  OCTET_ASSIGN_OR_RETURN(Shape shape, ReadIntList(inputs[0], "the shape"));
  outputs[0] = Placeholder(value.defined() ? value.dtype() : DType::kFloat32, std::move(shape));
  return absl::OkStatus();
}

absl::Status InferRange(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[0], kNumberTypes, "start"));
  // The 64-bit significand of a long double holds every int64.
  std::vector<long double> values;
  for (const Tensor& input : inputs) {
    OCTET_RETURN_IF_ERROR(CheckOptionalScalar(input, inputs[0], "each input"));
    if (IsFloat(input.dtype())) {
      values.push_back(*Cast(input, DType::kFloat64).data<double>());
    } else {
      values.push_back(ToInts(input)[0]);
    }
  }
  OCTET_REQUIRE(values[2] != 0, "delta is 0");
  long double steps = (values[1] - values[0]) / values[2];
  if (IsFloat(inputs[0].dtype())) steps = static_cast<double>(steps);
  OCTET_REQUIRE(steps <= kMaxTensorBytes, "the range has ", static_cast<double>(steps),
                " elements, which is over the limit");
  outputs[0] =
      Placeholder(inputs[0].dtype(), {steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0});
  return absl::OkStatus();
}

absl::Status InferEyeLike(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_REQUIRE(inputs[0].rank() == 2, "the input must be a matrix, not ", Describe(inputs[0]));
  OCTET_ASSIGN_OR_RETURN(const DType dtype, ParseTypeAttribute(op, "dtype", inputs[0].dtype()));
  outputs[0] = Placeholder(dtype, inputs[0].shape());
  return absl::OkStatus();
}

absl::Status InferTrilu(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_REQUIRE(inputs[0].rank() >= 2, "the input must have two axes or more, not ",
                Describe(inputs[0]));
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  return CheckOptionalScalar(inputs[1], Placeholder(DType::kInt64, {}), "k");
}

absl::Status InferOneHot(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[0], kNumberTypes, "indices"));
  OCTET_REQUIRE(inputs[1].size() == 1, "depth must be one value, not ", Describe(inputs[1]));
  OCTET_REQUIRE(inputs[2].size() == 2, "values must be a pair, not ", Describe(inputs[2]));
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), inputs[0].rank() + 1));
  Shape shape = inputs[0].shape();
  shape.insert(shape.begin() + axis, ToInts(inputs[1])[0]);
  outputs[0] = Placeholder(inputs[2].dtype(), std::move(shape));
  return absl::OkStatus();
}

}  // namespace

Definitions PatternDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"ConstantOfShape", 1, 1, 1, InferConstantOfShape, "value:tensor", 0b1},
      {"EyeLike", 1, 1, 1, InferEyeLike, "dtype:int k:int"},
      {"OneHot", 3, 3, 1, InferOneHot, "axis:int", 0b10},
      {"Range", 3, 3, 1, InferRange, "stash_type:int", 0b111},
      {"Trilu", 1, 2, 1, InferTrilu, "upper:int"},
  };
  return kTable;
}

}  // namespace octet::internal
