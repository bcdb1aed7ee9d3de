#include <cmath>
#include <limits>

#include "kernels/glue/level_mix.h"
#include "tests/kernels/glue/harness.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

const std::vector<Activation> kActivations = {
    {Activation::kNone},        {Activation::kClip, 0, kInfinity},
    {Activation::kClip, -1, 2}, {Activation::kLeakyRelu, 0.1F},
    {Activation::kSigmoid},     {Activation::kTanh},
    {Activation::kSwish, 1.7F}, {Activation::kHardSigmoid, 0.2F, 0.5F},
    {Activation::kHardSwish},   {Activation::kGelu},
    {Activation::kGeluTanh},
};

// Mostly small; now and then large enough for many tiles and several threads.
Shape RandomShape(Dice& dice, int seed) {
  if (seed % 100 == 0) return {dice.Int(2, 3), dice.Int(65, 70), dice.Int(250, 300)};
  Shape shape(dice.Int(0, 4));
  do {
    for (int64_t& extent : shape) extent = dice.OneOf({1, 2, 3, 4, 5, 8, 13, 16, 33, 70});
  } while (Product(shape) > 2500);
  return shape;
}

Format RandomOperand(Dice& dice, const Shape& shape, bool is_output) {
  const int axis = dice.Int(0, std::max<int64_t>(std::ssize(shape) - 1, 0));
  return dice.Encoded(dice.Layout(DType::kFloat32, shape, is_output), axis, is_output);
}

bool HasFewLevels(const Format& format) {
  return format.quantized() && format.quantization.per_tensor();
}

void CheckBits(const CopySpec& spec, Dice& dice) {
  const Operand from = Operand::Input(spec.from, dice);
  const uint64_t flipped = spec.flip_sign ? 0x80 : 0;
  CheckKernel(KernelOf(spec), spec.flip_sign ? "table" : "copy", {&from}, {spec.to},
              [&](const std::vector<Operand>& to) {
                int64_t wrong = 0;
                ForEachIndex(spec.to.shape, [&](const Shape& index) {
                  wrong += to[0].BitsAt(index) != (from.BitsAt(index) ^ flipped);
                });
                EXPECT_EQ(wrong, 0);
              });
}

void CheckConversion(const CopySpec& spec, const Operand& from) {
  const char* variant = HasFewLevels(spec.from) && HasFewLevels(spec.to) ? "table"
                        : !spec.from.quantized()                         ? "quantize"
                        : spec.to.quantized()                            ? "requantize"
                                                                         : "dequantize";
  CheckKernel(KernelOf(spec), variant, {&from}, {spec.to}, [&](const std::vector<Operand>& to) {
    EXPECT_TRUE(to[0].Holds([&](const Shape& index) { return from.RealAt(index); }, 0));
  });
}

TEST(Copy, MovesAnyTypeBetweenAnyLayouts) {
  const DType types[] = {DType::kUint8, DType::kFloat32, DType::kInt8, DType::kInt32,
                         DType::kInt16, DType::kInt64,   DType::kBool};
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape = RandomShape(dice, seed);
    const DType dtype = types[seed % std::size(types)];
    CopySpec spec{dice.Layout(dtype, shape, false), dice.Layout(dtype, shape, true)};
    spec.flip_sign = dtype == DType::kInt8;
    if (spec.flip_sign) spec.to.dtype = DType::kUint8;
    CheckBits(spec, dice);
  }
}

TEST(Copy, TransposesEverySmallSize) {
  Dice dice(1);
  for (const DType dtype : {DType::kUint8, DType::kFloat32}) {
    for (const int64_t rows : {2, 3, 4, 5, 7, 8, 9, 16, 21}) {
      for (const int64_t width : {2, 3, 4, 7, 8, 11, 16, 37}) {
        for (const int64_t gap : {0, 1}) {
          SCOPED_TRACE(absl::StrCat(rows, "x", width, "+", gap));
          CheckBits(
              {Format::RowMajor(dtype, {rows, width}), {dtype, {rows, width}, {1, rows + gap}}},
              dice);
        }
      }
    }
  }
}

TEST(Copy, ConvertsExactlyAsOnnx) {
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape = RandomShape(dice, seed);
    const CopySpec spec{RandomOperand(dice, shape, false), RandomOperand(dice, shape, true)};
    if (spec.from.quantized() || spec.to.quantized())
      CheckConversion(spec, Operand::Input(spec.from, dice));
  }
}

TEST(Copy, QuantizesEverySecondPixelIntoSomeChannels) {
  Dice dice(2);
  const Shape shape = {1, 3, 5, 19};
  const CopySpec spec{{DType::kFloat32, shape, {0, 380, 76, 2}},
                      {DType::kUint8, shape, {0, 1, 228, 12}, dice.Levels(3, 1, true)}};
  CheckConversion(spec, Operand::Input(spec.from, dice));
}

TEST(Copy, RoundsTiesAndSaturatesSpecialValues) {
  Dice dice(3);
  std::vector<float> values = {kInfinity, -kInfinity, std::nanf(""), 3e38F, -3e38F, 1e10F, -0.0F};
  for (int level = -120; level < 160; ++level) values.push_back((level + 0.5F) * 0.037F);
  CopySpec spec{Format::RowMajor(DType::kFloat32, {std::ssize(values)}),
                Format::RowMajor(DType::kUint8, {std::ssize(values)})};
  spec.to.quantization = {{0.037F}, {101}};
  Operand from = Operand::Input(spec.from, dice);
  for (int64_t i = 0; i < values.size(); ++i) from.SetFloat({i}, values[i]);
  CheckConversion(spec, from);
}

float Apply(ElementwiseSpec::Op op, float a, float b) {
  const float results[] = {a, a + b, a - b, a * b, a / b};
  return results[op];
}

void CheckElementwise(const ElementwiseSpec& spec, const Operand& a, const Operand& b) {
  const bool unary = spec.op == ElementwiseSpec::kFirst;
  const bool table = unary && HasFewLevels(spec.a) && HasFewLevels(spec.output);
  const auto expected = [&](const Shape& index) {
    return spec.activation(Apply(spec.op, a.RealAt(index), unary ? 0 : b.RealAt(index)));
  };
  const bool mixes = MakeLevelMix(spec, PortableRowOps()) != nullptr;
  const char* variant = table ? "table" : mixes ? "elementwise_levels" : "elementwise";
  CheckKernel(KernelOf(spec), variant, {&a, &b}, {spec.output},
              [&](const std::vector<Operand>& to) { EXPECT_TRUE(to[0].Holds(expected, 4e-6)); });
}

TEST(Elementwise, MatchesThePlainLoop) {
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape = RandomShape(dice, seed);
    ElementwiseSpec spec{.op = static_cast<ElementwiseSpec::Op>(dice.Int(0, 4)),
                         .a = RandomOperand(dice, shape, false),
                         .output = RandomOperand(dice, shape, true)};
    if (spec.op != ElementwiseSpec::kFirst) spec.b = RandomOperand(dice, shape, false);
    // Quotients may be infinite, where the plain GELU is NaN and the kernel's has its limit.
    const int64_t last = spec.op == ElementwiseSpec::kDiv ? 5 : std::ssize(kActivations) - 1;
    if (dice.Chance(0.6F)) spec.activation = kActivations[dice.Int(0, last)];
    CheckElementwise(spec, Operand::Input(spec.a, dice),
                     spec.b.defined() ? Operand::Input(spec.b, dice) : Operand());
  }
}

// The residual additions and the gates of quantized, channels-last networks.
TEST(Elementwise, MixesLevelsInOnePass) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape shape = {dice.Int(1, 2), dice.OneOf({8, 24, 43, 96}), dice.Int(2, 5),
                         seed < 3 ? 300 : 3};
    const auto image = [&](bool is_output) {
      Format format;
      while (!format.quantized()) format = dice.Image(shape, is_output);
      return format;
    };
    ElementwiseSpec spec{static_cast<ElementwiseSpec::Op>(1 + seed % 3),
                         image(false),
                         image(false),
                         {},
                         image(true)};
    if (spec.output.quantization.per_tensor()) spec.activation = kActivations[dice.Int(0, 2)];
    if (spec.op == ElementwiseSpec::kMul) {
      spec.b = dice.Encoded({DType::kFloat32, shape, {shape[1], 1, 0, 0}}, 1, false);
      if (seed % 2 == 0) {
        spec.a = Format::ChannelsLast(DType::kFloat32, shape);
        spec.activation = {};
      }
      if (dice.Chance(0.5F)) std::swap(spec.a, spec.b);
    }
    EXPECT_EQ(Must(MakeKernel(spec, {.isa = Isa::kBaseline}))->name(),
              "portable:elementwise_levels");
    CheckElementwise(spec, Operand::Input(spec.a, dice), Operand::Input(spec.b, dice));
  }
}

TEST(Elementwise, ActivationsHoldOverTheWholeRange) {
  std::vector<float> values = {kInfinity, std::nanf(""), 3e38F, -3e38F, 1e10F, -1e10F, 1e-30F, 0};
  for (int i = -1000; i <= 1000; ++i) values.push_back(i * std::abs(i) * 1e-4F);
  const Format format = Format::RowMajor(DType::kFloat32, {std::ssize(values)});
  Dice dice(4);
  Operand input = Operand::Input(format, dice);
  for (int64_t i = 0; i < values.size(); ++i) input.SetFloat({i}, values[i]);
  for (const Activation& activation : kActivations) {
    SCOPED_TRACE(activation.kind);
    CheckElementwise({.a = format, .activation = activation, .output = format}, input, {});
  }
}

}  // namespace
}  // namespace octet::internal
