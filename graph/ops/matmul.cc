#include "graph/ops/matmul.h"

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::Status RequireOneNumericType(Inputs inputs) {
  OCTET_REQUIRE(inputs[0].dtype() != DType::kBool, "bool matrices cannot be multiplied");
  for (const Tensor& input : inputs) {
    OCTET_REQUIRE(!input.defined() || input.dtype() == inputs[0].dtype(), Describe(inputs[0]),
                  " and ", Describe(input), " differ in type");
  }
  return absl::OkStatus();
}

absl::Status InferMatMul(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireOneNumericType(inputs));
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape,
                         ParseMatMul(inputs[0].shape(), inputs[1].shape()));
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape.output)});
}

absl::Status InferGemm(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireOneNumericType(inputs));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[0], 2, "A"));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[1], 2, "B"));
  Shape a = inputs[0].shape();
  Shape b = inputs[1].shape();
  if (op.Int("transA") != 0) std::swap(a[0], a[1]);
  if (op.Int("transB") != 0) std::swap(b[0], b[1]);
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape, ParseMatMul(a, b));
  OCTET_RETURN_IF_ERROR(RequireBroadcastsTo(inputs[2], shape.output, "C"));
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape.output)});
}

absl::Status CheckIntegerOperand(const Tensor& operand, const Tensor& zero_point, bool first) {
  OCTET_REQUIRE(IsByte(operand.dtype()), Describe(operand), " is neither int8 nor uint8");
  if (!zero_point.defined()) return absl::OkStatus();
  OCTET_REQUIRE(zero_point.dtype() == operand.dtype(), "zero point ", Describe(zero_point),
                " differs in type from ", Describe(operand));
  return RequireBroadcastsTo(zero_point.Reshaped(MatMulZeroPointShape(zero_point, first)),
                             operand.shape(), "the zero point");
}

absl::Status InferMatMulInteger(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckIntegerOperand(inputs[0], inputs[2], true));
  OCTET_RETURN_IF_ERROR(CheckIntegerOperand(inputs[1], inputs[3], false));
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape,
                         ParseMatMul(inputs[0].shape(), inputs[1].shape()));
  return SetOutputs(outputs, {Placeholder(DType::kInt32, shape.output)});
}

// DynamicLinear(x [..., K], weights [K, N], weight_scale, weight_zero_point) quantizes each row of
// x, or with per_row = 0 all of it, as DynamicQuantizeLinear does. It gives the exact integer sums
// times the product of the two scales.
absl::Status InferDynamicLinear(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 1, {2}));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[1], 2, "the weight"));
  OCTET_RETURN_IF_ERROR(CheckIntegerOperand(inputs[1], inputs[3], false));
  OCTET_ASSIGN_OR_RETURN(const MatMulShape shape,
                         ParseMatMul(inputs[0].shape(), inputs[1].shape()));
  OCTET_RETURN_IF_ERROR(RequireBroadcastsTo(inputs[2], {1, shape.columns}, "the weight scale"));
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape.output)});
}

absl::Status InferDet(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2));
  const Shape& x = inputs[0].shape();
  OCTET_REQUIRE(x.back() == x[x.size() - 2], "the matrices of ", ToString(x), " are not square");
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), {x.begin(), x.end() - 2})});
}

}  // namespace

absl::StatusOr<MatMulShape> ParseMatMul(const Shape& a, const Shape& b) {
  OCTET_REQUIRE(!a.empty() && !b.empty() && a.back() == b[b.size() > 1 ? b.size() - 2 : 0],
                "matrices ", ToString(a), " and ", ToString(b), " cannot be multiplied");
  MatMulShape shape{.depth = a.back()};
  if (a.size() > 2) shape.a_batch.assign(a.begin(), a.end() - 2);
  if (b.size() > 2) shape.b_batch.assign(b.begin(), b.end() - 2);
  OCTET_ASSIGN_OR_RETURN(shape.batch, Broadcast(shape.a_batch, shape.b_batch));
  shape.output = shape.batch;
  if (a.size() > 1) shape.output.push_back(shape.rows = a[a.size() - 2]);
  if (b.size() > 1) shape.output.push_back(shape.columns = b.back());
  return shape;
}

Shape MatMulZeroPointShape(const Tensor& zero_point, bool of_first_operand) {
  if (zero_point.size() == 1) return {};
  if (of_first_operand && zero_point.rank() == 1) return {zero_point.size(), 1};
  return zero_point.shape();
}

Definitions MatMulDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Det", 1, 1, 1, InferDet},
      {"DynamicLinear", 3, 4, 1, InferDynamicLinear, "per_row:int", 0, OpDefinition::kInternal},
      {"Gemm", 2, 3, 1, InferGemm, "alpha:float beta:float transA:int transB:int"},
      {"MatMul", 2, 2, 1, InferMatMul},
      {"MatMulInteger", 2, 4, 1, InferMatMulInteger},
  };
  return kTable;
}

}  // namespace octet::internal
