#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "graph/base/vectorized.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"
#include "kernels/parallel.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// An integer that sorts as the value does. NaN is the largest.
template <typename T>
int64_t SortKey(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<int64_t>(value) ^ (std::is_unsigned_v<T> ? INT64_MIN : 0);
  } else {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(static_cast<double>(value)));
    return Choose(std::isnan(value), INT64_MAX, Choose(value < 0, -magnitude, magnitude));
  }
}

std::vector<int64_t> SortKeys(const Tensor& input) {
  const Tensor x = ToComputeType(input);
  std::vector<int64_t> keys(x.size());
  VisitComputeType(x.dtype(), [&]<typename T>(T) {
    std::ranges::transform(x.values<T>(), keys.begin(), SortKey<T>);
  });
  return keys;
}

std::vector<int64_t> NonZeroPositions(const Tensor& x) {
  const Tensor flags = Cast(x, DType::kBool);
  std::vector<int64_t> positions(std::ranges::count(flags.values<uint8_t>(), 1) + 1);
  size_t found = 0;
  for (int64_t i = 0, count = x.size(); i < count; ++i) {
    positions[found] = i;
    found += flags.data<uint8_t>()[i];
  }
  positions.resize(found);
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

// Keys, the best being the lowest, each with its place in a line.
using Ranking = std::vector<std::pair<int64_t, int64_t>>;

// Puts the best `k` of a line first in `ranking`, in order. Most elements cost one comparison, with
// the worst of the best so far.
template <bool kLargest, typename T>
void RankLine(const T* x, const AxisSplit& split, int64_t k, Ranking& ranking) {
  constexpr int64_t kMostInserted = 16;  // More than these are sorted out in batches.
  const int64_t extent = split.extent;
  const int64_t stride = split.inner;
  const int64_t capacity = k <= kMostInserted ? k : std::min(2 * k, extent);
  ranking.resize(capacity);
  const auto best = ranking.begin();
  int64_t count = 0;
  const auto consider = [&](int64_t i) {
    const std::pair entry(kLargest ? ~SortKey(x[i * stride]) : SortKey(x[i * stride]), i);
    if (k > kMostInserted) {
      best[count++] = entry;
      if (count < capacity || i + 1 == extent) return false;
      std::nth_element(best, best + k - 1, best + count);
      count = k;
      return true;
    }
    if (count == k && entry.first >= best[k - 1].first) return false;
    count = std::min(count + 1, k);
    int64_t at = count - 1;
    for (; at > 0 && entry.first < best[at - 1].first; --at) best[at] = best[at - 1];
    best[at] = entry;
    return count == k;
  };
  int64_t i = 0;
  for (; i < capacity; ++i) consider(i);
  T bar = x[best[k - 1].second * stride];
  for (; i < extent; ++i) {
    if (kLargest ? x[i * stride] <= bar : x[i * stride] >= bar) continue;
    if (consider(i)) bar = x[best[k - 1].second * stride];
  }
  if (k <= kMostInserted) return;
  std::nth_element(best, best + k, best + count);
  std::sort(best, best + k);
}

// The output is always sorted, and of equal elements the first comes first.
absl::Status RunTopK(const Operator& op, Inputs inputs, Outputs outputs) {
  if (outputs[0].size() == 0) return absl::OkStatus();
  const Tensor x = ToComputeType(inputs[0]);
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), x.rank()));
  const AxisSplit from(x.shape(), axis);
  const AxisSplit to(outputs[0].shape(), axis);
  const bool largest = op.Int("largest", 1) != 0;
  int64_t* places = outputs.size() > 1 ? outputs[1].data<int64_t>() : nullptr;
  std::vector<Ranking> rankings(CurrentThreads(), Ranking(std::min(2 * to.extent, from.extent)));
  ComputeAs(x.dtype(), outputs[0], [&](Tensor& y) {
    VisitComputeType(x.dtype(), [&]<typename T>(T) {
      ParallelFor(from.lines(), 1.0 * from.extent, [&](int64_t begin, int64_t end, int thread) {
        Ranking& ranking = rankings[thread];
        for (int64_t line = begin; line < end; ++line) {
          const T* values = x.data<T>() + from.LineStart(line);
          (largest ? RankLine<true, T> : RankLine<false, T>)(values, from, to.extent, ranking);
          for (int64_t i = 0, at = to.LineStart(line); i < to.extent; ++i, at += to.inner) {
            y.data<T>()[at] = values[ranking[i].second * from.inner];
            if (places != nullptr) places[at] = ranking[i].second;
          }
        }
      });
    });
  });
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
