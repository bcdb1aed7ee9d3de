#include "graph/ops/pool.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/parallel.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"
#include "kernels/portable/patch.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// Planes that share the work of placing a window.
constexpr int64_t kPlanesPerTask = 16;

// Calls `reduce` for each output element, with the offset of its input plane.
void ForEachPatch(const Window& window, const Shape& input,
                  absl::FunctionRef<void(const Patch&, int64_t plane, int64_t output)> reduce) {
  const int64_t planes = Product(input, 0, 2);
  const int64_t plane_size = Product(window.input);
  const int64_t positions = Product(window.output);
  const double cost = 2.0 * kPlanesPerTask * static_cast<double>(plane_size + positions);
  ParallelFor(CeilDiv(planes, kPlanesPerTask), cost, [&](int64_t begin, int64_t end, int) {
    Patch patch;
    Shape position(window.rank());
    for (int64_t task = begin; task < end; ++task) {
      const int64_t last = std::min(planes, (task + 1) * kPlanesPerTask);
      for (int64_t i = 0; i < positions; ++i, Advance(position, window.output)) {
        PlacePatch(window, position, patch);
        for (int64_t p = task * kPlanesPerTask; p < last; ++p)
          reduce(patch, p * plane_size, p * positions + i);
      }
    }
  });
}

// A window that lies wholly in the padding gives `lowest` and the index -1.
template <typename T>
void FindMaxima(const Window& window, const Tensor& input, T lowest, Outputs outputs) {
  const Tensor x = Cast(input, DTypeOf<T>());
  const bool direct = x.dtype() == input.dtype();
  Tensor y = direct ? outputs[0] : Tensor::Uninitialized(x.dtype(), outputs[0].shape());
  int64_t* indices = outputs.size() > 1 ? outputs[1].data<int64_t>() : nullptr;
  ForEachPatch(window, x.shape(), [&](const Patch& patch, int64_t plane, int64_t output) {
    const T* values = x.data<T>();
    int64_t best = patch.offsets.empty() ? -1 : plane + patch.offsets[0];
    for (int64_t offset : patch.offsets) {
      if (values[plane + offset] > values[best]) best = plane + offset;
    }
    y.data<T>()[output] = best < 0 ? lowest : values[best];
    if (indices != nullptr) indices[output] = best;
  });
  if (!direct) CastInto(y, outputs[0]);
}

// The maxima along one spatial axis. Axis after axis, that is faster than window after window.
Tensor MaximaAlong(const Window& window, int axis, const Tensor& input) {
  const AxisSplit split(input.shape(), axis + 2);
  Shape shape = input.shape();
  const int64_t length = shape[axis + 2] = window.output[axis];
  const int64_t dilation = window.dilations[axis];
  std::vector<std::pair<int64_t, int64_t>> spans;  // The first element of each window, and its end.
  for (int64_t i = 0; i < length; ++i) {
    const int64_t start = i * window.strides[axis] - window.pads_begin[axis];
    spans.emplace_back(start + CeilDiv(std::max<int64_t>(-start, 0), dilation) * dilation,
                       std::min(start + window.kernel[axis] * dilation, split.extent));
  }
  Tensor output = Tensor::Uninitialized(DType::kFloat32, shape);
  ParallelFor(split.outer, 0.2 * split.extent * split.inner, [&](int64_t begin, int64_t end, int) {
    const int64_t inner = split.inner;
    Vectorized([=, &spans, x = input.data<float>() + begin * split.extent * inner,
                y = output.data<float>() + begin * length * inner]() mutable {
      for (int64_t outer = begin; outer < end; ++outer, x += split.extent * inner) {
        for (const auto& [first, last] : spans) {
          float* const target = std::exchange(y, y + inner);
          if (first >= last) {
            std::fill_n(target, inner, std::numeric_limits<float>::lowest());
          } else if (inner == 1) {
            float largest = x[first];
            for (int64_t at = first + dilation; at < last; at += dilation)
              largest = std::isnan(x[at]) ? x[at] : std::max(largest, x[at]);
            *target = largest;
          } else {
            const float* so_far = x + first * inner;
            for (int64_t at = first + dilation < last ? first + dilation : first; at < last;
                 at += dilation, so_far = target) {
              const float* values = x + at * inner;
#pragma omp simd
              for (int64_t i = 0; i < inner; ++i) target[i] = LargerValue{}(so_far[i], values[i]);
            }
          }
        }
      }
    });
  });
  return output;
}

void MakeIndicesColumnMajor(const Shape& extents, Tensor& indices) {
  Shape strides(extents.size());
  for (size_t i = 0; i < extents.size(); ++i) strides[i] = Product(extents, 0, i);
  const int64_t plane = Product(extents);
  for (int64_t& index : indices.values<int64_t>()) {
    if (index >= 0) index = index / plane * plane + StridedOffset(index % plane, extents, strides);
  }
}

absl::Status MaxPool(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const Window window, ParsePoolWindow(op, x.shape()));
  if (x.dtype() == DType::kFloat32 && outputs.size() == 1 &&
      std::ranges::equal(window.output, window.input, std::less_equal{})) {
    Tensor maxima = x;
    for (int axis = 0; axis < window.rank(); ++axis) maxima = MaximaAlong(window, axis, maxima);
    CopyAllBytes(maxima, outputs[0]);
  } else if (IsByte(x.dtype())) {
    FindMaxima<float>(window, x, x.dtype() == DType::kInt8 ? -128 : 0, outputs);
  } else if (x.dtype() == DType::kFloat32) {
    FindMaxima(window, x, std::numeric_limits<float>::lowest(), outputs);
  } else if (IsFloat(x.dtype())) {
    FindMaxima(window, x, std::numeric_limits<double>::lowest(), outputs);
  } else {
    FindMaxima(window, x, std::numeric_limits<int64_t>::lowest(), outputs);
  }
  if (outputs.size() > 1 && op.Int("storage_order") != 0)
    MakeIndicesColumnMajor(window.input, outputs[1]);
  return absl::OkStatus();
}

template <typename Real>
absl::Status AveragePool(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParsePoolWindow(op, inputs[0].shape()));
  const bool count_padding = op.Int("count_include_pad") != 0;
  const auto* x = inputs[0].data<Real>();
  ForEachPatch(window, inputs[0].shape(), [&](const Patch& patch, int64_t plane, int64_t output) {
    double sum = 0;
    for (int64_t offset : patch.offsets) sum += x[plane + offset];
    const double count =
        count_padding ? patch.padded_taps : static_cast<double>(patch.offsets.size());
    outputs[0].data<Real>()[output] = static_cast<Real>(sum / std::max(count, 1.0));
  });
  return absl::OkStatus();
}

template <typename Real>
absl::Status LpPool(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParsePoolWindow(op, inputs[0].shape()));
  const auto p = static_cast<double>(op.Int("p", 2));
  const auto* x = inputs[0].data<Real>();
  ForEachPatch(window, inputs[0].shape(), [&](const Patch& patch, int64_t plane, int64_t output) {
    double sum = 0;
    for (int64_t offset : patch.offsets) sum += std::pow(std::abs(x[plane + offset]), p);
    outputs[0].data<Real>()[output] = static_cast<Real>(std::pow(sum, 1 / p));
  });
  return absl::OkStatus();
}

template <typename Real>
absl::Status MaxUnpool(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  const std::span<Real> y = outputs[0].values<Real>();
  std::ranges::fill(y, Real{0});
  const auto* x = inputs[0].data<Real>();
  for (int64_t index : inputs[1].values<int64_t>()) {
    OCTET_REQUIRE(index >= 0 && index < std::ssize(y), "index ", index, " is outside the output ",
                  ToString(outputs[0].shape()));
    y[index] = *x++;
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries PoolKernels() {
  static constexpr PortableEntry kTable[] = {
      {"AveragePool", InReal<AveragePool<float>, AveragePool<double>>},
      {"GlobalAveragePool", InReal<AveragePool<float>, AveragePool<double>>},
      {"GlobalLpPool", InReal<LpPool<float>, LpPool<double>>},
      {"GlobalMaxPool", MaxPool},
      {"LpPool", InReal<LpPool<float>, LpPool<double>>},
      {"MaxPool", MaxPool},
      {"MaxUnpool", InReal<MaxUnpool<float>, MaxUnpool<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
