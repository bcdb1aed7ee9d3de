#include "graph/ops/blocked.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "graph/ops/panels.h"
#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"

namespace octet::internal {
namespace {

// The matrix of a blocked operator, in either form.
struct Rows {
  int64_t count;
  std::function<void(int64_t row, float* values)> dequantize;
};

absl::StatusOr<Rows> RowsOf(const Operator& op, Inputs inputs) {
  if (TakesPanels(op)) {
    const BlockedPanels panels = ParseBlockedPanels(op, inputs);
    return Rows{panels.rows, std::bind_front(&BlockedPanels::DequantizeRow, panels)};
  }
  OCTET_ASSIGN_OR_RETURN(const BlockedMatrix matrix, ParseBlockedMatrix(op, inputs));
  return Rows{matrix.rows(), std::bind_front(&BlockedMatrix::DequantizeRow, matrix)};
}

// It never rounds its input, and holds only a few rows of the matrix as floats at a time.
absl::Status BlockedLinear(const Operator& op, Inputs inputs, Outputs outputs) {
  constexpr int64_t kPanelRows = 64;
  OCTET_ASSIGN_OR_RETURN(const Rows rows, RowsOf(op, inputs));
  const int64_t depth = op.Int("depth");
  std::ranges::fill(outputs[0].values<float>(), 0.0F);
  std::vector<float> panel(std::min(kPanelRows, rows.count) * depth);
  for (int64_t first = 0; first < rows.count; first += kPanelRows) {
    const int64_t count = std::min(kPanelRows, rows.count - first);
    for (int64_t i = 0; i < count; ++i) rows.dequantize(first + i, &panel[i * depth]);
    AddProduct(
        {inputs[0].size() / depth, count, depth}, MatrixView<float>{inputs[0].data<float>(), depth},
        MatrixView<float>{panel.data(), depth, true}, outputs[0].data<float>() + first, rows.count);
  }
  return absl::OkStatus();
}

absl::Status BlockedGather(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Rows rows, RowsOf(op, inputs));
  const int64_t depth = op.Int("depth");
  auto* y = outputs[0].data<float>();
  for (int64_t index : ToInts(inputs[0])) {
    OCTET_REQUIRE(index >= -rows.count && index < rows.count, "index ", index,
                  " is out of range for an axis of ", rows.count, " elements");
    rows.dequantize(index < 0 ? index + rows.count : index, y);
    y += depth;
  }
  return absl::OkStatus();
}

absl::Status FromPanels(const Operator& op, Inputs inputs, Outputs outputs) {
  UnpackFloats(inputs[0], op.Int("transposed") != 0, outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries BlockedKernels() {
  static constexpr PortableEntry kTable[] = {
      {"BlockedGather", BlockedGather},
      {"BlockedLinear", BlockedLinear},
      {"FromPanels", FromPanels},
  };
  return kTable;
}

}  // namespace octet::internal
