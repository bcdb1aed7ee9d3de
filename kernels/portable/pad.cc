#include "graph/ops/pad.h"

#include <algorithm>
#include <string_view>

#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// Copies what negative pads leave of `x` to its place in `y`, and returns its shape.
Shape CopyInterior(const Tensor& x, const Padding& padding, Tensor& y) {
  Shape kept = x.shape();
  Placement source{DenseStrides(x.shape())};
  Placement target{DenseStrides(y.shape())};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t removed = std::max<int64_t>(-padding.begin[axis], 0);
    kept[axis] += std::min<int64_t>(padding.end[axis], 0) - removed;
    if (kept[axis] <= 0) return {};
    source.offset += removed * source.strides[axis];
    target.offset += std::max<int64_t>(padding.begin[axis], 0) * target.strides[axis];
  }
  CopyPlaced(kept, x, source, y, target);
  return kept;
}

// The index in [0, extent) whose element appears at `index`, which lies outside.
int64_t SourceIndex(std::string_view mode, int64_t index, int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  const int64_t period = mode == "wrap" ? extent : 2 * (extent - 1);
  const int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - phase;
}

// Fills the borders of one axis from the `extent` slabs that start at `first`. Corners are right
// once every axis has had its turn.
void RepeatIntoBorders(std::string_view mode, int axis, int64_t first, int64_t extent, Tensor& y) {
  const AxisSplit split(y.shape(), axis);
  VisitBits(y.dtype(), [&]<typename T>(T) {
    for (const auto& [begin, end] :
         {std::pair<int64_t, int64_t>{0, first}, {first + extent, split.extent}}) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t source = first + SourceIndex(mode, index - first, extent);
        for (int64_t outer = 0; outer < split.outer; ++outer) {
          T* slabs = y.data<T>() + outer * split.extent * split.inner;
          CopySlice(slabs + source * split.inner, slabs + index * split.inner, split.inner);
        }
      }
    }
  });
}

absl::Status RunPad(const Operator& op, Inputs inputs, Outputs outputs) {
  Tensor& y = outputs[0];
  if (y.size() == 0) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const Padding padding, ParsePadding(inputs));
  const std::string mode = op.String("mode", "constant");
  if (mode == "constant") FillWith(inputs[2], y);
  const Shape kept = CopyInterior(inputs[0], padding, y);
  for (int axis = 0; mode != "constant" && axis < y.rank(); ++axis)
    RepeatIntoBorders(mode, axis, std::max<int64_t>(padding.begin[axis], 0), kept[axis], y);
  return absl::OkStatus();
}

absl::Status RunCenterCropPad(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Padding padding, ParseCenterCropPad(op, inputs));
  FillWith({}, outputs[0]);
  CopyInterior(inputs[0], padding, outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries PadKernels() {
  static constexpr PortableEntry kTable[] = {{"CenterCropPad", RunCenterCropPad}, {"Pad", RunPad}};
  return kTable;
}

}  // namespace octet::internal
