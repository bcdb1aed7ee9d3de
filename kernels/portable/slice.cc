#include "graph/ops/slice.h"

#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

absl::Status RunSlice(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<SliceRange> ranges, ParseSlice(inputs));
  Placement source{DenseStrides(inputs[0].shape())};
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    source.offset += ranges[axis].start * source.strides[axis];
    source.strides[axis] *= ranges[axis].step;
  }
  CopyToDense(outputs[0].shape(), inputs[0], source, outputs[0]);
  return absl::OkStatus();
}

absl::Status RunSplit(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), inputs[0].rank()));
  Placement source{DenseStrides(inputs[0].shape())};
  for (Tensor& part : outputs) {
    CopyToDense(part.shape(), inputs[0], source, part);
    source.offset += Product(part.shape(), axis);
  }
  return absl::OkStatus();
}

absl::Status RunConcat(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), inputs[0].rank()));
  Placement target{DenseStrides(outputs[0].shape())};
  for (const Tensor& part : inputs) {
    CopyPlaced(part.shape(), part, {DenseStrides(part.shape())}, outputs[0], target);
    target.offset += Product(part.shape(), axis);
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries SliceKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Concat", RunConcat},
      {"Slice", RunSlice},
      {"Split", RunSplit},
  };
  return kTable;
}

}  // namespace octet::internal
