#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

absl::Status RunExpand(const Operator&, Inputs inputs, Outputs outputs) {
  const Shape& shape = outputs[0].shape();
  CopyToDense(shape, inputs[0], {StridesAs(inputs[0], shape)}, outputs[0]);
  return absl::OkStatus();
}

// Each axis becomes two: the repeat, with stride 0, and the input's own.
absl::Status RunTile(const Operator&, Inputs inputs, Outputs outputs) {
  if (outputs[0].size() == 0) return absl::OkStatus();
  const Tensor& x = inputs[0];
  const Shape repeats = ToInts(inputs[1]);
  const Shape dense = DenseStrides(x.shape());
  Shape shape;
  Placement source;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.insert(shape.end(), {repeats[axis], x.shape()[axis]});
    source.strides.insert(source.strides.end(), {0, dense[axis]});
  }
  CopyToDense(shape, x, source, outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries ExpandKernels() {
  static constexpr PortableEntry kTable[] = {{"Expand", RunExpand}, {"Tile", RunTile}};
  return kTable;
}

}  // namespace octet::internal
