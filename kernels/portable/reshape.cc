#include "graph/ops/reshape.h"

#include <algorithm>

#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

absl::Status RunCopy(const Operator&, Inputs inputs, Outputs outputs) {
  CopyAllBytes(inputs[0], outputs[0]);
  return absl::OkStatus();
}

absl::Status RunRequire(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_REQUIRE(std::ranges::count(inputs[1].values<bool>(), false) == 0, op.String("message"));
  return RunCopy(op, inputs, outputs);
}

absl::Status RunShape(const Operator& op, Inputs inputs, Outputs outputs) {
  std::ranges::copy(ReportedExtents(op, inputs[0].shape()), outputs[0].data<int64_t>());
  return absl::OkStatus();
}

absl::Status RunSize(const Operator&, Inputs inputs, Outputs outputs) {
  *outputs[0].data<int64_t>() = inputs[0].size();
  return absl::OkStatus();
}

}  // namespace

PortableEntries ReshapeKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Flatten", RunCopy}, {"Identity", RunCopy}, {"Reshape", RunCopy},   {"Shape", RunShape},
      {"Size", RunSize},    {"Squeeze", RunCopy},  {"Unsqueeze", RunCopy}, {"Require", RunRequire},
  };
  return kTable;
}

}  // namespace octet::internal
