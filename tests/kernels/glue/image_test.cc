#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/glue/group_norm.h"
#include "tests/kernels/glue/harness.h"

namespace octet::internal {
namespace {

double PoolAt(const PoolSpec& spec, const Operand& input, const Shape& at) {
  const Window& window = spec.window;
  double best = -std::numeric_limits<double>::infinity();
  double sum = 0;
  int64_t count = 0;
  Shape source = at;
  ForEachIndex(window.kernel, [&](const Shape& tap) {
    bool inside = true;
    bool padded = true;
    for (const int axis : {0, 1}) {
      const int64_t i = at[2 + axis] * window.strides[axis] + tap[axis] * window.dilations[axis] -
                        window.pads_begin[axis];
      source[2 + axis] = i;
      inside &= i >= 0 && i < window.input[axis];
      padded &= i < window.input[axis] + window.pads_end[axis];
    }
    count += spec.kind == PoolSpec::kAverageWithPadding ? padded : inside;
    if (!inside) return;
    best = std::max<double>(best, input.RealAt(source));
    sum += input.RealAt(source);
  });
  return spec.kind == PoolSpec::kMax ? best : sum / count;
}

TEST(GroupNorm, MatchesTheDefinition) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t groups = seed == 0 ? 131 : dice.OneOf({1, 3, 8});
    const int64_t members = seed == 0 ? 1 : dice.OneOf({1, 2, 7});
    const Shape shape = {dice.Int(1, 2), groups * members, dice.Int(2, 5), dice.Int(2, 29)};
    GroupNormSpec spec{dice.Image(shape, false), dice.Image(shape, true), groups, 1e-3F};
    spec.input.dtype = DType::kFloat32;
    spec.input.quantization = {};
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      spec.scale.push_back(dice.Real(-2, 2));
      spec.shift.push_back(dice.Real(-1, 1));
    }
    if (seed % 2 == 1) spec.activation = {Activation::kSwish, 1};
    // A mean that is far from 0 would ruin a variance taken in one pass.
    Operand input = Operand::Input(spec.input, dice);
    ForEachIndex(shape, [&](const Shape& at) { input.SetFloat(at, input.RealAt(at) + 50); });

    const auto group_of = [&](const Shape& at) { return at[0] * groups + at[1] / members; };
    const double count = members * shape[2] * shape[3];
    std::vector<double> means(shape[0] * groups);
    std::vector<double> variances(means.size());
    ForEachIndex(shape, [&](const Shape& at) { means[group_of(at)] += input.RealAt(at) / count; });
    const auto centred = [&](const Shape& at) { return input.RealAt(at) - means[group_of(at)]; };
    ForEachIndex(shape, [&](const Shape& at) {
      variances[group_of(at)] += centred(at) * centred(at) / count;
    });
    const auto expected = [&](const Shape& at) {
      const double standard = centred(at) / std::sqrt(variances[group_of(at)] + spec.epsilon);
      return spec.activation(static_cast<float>(standard * spec.scale[at[1]] + spec.shift[at[1]]));
    };
    const auto make = [&](const KernelContext& context) -> KernelOr {
      return MakeGroupNorm(spec, RowOpsFor(context), context.threads);
    };
    CheckKernel(make, "group_norm", {&input}, {spec.output},
                [&](const std::vector<Operand>& to) { EXPECT_TRUE(to[0].Holds(expected, 2e-5)); });
  }
}

void CheckPool(PoolSpec::Kind kind, const Window& window, int64_t channels, const char* variant,
               Dice& dice) {
  const int64_t images = dice.Int(1, 2);
  PoolSpec spec{kind, window,
                dice.Image({images, channels, window.input[0], window.input[1]}, false),
                dice.Image({images, channels, window.output[0], window.output[1]}, true)};
  if (dice.Chance(0.4F)) {
    spec.output.dtype = spec.input.dtype;
    spec.output.quantization = spec.input.quantization;
  }
  const Operand input = Operand::Input(spec.input, dice);
  CheckKernel(KernelOf(spec), variant, {&input}, {spec.output},
              [&](const std::vector<Operand>& to) {
                EXPECT_TRUE(to[0].Holds([&](const Shape& at) { return PoolAt(spec, input, at); },
                                        kind == PoolSpec::kMax ? 0 : 4e-6));
              });
}

// Every window has a tap in the image, and there are at least two windows along each axis.
Window RandomWindow(Dice& dice, int64_t spare) {
  Window window;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t kernel = dice.OneOf({1, 2, 3, 3, 5});
    const int64_t stride = dice.Int(1, 3);
    const int64_t dilation = dice.OneOf({1, 1, 2});
    const int64_t reach = (kernel - 1) * dilation + 1;
    const int64_t input = reach + stride + spare + dice.Int(0, 3);
    const int64_t before = dice.Int(0, reach / 2);
    const int64_t after = dice.Int(0, reach / 2);
    int64_t output = (input + before + after - reach) / stride + 1;
    if (dice.Chance(0.3F) && output * stride < input + before) ++output;  // As in ceil_mode.
    window.kernel.push_back(kernel);
    window.strides.push_back(stride);
    window.dilations.push_back(dilation);
    window.pads_begin.push_back(before);
    window.pads_end.push_back(after);
    window.input.push_back(input);
    window.output.push_back(output);
  }
  return window;
}

TEST(Pool, WindowsMatchThePlainLoop) {
  for (int seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool large = seed < 3;
    const Window window = RandomWindow(dice, large ? 22 : 0);
    CheckPool(static_cast<PoolSpec::Kind>(seed % 3), window,
              large ? 41 : dice.OneOf({1, 3, 8, 16, 21, 35}),
              seed % 3 == PoolSpec::kMax ? "max_pool" : "average_pool", dice);
  }
}

TEST(Pool, GlobalPoolsMatchThePlainLoop) {
  for (int seed = 0; seed < 45; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape image = seed < 3 ? Shape{47, 41} : Shape{dice.Int(1, 14), dice.Int(1, 14)};
    CheckPool(static_cast<PoolSpec::Kind>(seed % 3),
              {image, {1, 1}, {1, 1}, {0, 0}, {0, 0}, image, {1, 1}},
              dice.OneOf({1, 7, 16, 24, 43}),
              seed % 3 == PoolSpec::kMax ? "max_pool" : "global_average", dice);
  }
}

TEST(Pool, SumsOfTallWindowsDoNotOverflow) {
  for (int seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const int64_t height = seed % 2 ? 257 : 600;
    CheckPool(PoolSpec::kAverage,
              {{height, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, {height, 2}, {1, 2}}, 3, "average_pool",
              dice);
  }
}

std::vector<ResizeSpec::Source> RandomSources(Dice& dice, int64_t input, int64_t output,
                                              bool nearest) {
  const bool reversed = dice.Chance(0.2F);
  std::vector<ResizeSpec::Source> sources;
  for (int64_t i = 0; i < output; ++i) {
    const auto first = static_cast<int32_t>((reversed ? output - 1 - i : i) * input / output);
    sources.push_back({first, static_cast<int32_t>((first + 1) % input),
                       nearest ? dice.Int(0, 1) : dice.Real(0.01F, 0.99F)});
  }
  return sources;
}

double ResizeAt(const ResizeSpec& spec, const Operand& input, const Shape& at) {
  const ResizeSpec::Source& y = spec.rows[at[2]];
  const ResizeSpec::Source& x = spec.columns[at[3]];
  const auto row = [&](int64_t i) {
    return (1.0 - x.weight) * input.RealAt({at[0], at[1], i, x.first}) +
           double{x.weight} * input.RealAt({at[0], at[1], i, x.second});
  };
  return (1.0 - y.weight) * row(y.first) + y.weight * row(y.second);
}

TEST(Resize, MatchesThePlainLoop) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool nearest = seed % 2 == 0;
    const int64_t images = dice.Int(1, 2);
    const int64_t channels = seed < 2 ? 50 : dice.OneOf({1, 2, 3, 8, 21, 40});
    const Shape from = {images, channels, dice.Int(1, 6), dice.Int(1, 6)};
    const Shape to = {images, channels, seed < 2 ? 30 : dice.Int(1, 9),
                      seed < 2 ? 45 : dice.Int(1, 9)};
    ResizeSpec spec{RandomSources(dice, from[2], to[2], nearest),
                    RandomSources(dice, from[3], to[3], nearest), dice.Image(from, false),
                    dice.Image(to, true)};
    if (dice.Chance(0.4F)) {
      spec.output.dtype = spec.input.dtype;
      spec.output.quantization = spec.input.quantization;
    }
    const Operand input = Operand::Input(spec.input, dice);
    const bool copies = nearest || from[2] * from[3] == 1;
    const auto expected = [&](const Shape& at) { return ResizeAt(spec, input, at); };
    CheckKernel(KernelOf(spec), copies ? "resize_nearest" : "resize_bilinear", {&input},
                {spec.output}, [&](const std::vector<Operand>& outputs) {
                  EXPECT_TRUE(outputs[0].Holds(expected, copies ? 0 : 4e-6));
                });
  }
}

}  // namespace
}  // namespace octet::internal
