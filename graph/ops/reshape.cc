#include "graph/ops/reshape.h"

#include <algorithm>

#include "graph/base/limits.h"
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferIdentity(const Operator&, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  return absl::OkStatus();
}

absl::Status InferReshape(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(Shape shape, ReadIntList(inputs[1], "the shape"));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 || op.Int("allowzero") != 0) continue;
    OCTET_REQUIRE(axis < x.rank(), "the shape copies axis ", axis, ", which ", Describe(x),
                  " lacks");
    shape[axis] = x.shape()[axis];
  }
  const auto free = std::ranges::find(shape, -1);
  if (free != shape.end()) *free = 1;
  OCTET_RETURN_IF_ERROR(CheckShape(x.dtype(), shape));
  const int64_t known = Product(shape);
  const bool fits = free == shape.end() ? known == x.size() : known > 0 && x.size() % known == 0;
  if (free != shape.end()) *free = fits ? x.size() / known : -1;
  OCTET_REQUIRE(fits, "cannot reshape ", Describe(x), " to ", ToString(shape));
  outputs[0] = Placeholder(x.dtype(), std::move(shape));
  return absl::OkStatus();
}

absl::Status InferFlatten(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  int64_t axis = op.Int("axis", 1);
  if (axis != x.rank()) {
    OCTET_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
  }
  outputs[0] = Placeholder(x.dtype(), {Product(x.shape(), 0, axis), Product(x.shape(), axis)});
  return absl::OkStatus();
}

absl::Status InferSqueeze(const Operator&, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(Shape axes, ReadIntList(inputs[1], "axes"));
  OCTET_ASSIGN_OR_RETURN(axes, NormalizeAxes(axes, x.rank()));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t extent = x.shape()[axis];
    const bool dropped = axes.empty() ? extent == 1 : std::ranges::count(axes, axis) > 0;
    OCTET_REQUIRE(!dropped || extent == 1, "cannot squeeze axis ", axis, " of ", Describe(x));
    if (!dropped) shape.push_back(extent);
  }
  outputs[0] = Placeholder(x.dtype(), std::move(shape));
  return absl::OkStatus();
}

absl::Status InferUnsqueeze(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(Shape axes, ReadIntList(inputs[1], "axes"));
  const size_t rank = inputs[0].rank() + axes.size();
  OCTET_REQUIRE(rank <= kMaxRank, "rank ", rank, " is over the limit of ", kMaxRank);
  OCTET_ASSIGN_OR_RETURN(axes, NormalizeAxes(axes, static_cast<int>(rank)));
  std::ranges::sort(axes);
  Shape shape = inputs[0].shape();
  for (int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  outputs[0] = Placeholder(inputs[0].dtype(), std::move(shape));
  return absl::OkStatus();
}

absl::Status InferShape(const Operator& op, Inputs inputs, Outputs outputs) {
  outputs[0] = Placeholder(DType::kInt64, {std::ssize(ReportedExtents(op, inputs[0].shape()))});
  return absl::OkStatus();
}

absl::Status InferSize(const Operator&, Inputs, Outputs outputs) {
  outputs[0] = Placeholder(DType::kInt64, {});
  return absl::OkStatus();
}

// Require(x, conditions) gives x, and fails with `message` unless all conditions hold. It guards
// what import cannot check before a run, and is exported as an Identity.
absl::Status InferRequire(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[1], kBoolType, "the conditions"));
  return InferIdentity(op, inputs, outputs);
}

}  // namespace

Shape ReportedExtents(const Operator& op, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  const auto clamp = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamp(op.Int("start"));
  const int64_t end = std::max(start, clamp(op.Int("end", rank)));
  return {shape.begin() + start, shape.begin() + end};
}

Definitions ReshapeDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Flatten", 1, 1, 1, InferFlatten, "axis:int"},
      {"Identity", 1, 1, 1, InferIdentity, "", 0, OpDefinition::kElementwise},
      {"Require", 2, 2, 1, InferRequire, "message:string!", 0, OpDefinition::kInternal},
      {"Reshape", 2, 2, 1, InferReshape, "allowzero:int", 0b10},
      {"Shape", 1, 1, 1, InferShape, "end:int start:int", 0, OpDefinition::kShapeOnly},
      {"Size", 1, 1, 1, InferSize, "", 0, OpDefinition::kShapeOnly},
      {"Squeeze", 1, 2, 1, InferSqueeze, "", 0b10},
      {"Unsqueeze", 2, 2, 1, InferUnsqueeze, "", 0b10},
  };
  return kTable;
}

}  // namespace octet::internal
