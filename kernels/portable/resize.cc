#include "graph/ops/resize.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "graph/base/rounding.h"
#include "kernels/parallel.h"
#include "kernels/portable/families.h"

namespace octet::internal {
namespace {

bool IsIdentity(const ResizeTaps& taps, int64_t extent) {
  if (taps.width != 1 || std::ssize(taps.index) != extent) return false;
  for (int64_t i = 0; i < extent; ++i) {
    if (taps.index[i] != i) return false;
  }
  return true;
}

// Single taps copy elements of any type; wider ones need float32.
Tensor ResizeAxis(const Tensor& x, int axis, const ResizeTaps& taps) {
  Shape shape = x.shape();
  const int64_t extent = shape[axis];
  const int64_t length = shape[axis] = std::ssize(taps.index) / taps.width;
  const int64_t inner = Product(shape, axis + 1);
  const int64_t bytes = inner * static_cast<int64_t>(SizeOf(x.dtype()));
  Tensor y(x.dtype(), shape);
  const auto cost = static_cast<double>(length * inner * taps.width);
  ParallelFor(Product(shape, 0, axis), cost, [&](int64_t begin, int64_t end, int) {
    for (int64_t outer = begin; outer < end; ++outer) {
      for (int64_t i = 0; i < length; ++i) {
        if (taps.width == 1) {
          std::memcpy(y.data<char>() + (outer * length + i) * bytes,
                      x.data<char>() + (outer * extent + taps.index[i]) * bytes, bytes);
          continue;
        }
        float* target = y.data<float>() + (outer * length + i) * inner;
        for (int64_t t = i * taps.width; t < (i + 1) * taps.width; ++t) {
          const float* source = x.data<float>() + (outer * extent + taps.index[t]) * inner;
          for (int64_t j = 0; j < inner; ++j) target[j] += taps.weight[t] * source[j];
        }
      }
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

absl::Status Resize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<ResizeTaps> taps, ParseResizeTaps(op, inputs));
  Tensor& y = outputs[0];
  const bool blends = std::ranges::any_of(taps, [](const ResizeTaps& t) { return t.width > 1; });
  Tensor values = blends ? Cast(inputs[0], DType::kFloat32) : inputs[0];
  // Shrinking first keeps every intermediate within the size of the input or the output.
  for (bool shrinking : {true, false}) {
    for (int axis = y.rank() - 1; axis >= 0; --axis) {
      const int64_t extent = inputs[0].shape()[axis];
      if ((y.shape()[axis] < extent) == shrinking && !IsIdentity(taps[axis], extent))
        values = ResizeAxis(values, axis, taps[axis]);
    }
  }
  if (blends && !IsFloat(y.dtype())) RoundToIntegers(y.dtype(), values);
  CastInto(values, y);
  const Tensor filler = Cast(MakeScalar(op.Float("extrapolation_value")), y.dtype());
  for (int axis = 0; axis < y.rank(); ++axis) FillOutside(taps[axis].outside, axis, filler, y);
  return absl::OkStatus();
}

}  // namespace

PortableEntries ResizeKernels() {
  static constexpr PortableEntry kTable[] = {{"Resize", Resize}};
  return kTable;
}

}  // namespace octet::internal
