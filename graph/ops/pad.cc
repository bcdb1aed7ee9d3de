#include "graph/ops/pad.h"

#include <algorithm>

#include "graph/base/limits.h"
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

Tensor Padded(const Tensor& x, const Padding& padding) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] += padding.begin[axis] + padding.end[axis];
  return Placeholder(x.dtype(), std::move(shape));
}

absl::Status InferPad(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "mode", {"constant", "reflect", "edge", "wrap"}).status());
  if (inputs[2].size() > 0)
    OCTET_RETURN_IF_ERROR(CheckOptionalScalar(inputs[2], x, "constant_value"));
  OCTET_ASSIGN_OR_RETURN(const Padding padding, ParsePadding(inputs));
  outputs[0] = Padded(x, padding);
  if (op.String("mode", "constant") == "constant" || outputs[0].size() == 0)
    return absl::OkStatus();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t removed =
        -std::min<int64_t>(padding.begin[axis], 0) - std::min<int64_t>(padding.end[axis], 0);
    OCTET_REQUIRE(removed < x.shape()[axis], "mode ", op.String("mode"),
                  " has no element to repeat along axis ", axis, " of ", Describe(x));
  }
  return absl::OkStatus();
}

absl::Status InferCenterCropPad(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Padding padding, ParseCenterCropPad(op, inputs));
  outputs[0] = Padded(inputs[0], padding);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Padding> ParsePadding(Inputs inputs) {
  const int rank = inputs[0].rank();
  OCTET_ASSIGN_OR_RETURN(const Shape pads, ReadIntList(inputs[1], "pads"));
  OCTET_ASSIGN_OR_RETURN(Shape axes, ReadIntList(inputs[3], "axes"));
  OCTET_ASSIGN_OR_RETURN(axes, NormalizeAxes(inputs[3].defined() ? axes : AllAxes(rank), rank));
  OCTET_REQUIRE(pads.size() == 2 * axes.size(), "pads lists ", pads.size(), " values for ",
                axes.size(), " axes");
  for (int64_t pad : pads)
    OCTET_REQUIRE(pad >= -kMaxTensorBytes && pad <= kMaxTensorBytes, "a pad of ", pad,
                  " is over the limit");
  Padding padding{Shape(rank), Shape(rank)};
  for (size_t i = 0; i < axes.size(); ++i) {
    padding.begin[axes[i]] = pads[i];
    padding.end[axes[i]] = pads[axes.size() + i];
  }
  return padding;
}

absl::StatusOr<Padding> ParseCenterCropPad(const Operator& op, Inputs inputs) {
  const int rank = inputs[0].rank();
  OCTET_ASSIGN_OR_RETURN(const Shape extents, ReadIntList(inputs[1], "the shape"));
  OCTET_ASSIGN_OR_RETURN(const Shape axes, NormalizeAxes(op.Ints("axes", AllAxes(rank)), rank));
  OCTET_REQUIRE(extents.size() == axes.size(), "the shape lists ", extents.size(), " extents for ",
                axes.size(), " axes");
  OCTET_RETURN_IF_ERROR(CheckShape(inputs[0].dtype(), extents));
  Padding padding{Shape(rank), Shape(rank)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = extents[i] - inputs[0].shape()[axes[i]];
    padding.begin[axes[i]] = growth / 2;
    padding.end[axes[i]] = growth - growth / 2;
  }
  return padding;
}

Definitions PadDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"CenterCropPad", 2, 2, 1, InferCenterCropPad, "axes:ints", 0b10},
      {"Pad", 2, 4, 1, InferPad, "mode:string", 0b1010},
  };
  return kTable;
}

}  // namespace octet::internal
