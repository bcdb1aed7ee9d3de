#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"
#include "kernels/parallel.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// Integers that sort as the elements do, so that one sort serves every type. NaN is the largest.
std::vector<int64_t> SortKeys(const Tensor& x) {
  std::vector<int64_t> keys;
  if (!IsFloat(x.dtype())) {
    keys = ToInts(x);
    for (int64_t& key : keys) key ^= x.dtype() == DType::kUint64 ? INT64_MIN : 0;
    return keys;
  }
  const Tensor wide = Cast(x, DType::kFloat64);
  keys.reserve(x.size());
  for (double value : wide.values<double>()) {
    const int64_t magnitude = std::bit_cast<int64_t>(std::abs(value));
    keys.push_back(std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

std::vector<int64_t> NonZeroPositions(const Tensor& x) {
  const Tensor flags = Cast(x, DType::kBool);
  std::vector<int64_t> positions;
  for (int64_t i = 0, count = x.size(); i < count; ++i) {
    if (flags.data<uint8_t>()[i] != 0) positions.push_back(i);
  }
  return positions;
}

// The input and axis of an operator that flattens its input if it is given no axis.
struct AlongAxis {
  Tensor x;
  int64_t axis;

  absl::StatusOr<Tensor> Take(const std::vector<int64_t>& indices) const {
    return Apply({"Gather", {{"axis", axis}}}, {x, MakeVector(indices)});
  }
};

absl::StatusOr<AlongAxis> ParseOptionalAxis(const Operator& op, const Tensor& x) {
  if (!op.Has("axis")) return AlongAxis{x.Reshaped({x.size()}), 0};
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), x.rank()));
  return AlongAxis{x, axis};
}

absl::Status RunCompress(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(CheckTypeIn(inputs[1], kBoolType, "the condition"));
  OCTET_REQUIRE(inputs[1].rank() == 1, "the condition must be a vector, not ", Describe(inputs[1]));
  OCTET_ASSIGN_OR_RETURN(const AlongAxis along, ParseOptionalAxis(op, inputs[0]));
  OCTET_ASSIGN_OR_RETURN(outputs[0], along.Take(NonZeroPositions(inputs[1])));
  return absl::OkStatus();
}

absl::Status RunNonZero(const Operator&, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  const Shape strides = DenseStrides(shape);
  const std::vector<int64_t> positions = NonZeroPositions(inputs[0]);
  OCTET_ASSIGN_OR_RETURN(outputs[0],
                         AllocateTensor(DType::kInt64, {std::ssize(shape), std::ssize(positions)}));
  int64_t* next = outputs[0].data<int64_t>();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t position : positions) *next++ = position / strides[axis] % shape[axis];
  }
  return absl::OkStatus();
}

// The output is always sorted, and of equal elements the first comes first.
absl::Status RunTopK(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), inputs[0].rank()));
  const AxisSplit from(inputs[0].shape(), axis);
  const AxisSplit to(outputs[0].shape(), axis);
  const std::vector<int64_t> keys = SortKeys(inputs[0]);
  const int64_t flip = op.Int("largest", 1) != 0 ? -1 : 0;
  Tensor indices = outputs.size() > 1 ? outputs[1] : Tensor(DType::kInt64, outputs[0].shape());
  std::vector<std::vector<std::pair<int64_t, int64_t>>> scratch(CurrentThreads());
  for (auto& ranked : scratch) ranked.resize(keys.empty() ? 0 : from.extent);
  ParallelFor(from.lines(), 5.0 * from.extent, [&](int64_t begin, int64_t end, int thread) {
    auto& ranked = scratch[thread];
    for (int64_t line = begin; line < end; ++line) {
      const int64_t start = from.LineStart(line);
      for (int64_t i = 0; i < from.extent; ++i)
        ranked[i] = {keys[start + i * from.inner] ^ flip, i};
      std::partial_sort(ranked.begin(), ranked.begin() + to.extent, ranked.end());
      for (int64_t i = 0; i < to.extent; ++i)
        indices.data<int64_t>()[to.LineStart(line) + i * to.inner] = ranked[i].second;
    }
  });
  OCTET_ASSIGN_OR_RETURN(const Tensor values, Apply({"GatherElements", {{"axis", int64_t{axis}}}},
                                                    {inputs[0], indices}));
  CopyAllBytes(values, outputs[0]);
  return absl::OkStatus();
}

// The indices along the axis, in groups of equal slices. Groups rise by value, and indices within.
std::vector<std::vector<int64_t>> GroupEqualSlices(const AlongAxis& along) {
  const AxisSplit split(along.x.shape(), static_cast<int>(along.axis));
  const std::vector<int64_t> keys = SortKeys(along.x);
  std::map<std::vector<int64_t>, std::vector<int64_t>> by_value;
  for (int64_t index = 0; index < split.extent; ++index) {
    std::vector<int64_t> slice(split.lines());
    for (int64_t line = 0; line < split.lines(); ++line)
      slice[line] = keys[split.LineStart(line) + index * split.inner];
    by_value[slice].push_back(index);
  }
  std::vector<std::vector<int64_t>> groups;
  groups.reserve(by_value.size());
  for (auto& [slice, indices] : by_value) groups.push_back(std::move(indices));
  return groups;
}

absl::Status RunUnique(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const AlongAxis along, ParseOptionalAxis(op, inputs[0]));
  const int64_t extent = along.x.shape()[along.axis];
  OCTET_REQUIRE(along.x.size() > 0 || extent == 0, "the slices of ", Describe(along.x),
                " are empty");
  std::vector<std::vector<int64_t>> groups = GroupEqualSlices(along);
  if (op.Int("sorted", 1) == 0) std::sort(groups.begin(), groups.end());
  std::vector<int64_t> firsts, inverse(extent), counts;
  for (const std::vector<int64_t>& group : groups) {
    for (int64_t index : group) inverse[index] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  OCTET_ASSIGN_OR_RETURN(const Tensor values, along.Take(firsts));
  return SetOutputs(outputs, {values, MakeVector(firsts), MakeVector(inverse), MakeVector(counts)});
}

}  // namespace

PortableEntries SearchKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Compress", RunCompress},
      {"NonZero", RunNonZero},
      {"TopK", RunTopK},
      {"Unique", RunUnique},
  };
  return kTable;
}

}  // namespace octet::internal
