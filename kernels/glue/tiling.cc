#include "kernels/glue/tiling.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Every axis but the two of a tile has at least two elements.
constexpr int kMaxAxes = 64;

// A multiple of every vector length, and the height of a tile that is transposed.
constexpr int64_t kGranule = 32;

int64_t Fit(int64_t extent, int64_t room) {
  if (extent <= room) return extent;
  return room < kGranule ? room : room / kGranule * kGranule;
}

}  // namespace

std::vector<Tiling::Axis> Tiling::MergedAxes(const Shape& shape,
                                             const std::vector<Shape>& strides) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    Axis& axis = axes.emplace_back(Axis{shape[i]});
    for (size_t operand = 0; operand < strides.size(); ++operand)
      axis.strides[operand] = strides[operand].empty() ? 0 : strides[operand][i];
  }
  std::ranges::sort(axes, std::greater(), [](const Axis& a) { return std::abs(a.strides[0]); });

  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (!merged.empty() && std::ranges::equal(merged.back().strides, axis.strides, continues)) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  while (merged.size() < 2) merged.insert(merged.begin(), Axis{});
  return merged;
}

int Tiling::FastestAxis(int operand) const {
  const auto pace = [&](int axis) {
    const int64_t stride = std::abs(axes_[axis].strides[operand]);
    return stride == 0 ? INT64_MAX : stride;
  };
  int fastest = static_cast<int>(axes_.size()) - 1;
  for (int axis = fastest - 1; axis >= 0; --axis) {
    if (pace(axis) < pace(fastest)) fastest = axis;
  }
  return fastest;
}

Tiling::Tiling(const Shape& shape, const std::vector<Shape>& strides, const Options& options)
    : axes_(MergedAxes(shape, strides)) {
  const int last = static_cast<int>(axes_.size()) - 1;
  column_axis_ = FastestAxis(options.leader);
  row_axis_ = column_axis_ == last ? last - 1 : last;
  bool transposes = false;
  for (int operand = 0; operand < options.tensors && !transposes; ++operand) {
    const int fastest = FastestAxis(operand);
    transposes = fastest != column_axis_ && axes_[column_axis_].strides[operand] != 0;
    if (transposes) row_axis_ = fastest;
  }
  if (axes_[column_axis_].extent < std::min(options.minimum_width, axes_[row_axis_].extent)) {
    std::swap(row_axis_, column_axis_);
    transposes = true;
  }

  Axis& rows = axes_[row_axis_];
  Axis& columns = axes_[column_axis_];
  whole_ = {rows.extent, columns.extent};
  row_strides_ = rows.strides;
  column_strides_ = columns.strides;
  const int64_t least_rows = transposes ? std::min(whole_.rows, kGranule) : 1;
  tile_.width = Fit(whole_.width, options.tile_elements / least_rows);
  tile_.rows = Fit(whole_.rows, options.tile_elements / tile_.width);
  rows.extent = CeilDiv(whole_.rows, tile_.rows);
  columns.extent = CeilDiv(whole_.width, tile_.width);
  for (int64_t& stride : rows.strides) stride *= tile_.rows;
  for (int64_t& stride : columns.strides) stride *= tile_.width;
}

void Tiling::Walk(int64_t begin, int64_t end,
                  absl::FunctionRef<void(const PerOperand&, Extent)> body) const {
  const int last = static_cast<int>(axes_.size()) - 1;
  int64_t position[kMaxAxes];
  PerOperand offsets = {};
  const auto advance = [&](int axis, int64_t steps) {
    position[axis] += steps;
    for (int i = 0; i < kMaxOperands; ++i) offsets[i] += steps * axes_[axis].strides[i];
  };
  int64_t rest = begin;
  for (int axis = last; axis >= 0; --axis) {
    position[axis] = 0;
    advance(axis, rest % axes_[axis].extent);
    rest /= axes_[axis].extent;
  }
  for (int64_t tile = begin; tile < end; ++tile) {
    body(offsets, {std::min(tile_.rows, whole_.rows - position[row_axis_] * tile_.rows),
                   std::min(tile_.width, whole_.width - position[column_axis_] * tile_.width)});
    int axis = last;
    for (; axis > 0 && position[axis] + 1 == axes_[axis].extent; --axis)
      advance(axis, -position[axis]);
    advance(axis, 1);
  }
}

void Tiling::ForEach(double nanoseconds_per_element,
                     absl::FunctionRef<void(const PerOperand&, Extent)> body) const {
  constexpr double kNanosecondsPerTile = 10;
  int64_t tiles = 1;
  for (const Axis& axis : axes_) tiles *= axis.extent;
  const auto elements = static_cast<double>(tile_.rows * tile_.width);
  ParallelFor(tiles, kNanosecondsPerTile + nanoseconds_per_element * elements,
              [&](int64_t begin, int64_t end, int) { Walk(begin, end, body); });
}

}  // namespace octet::internal
