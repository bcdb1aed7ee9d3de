// The gradients of activations, convolutions and pooling.
#include <algorithm>
#include <array>
#include <vector>

#include "graph/ops/operands.h"
#include "kernels/parallel.h"
#include "kernels/portable/float_math.h"
#include "kernels/portable/layer_support.h"
#include "kernels/portable/patch.h"
#include "kernels/portable/strided.h"
#include "toolkit/train/operators/channel_loops.h"
#include "toolkit/train/operators/definitions.h"
#include "toolkit/train/operators/tables.h"

namespace octet::internal {
namespace {

constexpr int64_t kRun = 1024;

template <typename Function>
void Fill(float* values, int64_t count, const Function& function) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) values[i] = function(i);
}

float Between(float x, float low, float high) { return (x > low) & (x < high) ? 1.0F : 0.0F; }

// The derivative at each of up to kRun points.
void FindSlopes(const Activation& activation, const float* x, float* slope, int64_t count) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto fill = [&](const auto& function) { Fill(slope, count, function); };
  std::array<float, kRun> other;
  switch (activation.kind) {
    case Activation::kNone:
    case Activation::kClip:
      return fill([=](int64_t i) { return Between(x[i], alpha, beta); });
    case Activation::kLeakyRelu:
      return fill([=](int64_t i) { return x[i] > 0 ? 1.0F : alpha; });
    case Activation::kHardSigmoid:
      fill([=](int64_t i) { return Between(alpha * x[i] + beta, 0, 1); });
      return fill([=](int64_t i) { return slope[i] * alpha; });
    case Activation::kHardSwish:
      fill([=](int64_t i) { return Between(x[i], -3, 3); });
      Fill(other.data(), count, [=](int64_t i) { return x[i] >= 3 ? 1.0F : 0.0F; });
      return fill([&](int64_t i) { return slope[i] * (x[i] / 3 + 0.5F) + other[i]; });
    case Activation::kSigmoid:
      ActivateFloats(activation, x, slope, count);
      return fill([=](int64_t i) { return slope[i] * (1 - slope[i]); });
    case Activation::kTanh:
      ActivateFloats(activation, x, slope, count);
      return fill([=](int64_t i) { return 1 - slope[i] * slope[i]; });
    case Activation::kSwish:
      fill([=](int64_t i) { return alpha * x[i]; });
      ActivateFloats({Activation::kSigmoid}, slope, slope, count);
      return fill([=](int64_t i) { return slope[i] * (1 + alpha * x[i] * (1 - slope[i])); });
    case Activation::kGelu:
      fill([=](int64_t i) { return x[i] * 0.70710678F; });
      FindFloatArrayFunction("Erf")(slope, slope, count);
      Fill(other.data(), count, [=](int64_t i) { return -0.5F * x[i] * x[i]; });
      FindFloatArrayFunction("Exp")(other.data(), other.data(), count);
      return fill(
          [&](int64_t i) { return 0.5F + 0.5F * slope[i] + 0.39894228F * x[i] * other[i]; });
    case Activation::kGeluTanh:
      fill([=](int64_t i) { return 1.59576912F * x[i] * (1 + 0.044715F * x[i] * x[i]); });
      ActivateFloats({Activation::kSigmoid}, slope, slope, count);
      return fill([=](int64_t i) {
        return slope[i] * (1 + 1.59576912F * x[i] * (1 + 0.134145F * x[i] * x[i]) * (1 - slope[i]));
      });
  }
}

absl::Status ActivationGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  const Activation activation{static_cast<Activation::Kind>(op.Int("kind")), op.Float("alpha"),
                              op.Float("beta")};
  const int64_t size = outputs[0].size();
  ParallelFor(CeilDiv(size, kRun), 0.5 * kRun, [&](int64_t run, int64_t end, int) {
    for (; run < end; ++run) {
      const int64_t count = std::min(kRun, size - run * kRun);
      const float* dy = inputs[1].data<float>() + run * kRun;
      float* dx = outputs[0].data<float>() + run * kRun;
      FindSlopes(activation, inputs[0].data<float>() + run * kRun, dx, count);
      Fill(dx, count, [=](int64_t i) { return dx[i] * dy[i]; });
    }
  });
  return absl::OkStatus();
}

absl::Status ConvInputGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  return FindPortableKernel("ConvTranspose")({"ConvTranspose", op.attributes}, inputs, outputs);
}

// A convolution of x with dy, in which samples and channels, and strides and dilations, swap roles.
absl::Status ConvWeightGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWeightGradientWindow(op, inputs));
  const int64_t groups = op.Int("group", 1);
  const int64_t samples = inputs[0].shape()[0];
  const int64_t channels = inputs[0].shape()[1] / groups;
  Shape image_shape = inputs[0].shape();
  image_shape[0] = channels;
  image_shape[1] = groups * samples;
  const Tensor image =
      TransposedCopy(inputs[0].Reshaped({samples, groups, channels, Product(window.input)}),
                     {2, 1, 0, 3})
          .Reshaped(image_shape);
  Shape swapped = AllAxes(inputs[0].rank());
  std::swap(swapped[0], swapped[1]);
  const Operator conv("Conv", {{"dilations", window.strides},
                               {"group", groups},
                               {"pads", op.Ints("pads")},
                               {"strides", window.dilations}});
  OCTET_ASSIGN_OR_RETURN(const Tensor sums,
                         Apply(conv, {image, TransposedCopy(inputs[1], swapped)}));
  CopyToDense(outputs[0].shape(), sums, {Permute(DenseStrides(sums.shape()), swapped)}, outputs[0]);
  return absl::OkStatus();
}

// Gives each channel's gradient to the first of its largest elements.
void AddToMaxima(const Patch& patch, int64_t channels, const float* x, const float* dy, float* dx,
                 std::vector<float>& scratch) {
  if (patch.offsets.empty()) return;
  float* largest = scratch.data();
  float* left = largest + channels;
  std::copy_n(x + patch.offsets[0] * channels, channels, largest);
  std::copy_n(dy, channels, left);
  for (int64_t offset : patch.offsets) {
    Fill(largest, channels, [=, row = x + offset * channels](int64_t c) {
      return row[c] > largest[c] ? row[c] : largest[c];
    });
  }
  for (int64_t offset : patch.offsets) {
    const float* row = x + offset * channels;
    float* target = dx + offset * channels;
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      const float given = KeptIf(row[c] == largest[c], left[c]);
      target[c] += given;
      left[c] -= given;
    }
  }
}

void AddEvenly(const Patch& patch, int64_t channels, bool count_padding, const float* dy,
               float* dx) {
  const auto share = static_cast<float>(
      1 / (count_padding ? patch.padded_taps : static_cast<double>(patch.offsets.size())));
  for (int64_t offset : patch.offsets) {
    float* target = dx + offset * channels;
    Fill(target, channels, [=](int64_t c) { return target[c] + dy[c] * share; });
  }
}

absl::Status PoolGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParsePoolGradientWindow(op, inputs));
  const int64_t channels = inputs[0].shape().back();
  const int64_t image = Product(window.input) * channels;
  const int64_t positions = Product(window.output);
  const bool max = op.Int("max") != 0;
  const bool count_padding = op.Int("count_include_pad") != 0;
  std::vector<Patch> patches(positions);
  Shape position(window.rank());
  for (Patch& patch : patches) {
    PlacePatch(window, position, patch);
    Advance(position, window.output);
  }
  ParallelFor(inputs[0].shape()[0], static_cast<double>(image),
              [&](int64_t sample, int64_t end, int) {
                std::vector<float> scratch(2 * channels);
                for (; sample < end; ++sample) {
                  float* dx = outputs[0].data<float>() + sample * image;
                  const float* dy = inputs[1].data<float>() + sample * positions * channels;
                  std::fill_n(dx, image, 0.0F);
                  for (const Patch& patch : patches) {
                    if (max) {
                      AddToMaxima(patch, channels, inputs[0].data<float>() + sample * image, dy, dx,
                                  scratch);
                    } else {
                      AddEvenly(patch, channels, count_padding, dy, dx);
                    }
                    dy += channels;
                  }
                }
              });
  return absl::OkStatus();
}

}  // namespace

PortableEntries TrainingKernels() {
  static constexpr PortableEntry kTable[] = {
      {"ActivationGradient", ActivationGradient},
      {"ConvInputGradient", ConvInputGradient},
      {"ConvWeightGradient", ConvWeightGradient},
      {"PoolGradient", PoolGradient},
  };
  return kTable;
}

}  // namespace octet::internal
