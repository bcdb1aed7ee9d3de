#include "graph/ops/transpose.h"

#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

absl::Status CopyPermuted(const Tensor& x, const Shape& shape, const Shape& order, Tensor& y) {
  CopyToDense(Permute(shape, order), x, {Permute(DenseStrides(shape), order)}, y);
  return absl::OkStatus();
}

absl::Status RunTranspose(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Shape order, ParsePermutation(op, inputs[0].rank()));
  return CopyPermuted(inputs[0], inputs[0].shape(), order, outputs[0]);
}

absl::Status RunBlockMove(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const BlockMove move, ParseBlockMove(op, inputs[0].shape()));
  return CopyPermuted(inputs[0], move.split, move.order, outputs[0]);
}

}  // namespace

PortableEntries TransposeKernels() {
  static constexpr PortableEntry kTable[] = {
      {"DepthToSpace", RunBlockMove},
      {"SpaceToDepth", RunBlockMove},
      {"Transpose", RunTranspose},
  };
  return kTable;
}

}  // namespace octet::internal
