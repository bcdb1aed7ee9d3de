// Normalizations, and Softmax with its relatives.
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ops/operands.h"
#include "kernels/parallel.h"
#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

struct Moments {
  float mean = 0;
  float variance = 0;

  float InverseDeviation(float epsilon) const { return 1 / std::sqrt(variance + epsilon); }
};

// Of `runs` runs of `length` values that start `stride` apart. Unless `centered`, the mean is 0.
Moments MomentsOf(const float* x, int64_t length, bool centered = true, int64_t runs = 1,
                  int64_t stride = 0) {
  const auto count = static_cast<double>(runs * length);
  double sum = 0;
  for (int64_t run = 0; centered && run < runs; ++run) {
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < length; ++i) sum += x[run * stride + i];
  }
  const double mean = sum / count;
  double squares = 0;
  for (int64_t run = 0; run < runs; ++run) {
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < length; ++i)
      squares += (x[run * stride + i] - mean) * (x[run * stride + i] - mean);
  }
  return {static_cast<float>(mean), static_cast<float>(squares / count)};
}

void Standardize(const float* x, int64_t length, float mean, float gain, float bias, float* y) {
#pragma omp simd
  for (int64_t i = 0; i < length; ++i) y[i] = (x[i] - mean) * gain + bias;
}

void ForEachRow(int64_t rows, int64_t length, absl::FunctionRef<void(int64_t)> body) {
  ParallelFor(rows, static_cast<double>(length), [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

absl::Status BatchNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const auto* x = inputs[0].data<float>();
  const int64_t batch = inputs[0].shape()[0];
  const int64_t channels = inputs[1].size();
  const int64_t plane = Product(inputs[0].shape(), 2);
  const bool training = op.Int("training_mode") != 0;
  const float epsilon = op.Float("epsilon", kDefaultEpsilon);
  const float momentum = op.Float("momentum", 0.9F);
  ForEachRow(channels, batch * plane, [&](int64_t c) {
    const Moments given{inputs[3].data<float>()[c], inputs[4].data<float>()[c]};
    const Moments used =
        training ? MomentsOf(x + c * plane, plane, true, batch, channels * plane) : given;
    const float gain = inputs[1].data<float>()[c] * used.InverseDeviation(epsilon);
    for (int64_t n = 0; n < batch; ++n) {
      const int64_t first = (n * channels + c) * plane;
      Standardize(x + first, plane, used.mean, gain, inputs[2].data<float>()[c],
                  outputs[0].data<float>() + first);
    }
    if (outputs.size() > 1)
      outputs[1].data<float>()[c] = std::lerp(used.mean, given.mean, momentum);
    if (outputs.size() > 2)
      outputs[2].data<float>()[c] = std::lerp(used.variance, given.variance, momentum);
  });
  return absl::OkStatus();
}

// InstanceNormalization has a group for each channel.
absl::Status GroupNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  const int64_t groups = op.Int("num_groups", shape[1]);
  const int64_t members = shape[1] / groups;
  const int64_t plane = Product(shape, 2);
  const int64_t channels_per_parameter = shape[1] / inputs[1].size();
  const float epsilon = op.Float("epsilon", kDefaultEpsilon);
  const auto* x = inputs[0].data<float>();
  ForEachRow(shape[0] * groups, members * plane, [&](int64_t row) {
    const Moments moments = MomentsOf(x + row * members * plane, members * plane);
    for (int64_t c = row * members; c < (row + 1) * members; ++c) {
      const int64_t parameter = c % shape[1] / channels_per_parameter;
      Standardize(x + c * plane, plane, moments.mean,
                  inputs[1].data<float>()[parameter] * moments.InverseDeviation(epsilon),
                  inputs[2].data<float>()[parameter], outputs[0].data<float>() + c * plane);
    }
  });
  return absl::OkStatus();
}

// A scale or bias as one row that all share, or else as a value for every element of `shape`.
Tensor ExpandParameter(const Tensor& parameter, Shape shape, int axis) {
  const int leading = std::max(parameter.rank() - (static_cast<int>(shape.size()) - axis), 0);
  if (Product(parameter.shape(), 0, leading) == 1) std::fill_n(shape.begin(), axis, 1);
  return BroadcastCopy(parameter.defined() ? parameter : MakeScalar(0.0F), shape);
}

absl::Status LayerNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), inputs[0].rank()));
  const int64_t length = Product(shape, axis);
  const Tensor scales = ExpandParameter(inputs[1], shape, axis);
  const Tensor biases = ExpandParameter(inputs[2], shape, axis);
  const bool centered = op.type == "LayerNormalization";
  const float epsilon = op.Float("epsilon", kDefaultEpsilon);
  ForEachRow(Product(shape, 0, axis), length, [&](int64_t row) {
    const float* x = inputs[0].data<float>() + row * length;
    const float* scale = scales.data<float>() + (scales.size() == length ? 0 : row * length);
    const float* bias = biases.data<float>() + (biases.size() == length ? 0 : row * length);
    float* y = outputs[0].data<float>() + row * length;
    const Moments moments = MomentsOf(x, length, centered);
    const float inverse = moments.InverseDeviation(epsilon);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i)
      y[i] = (x[i] - moments.mean) * inverse * scale[i] + bias[i];
    if (outputs.size() > 1) outputs[1].data<float>()[row] = moments.mean;
    if (outputs.size() > 2) outputs[2].data<float>()[row] = inverse;
  });
  return absl::OkStatus();
}

// Copies `x` to `y`, editing each set of elements that differ only along `axes`.
absl::Status TransformAlong(const Tensor& x, const Shape& axes, Tensor& y,
                            absl::FunctionRef<void(std::span<float>)> edit) {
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
  if (in_order) CastInto(x, y);
  Tensor rows = in_order ? y : TransposedCopy(x, order);
  ForEachRow(x.size() / length, 4 * length,
             [&](int64_t row) { edit(rows.values<float>().subspan(row * length, length)); });
  if (!in_order) CastInto(TransposedCopy(rows, InversePermutation(order)), y);
  return absl::OkStatus();
}

void LogSoftmaxRow(std::span<float> row) {
  const float largest = std::ranges::max(row);
  double sum = 0;
  for (float& value : row) sum += std::exp(value -= largest);
  const auto log_sum = static_cast<float>(std::log(sum));
  for (float& value : row) value -= log_sum;
}

void HardmaxRow(std::span<float> row) {
  float& largest = *std::ranges::max_element(row);
  std::ranges::fill(row, 0.0F);
  largest = 1;
}

template <void (*kEdit)(std::span<float>)>
absl::Status AlongAxis(const Operator& op, Inputs inputs, Outputs outputs) {
  return TransformAlong(inputs[0], {op.Int("axis", -1)}, outputs[0], kEdit);
}

absl::Status LpNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const bool squares = op.Int("p", 2) == 2;
  return TransformAlong(inputs[0], {op.Int("axis", -1)}, outputs[0], [&](std::span<float> row) {
    double sum = 0;
    for (double value : row) sum += squares ? value * value : std::abs(value);
    const double norm = squares ? std::sqrt(sum) : sum;
    for (float& value : row) value = norm == 0 ? 0 : static_cast<float>(value / norm);
  });
}

absl::Status MeanVarianceNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  const float epsilon = op.Float("epsilon", 1e-9F);
  Shape axes = op.Ints("axes", {0, 2, 3});
  if (axes.empty()) axes = AllAxes(inputs[0].rank());
  return TransformAlong(inputs[0], axes, outputs[0], [&](std::span<float> row) {
    const Moments moments = MomentsOf(row.data(), std::ssize(row));
    const float deviation = std::sqrt(moments.variance) + epsilon;
    for (float& value : row) value = (value - moments.mean) / deviation;
  });
}

absl::Status Lrn(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& shape = inputs[0].shape();
  const int64_t plane = Product(shape, 2);
  const int64_t size = op.Int("size");
  const float gain = op.Float("alpha", 1e-4F) / static_cast<float>(size);
  const float beta = op.Float("beta", 0.75F);
  const float bias = op.Float("bias", 1);
  const auto* x = inputs[0].data<float>();
  ForEachRow(shape[0] * shape[1], 10 * plane, [&](int64_t row) {
    const int64_t channel = row % shape[1];
    const int64_t last = row + std::min(size / 2, shape[1] - 1 - channel);
    float* y = outputs[0].data<float>() + row * plane;
    std::fill_n(y, plane, 0.0F);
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
      {"BatchNormalization", InFloat32<BatchNormalization>},
      {"GroupNormalization", InFloat32<GroupNormalization>},
      {"Hardmax", InFloat32<AlongAxis<HardmaxRow>>},
      {"InstanceNormalization", InFloat32<GroupNormalization>},
      {"LRN", InFloat32<Lrn>},
      {"LayerNormalization", InFloat32<LayerNormalization>},
      {"LogSoftmax", InFloat32<AlongAxis<LogSoftmaxRow>>},
      {"LpNormalization", InFloat32<LpNormalization>},
      {"MeanVarianceNormalization", InFloat32<MeanVarianceNormalization>},
      {"RMSNormalization", InFloat32<LayerNormalization>},
      {"Softmax", InFloat32<AlongAxis<SoftmaxRow>>},
  };
  return kTable;
}

}  // namespace octet::internal
