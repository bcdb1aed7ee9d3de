#include "graph/ops/resize.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "graph/base/rounding.h"
#include "graph/base/vectorized.h"
#include "kernels/parallel.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

template <typename Real>
bool IsIdentity(const ResizeTapsOf<Real>& taps, int64_t extent) {
  if (taps.width != 1 || std::ssize(taps.index) != extent) return false;
  for (int64_t i = 0; i < extent; ++i) {
    if (taps.index[i] != i) return false;
  }
  return true;
}

// One outer slice of an axis that has single taps.
template <typename T>
void PickLines(const T* x, const Shape& indices, int64_t inner, T* y) {
  for (int64_t index : indices) {
    CopySlice(x + index * inner, y, inner);
    y += inner;
  }
}

template <typename Real>
void BlendLines(const Real* x, const ResizeTapsOf<Real>& taps, int64_t inner, Real* y) {
  Vectorized([=, index = taps.index.data(), weight = taps.weight.data(),
              count = std::ssize(taps.index), width = taps.width]() mutable {
    for (int64_t first = 0; first < count; first += width, y += inner) {
      if (inner == 1) {
        Real sum = 0;
        for (int64_t t = first; t < first + width; ++t) sum += weight[t] * x[index[t]];
        *y = sum;
        continue;
      }
      std::fill_n(y, inner, 0);
      for (int64_t t = first; t < first + width; ++t) {
        const Real* source = x + index[t] * inner;
        const Real factor = weight[t];
#pragma omp simd
        for (int64_t j = 0; j < inner; ++j) y[j] += factor * source[j];
      }
    }
  });
}

// Single taps copy elements of any type; wider ones need Real. The result goes into `target` if it
// has that type and shape.
template <typename Real>
Tensor ResizeAxis(const Tensor& x, int axis, const ResizeTapsOf<Real>& taps, const Tensor& target) {
  const AxisSplit split(x.shape(), axis);
  Shape shape = x.shape();
  shape[axis] = std::ssize(taps.index) / taps.width;
  Tensor y = target.shape() == shape && target.dtype() == x.dtype() && target.data() != x.data()
                 ? target
                 : Tensor::Uninitialized(x.dtype(), shape);
  const int64_t from = split.extent * split.inner;
  const int64_t to = shape[axis] * split.inner;
  ParallelFor(split.outer, 0.3 * to * taps.width, [&](int64_t begin, int64_t end, int) {
    for (int64_t outer = begin; outer < end; ++outer) {
      if (taps.width > 1) {
        BlendLines(x.data<Real>() + outer * from, taps, split.inner, y.data<Real>() + outer * to);
        continue;
      }
      VisitBits(x.dtype(), [&]<typename T>(T) {
        PickLines(x.data<T>() + outer * from, taps.index, split.inner, y.data<T>() + outer * to);
      });
    }
  });
  return y;
}

void RoundToIntegers(DType dtype, Tensor& values) {
  const int32_t low = dtype == DType::kInt8 ? -128 : 0;
  for (float& value : values.values<float>()) {
    value = IsByte(dtype) ? static_cast<float>(RoundAndSaturate(value, 0, low, low + 255))
                          : RoundHalfEven(value);
  }
}

void FillOutside(const std::vector<int64_t>& coordinates, int axis, const Tensor& value,
                 Tensor& y) {
  const int64_t inner = Product(y.shape(), axis + 1);
  for (int64_t coordinate : coordinates) {
    for (int64_t outer = 0; outer < Product(y.shape(), 0, axis); ++outer) {
      const int64_t first = (outer * y.shape()[axis] + coordinate) * inner;
      for (int64_t i = first; i < first + inner; ++i)
        std::memcpy(y.data<char>() + i * value.bytes(), value.data(), value.bytes());
    }
  }
}

template <typename Real>
absl::Status ResizeIn(const Operator& op, Inputs inputs, Tensor& y) {
  OCTET_ASSIGN_OR_RETURN(const auto taps, ParseResizeTaps<Real>(op, inputs));
  const bool blends = std::ranges::any_of(taps, [](const auto& axis) { return axis.width > 1; });
  Tensor values = blends ? Cast(inputs[0], DTypeOf<Real>()) : inputs[0];
  // Shrinking first keeps every intermediate within the size of the input or the output. The last
  // axis, which does not vectorize, has its turn when the tensor is smallest.
  for (bool shrinking : {true, false}) {
    for (int turn = 0; turn < y.rank(); ++turn) {
      const int axis = shrinking ? turn : y.rank() - 1 - turn;
      const int64_t extent = inputs[0].shape()[axis];
      if ((y.shape()[axis] < extent) == shrinking && !IsIdentity(taps[axis], extent))
        values = ResizeAxis(values, axis, taps[axis], y);
    }
  }
  if (blends && !IsFloat(y.dtype())) RoundToIntegers(y.dtype(), values);
  if (values.data() != y.data()) CastInto(values, y);
  const Tensor filler = Cast(MakeScalar(op.Float("extrapolation_value")), y.dtype());
  for (int axis = 0; axis < y.rank(); ++axis) FillOutside(taps[axis].outside, axis, filler, y);
  return absl::OkStatus();
}

absl::Status Resize(const Operator& op, Inputs inputs, Outputs outputs) {
  // Nearest picks the same elements whatever their type.
  const bool doubles =
      inputs[0].dtype() == DType::kFloat64 && op.String("mode", "nearest") != "nearest";
  return (doubles ? ResizeIn<double> : ResizeIn<float>)(op, inputs, outputs[0]);
}

}  // namespace

PortableEntries ResizeKernels() {
  static constexpr PortableEntry kTable[] = {{"Resize", Resize}};
  return kTable;
}

}  // namespace octet::internal
