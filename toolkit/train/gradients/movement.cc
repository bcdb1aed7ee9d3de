// Operators that only move, repeat or pick elements.
#include <numeric>

#include "graph/ops/pad.h"
#include "graph/ops/slice.h"
#include "graph/ops/transpose.h"
#include "kernels/portable/evaluate.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

using Value = Emitter::Value;

void Reshape(Emitter& e, Backward& b) { b.dx[0] = e.Reshape(b.dy(), b.shape()); }

void Expand(Emitter& e, Backward& b) { b.dx[0] = e.SumTo(b.dy(), b.shape()); }

void Tile(Emitter& e, Backward& b) {
  const Shape repeats = ToInts(b.inputs[1]);
  Shape split;
  Shape axes;
  for (int axis = 0; axis < b.rank(); ++axis) {
    if (repeats[axis] != 1) {
      axes.push_back(std::ssize(split));
      split.push_back(repeats[axis]);
    }
    split.push_back(b.shape()[axis]);
  }
  b.dx[0] = e.Reshape(e.Sum(e.Reshape(b.dy(), split), axes), b.shape());
}

void Transpose(Emitter& e, Backward& b) {
  b.dx[0] = e.Transpose(b.dy(), InversePermutation(*ParsePermutation(b.op(), b.rank())));
}

void MoveBlocks(Emitter& e, Backward& b) {
  const BlockMove move = *ParseBlockMove(b.op(), b.shape());
  b.dx[0] = e.Reshape(e.Transpose(e.Reshape(b.dy(), Permute(move.split, move.order)),
                                  InversePermutation(move.order)),
                      b.shape());
}

void Concat(Emitter& e, Backward& b) {
  const int axis = b.Axis(0);
  int64_t start = 0;
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    if (b.Wants(i)) b.dx[i] = e.Slice(b.dy(), axis, start, b.shape(i)[axis]);
    start += b.shape(i)[axis];
  }
}

void Split(Emitter& e, Backward& b) {
  const std::vector<Tensor> types = *InferOutputs(b.op(), b.inputs, b.dys.size());
  std::vector<Value> parts = b.dys;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].empty()) parts[i] = e.Expand(e.Scalar(0), types[i].shape());
  }
  b.dx[0] = e.Emit({"Concat", {{"axis", int64_t{b.Axis(0)}}}}, parts);
}

Value PadAlong(Emitter& e, const Value& value, int axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return value;
  if (before <= 0 && after <= 0 && e.status().ok())
    return e.Slice(value, axis, -before, e.ShapeOf(value)[axis] + before + after);
  return e.Emit("Pad", {value, e.Ints({before, after}), "", e.Ints({axis})});
}

void Slice(Emitter& e, Backward& b) {
  const std::vector<SliceRange> ranges = *ParseSlice(b.inputs);
  Value gradient = b.dy();
  for (int axis = 0; axis < b.rank(); ++axis) {
    const auto [start, step, count] = ranges[axis];
    const int64_t extent = b.shape()[axis];
    Shape indices;
    for (int64_t i = 0; step != 1 && i < count; ++i) indices.push_back(start + i * step);
    gradient = step == 1 ? PadAlong(e, gradient, axis, start, extent - start - count)
                         : e.ScatterAlong(gradient, axis, e.Ints(indices), extent);
  }
  b.dx[0] = gradient;
}

void Pad(Emitter& e, Backward& b) {
  const Padding padding = *ParsePadding(b.inputs);
  Value gradient = b.dy();
  for (int axis = 0; axis < b.rank(); ++axis) {
    const Shape pads = {padding.begin[axis], padding.end[axis]};
    if (b.op().String("mode", "constant") == "constant" || pads == Shape{0, 0}) {
      gradient = PadAlong(e, gradient, axis, -pads[0], -pads[1]);
      continue;
    }
    // Padding the indices themselves tells where each element came from.
    Shape indices(b.shape()[axis]);
    std::iota(indices.begin(), indices.end(), 0);
    const absl::StatusOr<Tensor> sources = Apply(b.op(), {MakeVector(indices), MakeVector(pads)});
    if (!sources.ok()) return e.Fail(sources.status());
    gradient = e.ScatterAlong(gradient, axis, e.Constant(*sources), b.shape()[axis]);
  }
  b.dx[0] = gradient;
}

void Gather(Emitter& e, Backward& b) {
  const int axis = b.Axis(0);
  Shape slices = b.shape();
  slices[axis] = b.inputs[1].size();
  b.dx[0] = e.ScatterAlong(e.Reshape(b.dy(), slices), axis, b.x(1), b.shape()[axis]);
}

// GatherElements and GatherND.
void GatherPoints(Emitter& e, Backward& b) {
  if (b.op().Int("batch_dims") != 0) return;
  Operator scatter(b.node.Is("GatherND") ? "ScatterND" : "ScatterElements",
                   {{"reduction", std::string("add")}});
  if (b.op().Has("axis")) scatter.Set("axis", b.op().Int("axis"));
  b.dx[0] = e.Emit(scatter, {e.Expand(e.Scalar(0), b.shape()), b.x(1), b.dy()});
}

}  // namespace

GradientRules MovementGradients() {
  static constexpr GradientRule kTable[] = {
      {"Cast", Reshape},
      {"Concat", Concat},
      {"DepthToSpace", MoveBlocks},
      {"Expand", Expand},
      {"Flatten", Reshape},
      {"Gather", Gather},
      {"GatherElements", GatherPoints},
      {"GatherND", GatherPoints},
      {"Identity", Reshape},
      {"Pad", Pad},
      {"Reshape", Reshape},
      {"Slice", Slice},
      {"SpaceToDepth", MoveBlocks},
      {"Split", Split, /*takes_all_outputs=*/true},
      {"Squeeze", Reshape},
      {"Tile", Tile},
      {"Transpose", Transpose},
      {"Unsqueeze", Reshape},
  };
  return kTable;
}

}  // namespace octet::internal
