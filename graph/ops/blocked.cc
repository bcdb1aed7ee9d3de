#include "graph/ops/blocked.h"

#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"
#include "graph/ops/panels.h"

namespace octet::internal {
namespace {

absl::StatusOr<int64_t> CountRows(const Operator& op, Inputs inputs) {
  if (TakesPanels(op)) return op.Int("rows");
  OCTET_ASSIGN_OR_RETURN(const BlockedMatrix matrix, ParseBlockedMatrix(op, inputs));
  return matrix.rows();
}

absl::Status InferLinear(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int64_t rows, CountRows(op, inputs));
  const int64_t depth = op.Int("depth");
  Shape shape = inputs[0].shape();
  OCTET_REQUIRE(inputs[0].dtype() == DType::kFloat32 && !shape.empty() && shape.back() == depth,
                Describe(inputs[0]), " cannot be multiplied by float32 weights ",
                ToString({depth, rows}));
  shape.back() = rows;
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, shape)});
}

absl::Status InferGather(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CountRows(op, inputs).status());
  OCTET_RETURN_IF_ERROR(CheckIndexType(inputs[0]));
  Shape shape = inputs[0].shape();
  shape.push_back(op.Int("depth"));
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, shape)});
}

absl::Status InferFromPanels(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& panels = inputs[0].shape();
  const int64_t columns = op.Int("columns");
  OCTET_REQUIRE(inputs[0].dtype() == DType::kFloat32 && panels.size() == 3 && columns > 0 &&
                    columns <= panels[0] * panels[2],
                Describe(inputs[0]), " are not the panels of ", columns, " columns");
  const Shape shape =
      op.Int("transposed") != 0 ? Shape{columns, panels[1]} : Shape{panels[1], columns};
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, shape)});
}

}  // namespace

void BlockedMatrix::DequantizeRow(int64_t row, float* values) const {
  const int64_t size = group_size();
  for (int64_t group = 0; group < groups(); ++group) {
    const int64_t index = row * groups() + group;
    const uint8_t* bytes = levels.data<uint8_t>() + index * levels.shape()[2];
    const float scale = scales.data<float>()[index];
    auto zero_point = static_cast<float>(midpoint());
    if (zero_points.dtype() == DType::kUint8) zero_point = zero_points.data<uint8_t>()[index];
    if (zero_points.dtype() == DType::kFloat32) zero_point = zero_points.data<float>()[index];
    const int64_t count = std::min(size, depth - group * size);
    for (int64_t i = 0; i < count; ++i)
      *values++ = (static_cast<float>(LevelAt(bytes, bits, i)) - zero_point) * scale;
  }
}

absl::StatusOr<BlockedMatrix> ParseBlockedMatrix(const Operator& op, Inputs inputs) {
  const int64_t bits = op.Int("bits");
  if (bits != 4 && bits != 8)
    return Unsupported("weights of ", bits, " bits are not supported, only those of 4 or 8");
  BlockedMatrix matrix{static_cast<int>(bits), op.Int("depth"), inputs[1], inputs[2], inputs[3]};
  OCTET_REQUIRE(matrix.levels.dtype() == DType::kUint8 && matrix.levels.rank() == 3 &&
                    matrix.levels.size() > 0 && matrix.depth > 0 &&
                    matrix.groups() == (matrix.depth - 1) / matrix.group_size() + 1,
                "the packed weights ", Describe(matrix.levels), " do not hold rows of ",
                matrix.depth, " values");
  const Shape groups = {matrix.rows(), matrix.groups()};
  OCTET_REQUIRE(matrix.scales.dtype() == DType::kFloat32, "the scales must be float32, not ",
                Describe(matrix.scales));
  OCTET_RETURN_IF_ERROR(RequireShape(matrix.scales, groups, "the scales"));
  const DType zero_type = matrix.zero_points.dtype();
  OCTET_REQUIRE(
      !matrix.zero_points.defined() || zero_type == DType::kUint8 || zero_type == DType::kFloat32,
      "the zero points must be uint8 or float32, not ", Describe(matrix.zero_points));
  OCTET_RETURN_IF_ERROR(RequireShape(matrix.zero_points, groups, "the zero points"));
  return matrix;
}

Definitions BlockedDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"BlockedGather", 2, 4, 1, InferGather,
       "bits:int! depth:int! group_size:int half_scales:int panel:int rows:int zero_points:int", 0,
       OpDefinition::kInternal},
      {"BlockedLinear", 2, 4, 1, InferLinear,
       "bits:int! depth:int! group_size:int half_scales:int panel:int round_input:int rows:int "
       "zero_points:int",
       0, OpDefinition::kInternal},
      {"FromPanels", 1, 1, 1, InferFromPanels, "columns:int! transposed:int", 0,
       OpDefinition::kInternal},
  };
  return kTable;
}

}  // namespace octet::internal
