// Normalizations, and Softmax with its relatives.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ops/operands.h"
#include "kernels/parallel.h"
#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"
#include "kernels/portable/rows.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;
constexpr float kDefaultMomentum = 0.9F;

template <typename Real>
struct Moments {
  Real mean = 0;
  Real variance = 0;

  Real InverseDeviation(Real epsilon) const { return 1 / std::sqrt(variance + epsilon); }
};

// Of `runs` runs of `length` values that start `stride` apart. Unless `centered`, the mean is 0.
template <typename Real>
Moments<Real> MomentsOf(const Real* x, int64_t length, bool centered = true, int64_t runs = 1,
                        int64_t stride = 0) {
  const auto count = static_cast<double>(runs * length);
  double sum = 0;
  for (int64_t run = 0; centered && run < runs; ++run)
    sum += SumTerms(length, [values = x + run * stride](int64_t i) { return values[i]; });
  const double mean = sum / count;
  double squares = 0;
  for (int64_t run = 0; run < runs; ++run) {
    squares += SumTerms(length, [mean, values = x + run * stride](int64_t i) {
      return (values[i] - mean) * (values[i] - mean);
    });
  }
  return {static_cast<Real>(mean), static_cast<Real>(squares / count)};
}

template <typename Real>
void Standardize(const Real* x, int64_t length, Real mean, Real gain, Real bias, Real* y) {
  MapArray(x, y, length, [=](Real value) { return (value - mean) * gain + bias; });
}

void ForEachRow(int64_t rows, int64_t length, absl::FunctionRef<void(int64_t)> body) {
  ParallelFor(rows, static_cast<double>(length), [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

template <typename Real>
absl::Status BatchNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const auto* x = inputs[0].data<Real>();
  const int64_t batch = inputs[0].shape()[0];
  const int64_t channels = inputs[1].size();
  const int64_t plane = Product(inputs[0].shape(), 2);
  const bool training = op.Int("training_mode") != 0;
  const Real epsilon = op.Float("epsilon", kDefaultEpsilon);
  const Real momentum = op.Float("momentum", kDefaultMomentum);
  ForEachRow(channels, batch * plane, [&](int64_t c) {
    const Moments<Real> given{inputs[3].data<Real>()[c], inputs[4].data<Real>()[c]};
    const Moments<Real> used =
        training ? MomentsOf(x + c * plane, plane, true, batch, channels * plane) : given;
    const Real gain = inputs[1].data<Real>()[c] * used.InverseDeviation(epsilon);
    for (int64_t n = 0; n < batch; ++n) {
      const int64_t first = (n * channels + c) * plane;
      Standardize(x + first, plane, used.mean, gain, inputs[2].data<Real>()[c],
                  outputs[0].data<Real>() + first);
    }
    if (outputs.size() > 1) outputs[1].data<Real>()[c] = std::lerp(used.mean, given.mean, momentum);
    if (outputs.size() > 2)
      outputs[2].data<Real>()[c] = std::lerp(used.variance, given.variance, momentum);
  });
  return absl::OkStatus();
}

// InstanceNormalization has a group for each channel.
template <typename Real>
absl::Status GroupNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  const int64_t groups = op.Int("num_groups", shape[1]);
  const int64_t members = shape[1] / groups;
  const int64_t plane = Product(shape, 2);
  const int64_t channels_per_parameter = shape[1] / inputs[1].size();
  const Real epsilon = op.Float("epsilon", kDefaultEpsilon);
  const auto* x = inputs[0].data<Real>();
  ForEachRow(shape[0] * groups, members * plane, [&](int64_t row) {
    const Moments<Real> moments = MomentsOf(x + row * members * plane, members * plane);
    for (int64_t c = row * members; c < (row + 1) * members; ++c) {
      const int64_t parameter = c % shape[1] / channels_per_parameter;
      Standardize(x + c * plane, plane, moments.mean,
                  inputs[1].data<Real>()[parameter] * moments.InverseDeviation(epsilon),
                  inputs[2].data<Real>()[parameter], outputs[0].data<Real>() + c * plane);
    }
  });
  return absl::OkStatus();
}

// A scale or bias as one row that all share, or else as a value for every element of `shape`.
Tensor ExpandParameter(const Tensor& parameter, DType dtype, Shape shape, int axis) {
  const int leading = std::max(parameter.rank() - (static_cast<int>(shape.size()) - axis), 0);
  if (Product(parameter.shape(), 0, leading) == 1) std::fill_n(shape.begin(), axis, 1);
  return BroadcastCopy(parameter.defined() ? parameter : Cast(MakeScalar(0), dtype), shape);
}

template <typename Real>
absl::Status LayerNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), inputs[0].rank()));
  const int64_t length = Product(shape, axis);
  const Tensor scales = ExpandParameter(inputs[1], inputs[0].dtype(), shape, axis);
  const Tensor biases = ExpandParameter(inputs[2], inputs[0].dtype(), shape, axis);
  const bool centered = op.type == "LayerNormalization";
  const Real epsilon = op.Float("epsilon", kDefaultEpsilon);
  ForEachRow(Product(shape, 0, axis), length, [&](int64_t row) {
    const Real* x = inputs[0].data<Real>() + row * length;
    const Real* scale = scales.data<Real>() + (scales.size() == length ? 0 : row * length);
    const Real* bias = biases.data<Real>() + (biases.size() == length ? 0 : row * length);
    Real* y = outputs[0].data<Real>() + row * length;
    const Moments<Real> moments = MomentsOf(x, length, centered);
    const Real inverse = moments.InverseDeviation(epsilon);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i)
      y[i] = (x[i] - moments.mean) * inverse * scale[i] + bias[i];
    if (outputs.size() > 1) outputs[1].data<Real>()[row] = moments.mean;
    if (outputs.size() > 2) outputs[2].data<Real>()[row] = inverse;
  });
  return absl::OkStatus();
}

// Computes each set of elements that differ only along `axes`. Its source may be the set itself.
template <typename Real>
absl::Status TransformAlong(const Tensor& x, const Shape& axes, Tensor& y,
                            absl::FunctionRef<void(const Real*, std::span<Real>)> compute) {
  std::vector<bool> listed(x.rank());
  for (int64_t given : axes) {
    OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, x.rank()));
    listed[axis] = true;
  }
  Shape order;
  int64_t length = 1;
  for (bool inner : {false, true}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (listed[axis] != inner) continue;
      order.push_back(axis);
      if (inner) length *= x.shape()[axis];
    }
  }
  const bool in_order = std::ranges::is_sorted(order);

  Tensor rows = in_order ? y : TransposedCopy(x, order);
  const Real* source = (in_order ? x : rows).template data<Real>();
  const std::span<Real> target = rows.values<Real>();
  ForEachRow(x.size() / length, 2 * length, [&](int64_t row) {
    compute(source + row * length, target.subspan(row * length, length));
  });
  if (!in_order) CastInto(TransposedCopy(rows, InversePermutation(order)), y);
  return absl::OkStatus();
}

template <typename Real>
void CopySoftmaxRow(const Real* x, std::span<Real> row) {
  std::memmove(row.data(), x, row.size_bytes());
  SoftmaxRow(row);
}

template <typename Real>
void LogSoftmaxRow(const Real* x, std::span<Real> row) {
  const int64_t count = std::ssize(row);
  const Real largest = ExtremeOf<LargerValue>(x, count);
  double sum = 0;
  if constexpr (std::is_same_v<Real, float>) {
    sum = SumOfExponentials(x, count, largest);
  } else {
    sum = SumTerms(count, [=](int64_t i) { return std::exp(x[i] - largest); });
  }
  const auto log_sum = std::log(static_cast<Real>(sum));
  MapArray(x, row.data(), count, [=](Real value) { return value - largest - log_sum; });
}

template <typename Real>
void HardmaxRow(const Real* x, std::span<Real> row) {
  const int64_t place = PlaceOfExtreme<LargerValue>(x, std::ssize(row));
  std::ranges::fill(row, 0);
  row[place] = 1;
}

template <typename Real, void (*kRow)(const Real*, std::span<Real>)>
absl::Status AlongAxis(const Operator& op, Inputs inputs, Outputs outputs) {
  return TransformAlong<Real>(inputs[0], {op.Int("axis", -1)}, outputs[0], kRow);
}

template <typename Real>
absl::Status LpNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const bool squares = op.Int("p", 2) == 2;
  return TransformAlong<Real>(
      inputs[0], {op.Int("axis", -1)}, outputs[0], [&](const Real* x, std::span<Real> row) {
        const int64_t count = std::ssize(row);
        const double norm =
            squares ? std::sqrt(SumTerms(count, [x](int64_t i) { return double{x[i]} * x[i]; }))
                    : SumTerms(count, [x](int64_t i) { return std::abs(x[i]); });
        MapArray(x, row.data(), count, [divisor = norm == 0 ? 1 : norm](Real value) {
          return static_cast<Real>(value / divisor);
        });
      });
}

template <typename Real>
absl::Status MeanVarianceNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const Real epsilon = op.Float("epsilon", 1e-9F);
  Shape axes = op.Ints("axes", {0, 2, 3});
  if (axes.empty()) axes = AllAxes(inputs[0].rank());
  return TransformAlong<Real>(inputs[0], axes, outputs[0], [&](const Real* x, std::span<Real> row) {
    const Moments<Real> moments = MomentsOf(x, std::ssize(row));
    const Real deviation = std::sqrt(moments.variance) + epsilon;
    MapArray(x, row.data(), std::ssize(row),
             [=](Real value) { return (value - moments.mean) / deviation; });
  });
}

template <typename Real>
absl::Status Lrn(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  const int64_t plane = Product(shape, 2);
  const int64_t size = op.Int("size");
  const Real gain = op.Float("alpha", 1e-4F) / static_cast<Real>(size);
  const Real beta = op.Float("beta", 0.75F);
  const Real bias = op.Float("bias", 1);
  const auto* x = inputs[0].data<Real>();
  ForEachRow(shape[0] * shape[1], 10 * plane, [&](int64_t row) {
    const int64_t channel = row % shape[1];
    const int64_t last = row + std::min(size / 2, shape[1] - 1 - channel);
    Real* y = outputs[0].data<Real>() + row * plane;
    std::fill_n(y, plane, Real{0});
    for (int64_t other = row - std::min((size - 1) / 2, channel); other <= last; ++other) {
      for (int64_t i = 0; i < plane; ++i) y[i] += x[other * plane + i] * x[other * plane + i];
    }
    for (int64_t i = 0; i < plane; ++i)
      y[i] = x[row * plane + i] / std::pow(bias + gain * y[i], beta);
  });
  return absl::OkStatus();
}

}  // namespace

PortableEntries NormalizationKernels() {
  static constexpr PortableEntry kTable[] = {
      {"BatchNormalization", InReal<BatchNormalization<float>, BatchNormalization<double>>},
      {"GroupNormalization", InReal<GroupNormalization<float>, GroupNormalization<double>>},
      {"Hardmax",
       InReal<AlongAxis<float, HardmaxRow<float>>, AlongAxis<double, HardmaxRow<double>>>},
      {"InstanceNormalization", InReal<GroupNormalization<float>, GroupNormalization<double>>},
      {"LRN", InReal<Lrn<float>, Lrn<double>>},
      {"LayerNormalization", InReal<LayerNormalization<float>, LayerNormalization<double>>},
      {"LogSoftmax",
       InReal<AlongAxis<float, LogSoftmaxRow<float>>, AlongAxis<double, LogSoftmaxRow<double>>>},
      {"LpNormalization", InReal<LpNormalization<float>, LpNormalization<double>>},
      {"MeanVarianceNormalization",
       InReal<MeanVarianceNormalization<float>, MeanVarianceNormalization<double>>},
      {"RMSNormalization", InReal<LayerNormalization<float>, LayerNormalization<double>>},
      {"Softmax",
       InReal<AlongAxis<float, CopySoftmaxRow<float>>, AlongAxis<double, CopySoftmaxRow<double>>>},
  };
  return kTable;
}

}  // namespace octet::internal
