#include "graph/ops/blocked.h"

#include <algorithm>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"

namespace octet::internal {
namespace {

// It never rounds its input, and holds only a few rows of the matrix as floats at a time.
absl::Status BlockedLinear(const Operator& op, Inputs inputs, Outputs outputs) {
  constexpr int64_t kPanelRows = 64;
  OCTET_ASSIGN_OR_RETURN(const BlockedMatrix matrix, ParseBlockedMatrix(op, inputs));
  const int64_t depth = matrix.depth;
  std::ranges::fill(outputs[0].values<float>(), 0.0F);
  std::vector<float> panel(std::min(kPanelRows, matrix.rows()) * depth);
  for (int64_t first = 0; first < matrix.rows(); first += kPanelRows) {
    const int64_t count = std::min(kPanelRows, matrix.rows() - first);
    for (int64_t i = 0; i < count; ++i) matrix.DequantizeRow(first + i, &panel[i * depth]);
    AddProduct({inputs[0].size() / depth, count, depth},
               MatrixView<float>{inputs[0].data<float>(), depth},
               MatrixView<float>{panel.data(), depth, true}, outputs[0].data<float>() + first,
               matrix.rows());
  }
  return absl::OkStatus();
}

absl::Status BlockedGather(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const BlockedMatrix matrix, ParseBlockedMatrix(op, inputs));
  const int64_t rows = matrix.rows();
  auto* y = outputs[0].data<float>();
  for (int64_t index : ToInts(inputs[0])) {
    OCTET_REQUIRE(index >= -rows && index < rows, "index ", index,
                  " is out of range for an axis of ", rows, " elements");
    matrix.DequantizeRow(index < 0 ? index + rows : index, y);
    y += matrix.depth;
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries BlockedKernels() {
  static constexpr PortableEntry kTable[] = {
      {"BlockedGather", BlockedGather},
      {"BlockedLinear", BlockedLinear},
  };
  return kTable;
}

}  // namespace octet::internal
