#include "graph/ops/slice.h"

#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

SliceRange ClampRange(int64_t start, int64_t end, int64_t step, int64_t extent) {
  if (extent == 0) return {0, 1, 0};
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  step = std::clamp(step, -extent, extent);
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  if (distance <= 0) return {0, 1, 0};
  const int64_t count = CeilDiv(distance, std::abs(step));
  return {start, count == 1 ? 1 : step, count};
}

absl::Status InferSlice(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<SliceRange> ranges, ParseSlice(inputs));
  Shape shape;
  for (const SliceRange& range : ranges) shape.push_back(range.count);
  outputs[0] = Placeholder(inputs[0].dtype(), std::move(shape));
  return absl::OkStatus();
}

// Equal parts, of which the last may be smaller.
Shape EvenSplit(int64_t extent, int64_t parts) {
  Shape sizes(parts, CeilDiv(extent, parts));
  int64_t left = extent;
  for (int64_t& size : sizes) {
    size = std::min(size, left);
    left -= size;
  }
  return sizes;
}

absl::Status InferSplit(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  const int64_t parts = std::ssize(outputs);
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), x.rank()));
  OCTET_REQUIRE(parts > 0 && op.Int("num_outputs", parts) == parts, "num_outputs is ",
                op.Int("num_outputs"), ", but the node has ", parts, " outputs");
  OCTET_ASSIGN_OR_RETURN(Shape sizes, ReadIntList(inputs[1], "split"));
  if (sizes.empty()) sizes = EvenSplit(x.shape()[axis], parts);
  OCTET_REQUIRE(sizes.size() == parts, "split lists ", sizes.size(), " sizes for ", parts,
                " outputs");
  int64_t left = x.shape()[axis];
  Shape shape = x.shape();
  for (int64_t part = 0; part < parts && left >= 0; ++part) {
    left = sizes[part] < 0 ? -1 : left - sizes[part];
    shape[axis] = sizes[part];
    outputs[part] = Placeholder(x.dtype(), shape);
  }
  OCTET_REQUIRE(left == 0, "sizes ", ToString(sizes), " do not add up to axis ", axis, " of ",
                Describe(x));
  return absl::OkStatus();
}

absl::Status InferConcat(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& first = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), first.rank()));
  Shape shape = first.shape();
  int64_t total = 0;
  for (const Tensor& input : inputs) {
    OCTET_RETURN_IF_ERROR(CheckTypesMatch(first, input));
    if (input.rank() == first.rank()) shape[axis] = input.shape()[axis];
    OCTET_REQUIRE(input.shape() == shape, "cannot join ", Describe(first), " and ", Describe(input),
                  " along axis ", axis);
    total += shape[axis];
  }
  shape[axis] = total;
  outputs[0] = Placeholder(first.dtype(), std::move(shape));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<SliceRange>> ParseSlice(Inputs inputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const Shape starts, ReadIntList(inputs[1], "starts"));
  OCTET_ASSIGN_OR_RETURN(const Shape ends, ReadIntList(inputs[2], "ends"));
  OCTET_ASSIGN_OR_RETURN(Shape axes, ReadIntList(inputs[3], "axes"));
  OCTET_ASSIGN_OR_RETURN(Shape steps, ReadIntList(inputs[4], "steps"));
  const size_t count = starts.size();
  OCTET_REQUIRE(count <= x.rank(), "starts lists ", count, " axes for ", Describe(x));
  if (axes.empty()) axes = AllAxes(static_cast<int>(count));
  if (steps.empty()) steps.assign(count, 1);
  OCTET_REQUIRE(ends.size() == count && axes.size() == count && steps.size() == count,
                "starts, ends, axes and steps must have the same length");
  OCTET_ASSIGN_OR_RETURN(axes, NormalizeAxes(axes, x.rank()));
  std::vector<SliceRange> ranges;
  for (int64_t extent : x.shape()) ranges.push_back({0, 1, extent});
  for (size_t i = 0; i < count; ++i) {
    OCTET_REQUIRE(steps[i] != 0, "a step is 0");
    ranges[axes[i]] = ClampRange(starts[i], ends[i], steps[i], x.shape()[axes[i]]);
  }
  return ranges;
}

Definitions SliceDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Concat", 1, kAnyCount, 1, InferConcat, "axis:int!"},
      {"Slice", 3, 5, 1, InferSlice, "", 0b11110},
      {"Split", 1, 2, kAnyCount, InferSplit, "axis:int num_outputs:int", 0b10},
  };
  return kTable;
}

}  // namespace octet::internal
