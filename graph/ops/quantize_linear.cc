#include "graph/ops/quantize_linear.h"

#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status CheckLevelType(DType dtype) {
  OCTET_REQUIRE(
      IsByte(dtype) || dtype == DType::kUint16 || dtype == DType::kInt16 || dtype == DType::kInt32,
      "quantized values must be 8-bit or 16-bit integers or int32, not ", Name(dtype));
  return absl::OkStatus();
}

absl::Status InferQuantize(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& zero_point = inputs[2];
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[0], kNumberTypes));
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[1], kNumberTypes, "the scale"));
  OCTET_RETURN_IF_ERROR(ParseScaleGroups(op, inputs).status());
  OCTET_ASSIGN_OR_RETURN(const DType precision,
                         ParseTypeAttribute(op, "precision", DType::kFloat32));
  OCTET_REQUIRE(IsFloat(precision), "precision must name a float type, not ", Name(precision));
  const DType implied = zero_point.defined() ? zero_point.dtype() : DType::kUint8;
  OCTET_ASSIGN_OR_RETURN(const DType dtype, ParseTypeAttribute(op, "output_dtype", implied));
  OCTET_REQUIRE(!zero_point.defined() || dtype == implied, "output_dtype is ", Name(dtype),
                ", but the zero point is ", Name(implied));
  outputs[0] = Placeholder(dtype, inputs[0].shape());
  return CheckLevelType(dtype);
}

absl::Status InferDequantize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckLevelType(inputs[0].dtype()));
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[1], kFloatTypes, "the scale"));
  if (inputs[2].defined()) OCTET_RETURN_IF_ERROR(CheckTypesMatch(inputs[0], inputs[2]));
  OCTET_RETURN_IF_ERROR(ParseScaleGroups(op, inputs).status());
  OCTET_ASSIGN_OR_RETURN(const DType dtype,
                         ParseTypeAttribute(op, "output_dtype", inputs[1].dtype()));
  outputs[0] = Placeholder(dtype, inputs[0].shape());
  return CheckTypeIn(outputs[0], kFloatTypes, "the output");
}

absl::Status InferDynamicQuantize(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_REQUIRE(inputs[0].dtype() == DType::kFloat32, "the input must be float32, not ",
                Describe(inputs[0]));
  outputs[0] = Placeholder(DType::kUint8, inputs[0].shape());
  if (outputs.size() > 1) outputs[1] = Placeholder(DType::kFloat32, {});
  if (outputs.size() > 2) outputs[2] = Placeholder(DType::kUint8, {});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ScaleGroups> ParseScaleGroups(const Operator& op, Inputs inputs) {
  const Tensor& x = inputs[0];
  const Tensor& scale = inputs[1];
  const Tensor& zero_point = inputs[2];
  OCTET_REQUIRE(!zero_point.defined() || zero_point.shape() == scale.shape() ||
                    (zero_point.size() == 1 && scale.size() == 1),
                "the scale ", Describe(scale), " and the zero point ", Describe(zero_point),
                " must have the same shape");
  const int64_t block_size = op.Int("block_size");
  OCTET_REQUIRE(block_size >= 0, "block_size ", block_size, " is negative");
  if (scale.size() == 1) return ScaleGroups{};
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", 1), x.rank()));
  const int64_t extent = x.shape()[axis];
  Shape expected = {extent};
  if (block_size > 0) {
    expected = x.shape();
    expected[axis] = extent == 0 ? 0 : (extent - 1) / block_size + 1;
  }
  OCTET_REQUIRE(scale.shape() == expected, "the scale for axis ", axis, " of ", Describe(x),
                " must have shape ", ToString(expected), ", not ", ToString(scale.shape()));
  return ScaleGroups{axis, block_size};
}

Definitions QuantizeLinearDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"DequantizeLinear", 2, 3, 1, InferDequantize, "axis:int block_size:int output_dtype:int"},
      {"DynamicQuantizeLinear", 1, 1, 3, InferDynamicQuantize},
      {"QuantizeLinear", 2, 3, 1, InferQuantize,
       "axis:int block_size:int output_dtype:int precision:int saturate:int"},
  };
  return kTable;
}

}  // namespace octet::internal
