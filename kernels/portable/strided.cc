#include "kernels/portable/strided.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "graph/base/vectorized.h"
#include "kernels/parallel.h"
#include "kernels/portable/element_types.h"

namespace octet::internal {
namespace {

constexpr double kNanosecondsPerByte = 0.05;

struct MergedAxis {
  int64_t extent;
  std::array<int64_t, StridedRun::kMaxOperands> stride;
};

// Innermost first; never empty.
std::vector<MergedAxis> MergeAxes(const Shape& shape, std::initializer_list<Shape> strides) {
  std::vector<MergedAxis> axes;
  axes.reserve(shape.size() + 1);
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    MergedAxis axis{shape[i], {}};
    bool continues = !axes.empty();
    for (size_t k = 0; k < strides.size(); ++k) {
      axis.stride[k] = strides.begin()[k][i];
      continues = continues && axis.stride[k] == axes.back().stride[k] * axes.back().extent;
    }
    if (continues) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, {}});
  return axes;
}

void Move(StridedRun& run, const MergedAxis& axis, int64_t distance) {
  for (int k = 0; k < StridedRun::kMaxOperands; ++k) run.offset[k] += distance * axis.stride[k];
}

void WalkRuns(const std::vector<MergedAxis>& axes, int64_t begin, int64_t end,
              absl::FunctionRef<void(const StridedRun&)> body) {
  // Axes of extent 1 are gone, and the product of the others fits in 63 bits.
  std::array<int64_t, 64> index;
  StridedRun run{0, {}, axes[0].stride};
  int64_t rest = begin;
  for (size_t i = 0; i < axes.size(); ++i) {
    index[i] = rest % axes[i].extent;
    rest /= axes[i].extent;
    Move(run, axes[i], index[i]);
  }
  for (int64_t done = begin; done < end; done += run.count) {
    run.count = std::min({axes[0].extent - index[0], end - done, StridedRun::kMaxCount});
    body(run);
    index[0] += run.count;
    Move(run, axes[0], run.count);
    for (size_t i = 0; i + 1 < axes.size() && index[i] == axes[i].extent; ++i) {
      Move(run, axes[i], -index[i]);
      index[i] = 0;
      Move(run, axes[i + 1], 1);
      ++index[i + 1];
    }
  }
}

template <typename T>
void CopyRun(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else if (from_step == 0 && to_step == 1) {
    Vectorized([=, value = *from] {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) to[i] = value;
    });
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

}  // namespace

void ForEachRun(const Shape& shape, std::initializer_list<Shape> strides, double nanoseconds_each,
                absl::FunctionRef<void(const StridedRun&)> body) {
  const int64_t count = Product(shape);
  if (count == 0) return;
  const std::vector<MergedAxis> axes = MergeAxes(shape, strides);
  ParallelFor(count, nanoseconds_each,
              [&](int64_t begin, int64_t end, int) { WalkRuns(axes, begin, end, body); });
}

void ForEachBundle(const AxisSplit& split, double nanoseconds_each,
                   absl::FunctionRef<void(int64_t, int64_t, int64_t)> body) {
  ParallelFor(split.lines(), nanoseconds_each * static_cast<double>(split.extent),
              [&](int64_t line, int64_t end, int) {
                for (; split.inner == 1 && line < end; ++line) body(line, line * split.extent, 1);
                while (line < end) {
                  const int64_t count = std::min(
                      {split.inner - line % split.inner, end - line, StridedRun::kMaxCount});
                  body(line, split.LineStart(line), count);
                  line += count;
                }
              });
}

Shape StridesAs(const Tensor& tensor, const Shape& target) {
  return BroadcastStrides(tensor.shape(), DenseStrides(tensor.shape()), target);
}

void CopyPlaced(const Shape& shape, const Tensor& from, const Placement& source, Tensor& to,
                const Placement& target) {
  VisitBits(to.dtype(), [&]<typename T>(T) {
    ForEachRun(shape, {source.strides, target.strides}, kNanosecondsPerByte * sizeof(T),
               [&](const StridedRun& run) {
                 CopyRun(from.data<T>() + source.offset + run.offset[0], run.step[0],
                         to.data<T>() + target.offset + run.offset[1], run.step[1], run.count);
               });
  });
}

void CopyToDense(const Shape& shape, const Tensor& from, const Placement& source, Tensor& to) {
  CopyPlaced(shape, from, source, to, {DenseStrides(shape)});
}

void CopyAllBytes(const Tensor& from, Tensor& to) {
  if (from.data() == to.data()) return;
  ParallelFor(static_cast<int64_t>(to.bytes()), kNanosecondsPerByte,
              [&](int64_t begin, int64_t end, int) {
                std::memcpy(to.data<char>() + begin, from.data<char>() + begin, end - begin);
              });
}

void FillWith(const Tensor& value, Tensor& to, int64_t index) {
  CopyToDense({to.size()}, value.size() > 0 ? value : Tensor(to.dtype(), {}), {{0}, index}, to);
}

}  // namespace octet::internal
