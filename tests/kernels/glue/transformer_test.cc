#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "tests/kernels/glue/harness.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

std::vector<double> RowOf(const Operand& matrix, int64_t row) {
  std::vector<double> values(matrix.format().shape[1]);
  for (int64_t i = 0; i < values.size(); ++i) values[i] = matrix.RealAt({row, i});
  return values;
}

std::vector<double> Softmax(std::vector<double> row) {
  const double top = *std::ranges::max_element(row);
  double sum = 0;
  for (double& value : row) sum += value = std::exp(value - top);
  for (double& value : row) value /= sum;
  return row;
}

std::vector<double> Normalize(const NormSpec& spec, std::vector<double> row) {
  double mean = 0;
  double variance = 0;
  for (const double value : row) mean += spec.subtract_mean ? value / spec.width : 0;
  for (const double value : row) variance += (value - mean) * (value - mean) / spec.width;
  for (int64_t i = 0; i < spec.width; ++i)
    row[i] = (row[i] - mean) / std::sqrt(variance + spec.epsilon) * spec.scale[i] + spec.shift[i];
  return row;
}

// `level` is added to the whole input.
void CheckNorm(Dice& dice, int64_t rows, int64_t width, float level, double tolerance) {
  NormSpec spec{rows, width, dice.Chance(0.7F), 1e-5F};
  for (int64_t i = 0; i < width; ++i) {
    spec.scale.push_back(dice.Real(-2, 2));
    spec.shift.push_back(dice.Real(-1, 1));
  }
  spec.float_output = dice.Chance(0.7F);
  const Format floats = Format::RowMajor(DType::kFloat32, {rows, width});
  Format bytes;
  if (!spec.float_output || dice.Chance(0.5F)) {
    spec.quantized_output = dice.Levels(dice.OneOf({1, width}), 1, dice.Chance(0.5F));
    bytes = {DType::kUint8, floats.shape, floats.strides, spec.quantized_output};
  }
  Operand input = Operand::Input(floats, dice);
  ForEachIndex(floats.shape,
               [&](const Shape& at) { input.SetFloat(at, input.RealAt(at) + level); });
  std::vector<std::vector<double>> expected(rows);
  for (int64_t row = 0; row < rows; ++row) expected[row] = Normalize(spec, RowOf(input, row));
  CheckKernel(KernelOf(spec), spec.subtract_mean ? "layer_norm" : "rms_norm", {&input},
              {spec.float_output ? floats : Format(), bytes},
              [&](const std::vector<Operand>& outputs) {
                for (const Operand& output : outputs) {
                  if (!output.format().defined()) continue;
                  EXPECT_TRUE(output.Holds([&](const Shape& at) { return expected[at[0]][at[1]]; },
                                           tolerance));
                }
              });
}

TEST(Norm, MatchesThePlainLoop) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    CheckNorm(dice, seed < 3 ? 200 : dice.Int(1, 5), dice.OneOf({1, 5, 8, 32, 45, 100}), 0, 5e-6);
  }
}

// A one-pass variance would lose all its digits here. The mean itself is rounded to 0.001.
TEST(Norm, SurvivesALargeMean) {
  for (int seed = 0; seed < 5; ++seed) {
    Dice dice(seed);
    CheckNorm(dice, 3, 384, 1e4F, 2e-3);
  }
}

TEST(Softmax, MatchesThePlainLoop) {
  for (const int64_t width : {1, 2, 3, 4, 7, 8, 10, 23, 24, 33, 100, 1000, 5003}) {
    SCOPED_TRACE(width);
    Dice dice(static_cast<int>(width));
    const SoftmaxSpec spec{(width % 5 == 0 ? 20000 : 3000) / width + 3, width};
    const Format format = Format::RowMajor(DType::kFloat32, {spec.rows, width});
    Operand input = Operand::Input(format, dice, width % 2 ? 5 : 200);
    input.SetFloat({0, width - 1}, -kInfinity);
    input.SetFloat({1, width - 1}, std::nanf(""));
    for (int64_t i = 0; i < width; ++i) input.SetFloat({2, i}, -kInfinity);
    std::vector<std::vector<double>> expected(spec.rows);
    for (int64_t row = 0; row < spec.rows; ++row) expected[row] = Softmax(RowOf(input, row));
    CheckKernel(KernelOf(spec), "softmax", {&input}, {format}, [&](const std::vector<Operand>& to) {
      EXPECT_TRUE(to[0].Holds([&](const Shape& at) { return expected[at[0]][at[1]]; }, 1e-6));
    });
  }
}

struct AttentionInputs {
  Operand query;
  Operand key;
  Operand value;
  Operand mask;
};

// The probabilities of one query. As in the unfused graph, the mask is added in float32.
std::vector<double> Weights(const AttentionSpec& spec, const AttentionInputs& in, Shape query) {
  std::vector<double> scores(spec.key.shape[2]);
  Shape key = query;
  for (key[2] = 0; key[2] < scores.size(); ++key[2]) {
    double dot = 0;
    for (query[3] = key[3] = 0; key[3] < spec.key.shape[3]; query[3] = ++key[3])
      dot += double{in.query.RealAt(query)} * in.key.RealAt(key);
    query[3] = key[2];
    scores[key[2]] =
        static_cast<float>(dot * spec.scale) + (spec.mask.defined() ? in.mask.RealAt(query) : 0);
  }
  const bool all_masked = std::ranges::count(scores, -kInfinity) == std::ssize(scores);
  return all_masked && spec.zero_masked_rows ? std::vector<double>(scores.size()) : Softmax(scores);
}

Operand RandomMask(const Format& format, Dice& dice) {
  const float blocked = dice.Chance(0.6F) ? -kInfinity : std::numeric_limits<float>::lowest();
  const float share = dice.Chance(0.5F) ? 0.3F : 0.95F;
  Operand mask = Operand::Input(format, dice, 2);
  ForEachIndex(format.shape, [&](const Shape& at) {
    mask.SetFloat(at, dice.Chance(share) ? blocked : dice.Real(-2, 2));
  });
  return mask;
}

AttentionSpec RandomAttention(Dice& dice, bool large) {
  const int64_t images = large ? 1 : dice.Int(1, 2);
  const int64_t heads = large ? 2 : dice.Int(1, 3);
  const int64_t queries = large ? 53 : dice.Int(1, 15);
  const int64_t keys = large ? 69 : dice.OneOf({1, 7, 8, 16, 27});
  const int64_t depth = dice.OneOf({1, 5, 16, 32});
  const int64_t value_depth = dice.OneOf({1, 7, 16, 27});
  const Shape order = dice.Chance(0.5F) ? Shape{0, 2, 1, 3} : Shape{0, 1, 2, 3};
  const auto format = [&](int64_t rows, int64_t width) {
    return Format::Dense(DType::kFloat32, {images, heads, rows, width}, order);
  };
  AttentionSpec spec{.query = format(queries, depth),
                     .key = format(keys, depth),
                     .value = format(keys, value_depth),
                     .output = format(queries, value_depth),
                     .scale = dice.Real(0.1F, 0.5F),
                     .zero_masked_rows = dice.Chance(0.5F)};
  if (dice.Chance(0.7F)) {
    spec.mask = dice.Layout(DType::kFloat32, {images, heads, queries, keys}, false);
    if (dice.Chance(0.5F)) spec.mask.strides = {keys, 0, 0, 1};
  }
  if (dice.Chance(0.5F)) {
    spec.output.dtype = DType::kUint8;
    spec.output_quantization =
        dice.Levels(dice.OneOf({1, heads * value_depth}), 2, dice.Chance(0.5F));
  }
  return spec;
}

TEST(Attention, MatchesThePlainLoop) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const AttentionSpec spec = RandomAttention(dice, seed < 4);
    const AttentionInputs in{Operand::Input(spec.query, dice, 2), Operand::Input(spec.key, dice, 2),
                             Operand::Input(spec.value, dice, 2),
                             spec.mask.defined() ? RandomMask(spec.mask, dice) : Operand()};
    std::map<Shape, double> expected;
    std::vector<double> weights;
    ForEachIndex(spec.output.shape, [&](const Shape& at) {
      if (at[3] == 0) weights = Weights(spec, in, at);
      double& sum = expected[at];
      for (Shape key = {at[0], at[1], 0, at[3]}; key[2] < weights.size(); ++key[2])
        sum += weights[key[2]] * in.value.RealAt(key);
    });
    const Shape& shape = spec.output.shape;
    CheckKernel(KernelOf(spec), "attention", {&in.query, &in.key, &in.value, &in.mask},
                {spec.output}, [&](const std::vector<Operand>& to) {
                  Operand output = to[0];
                  output.Quantize(spec.output_quantization,
                                  [&](const Shape& at) { return at[1] * shape[3] + at[3]; });
                  EXPECT_TRUE(output.Holds([&](const Shape& at) { return expected[at]; }, 1e-5));
                });
  }
}

}  // namespace
}  // namespace octet::internal
