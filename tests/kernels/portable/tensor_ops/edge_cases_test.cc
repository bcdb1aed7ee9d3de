// What ONNX's conformance cases leave out: bad operands, and the ends of each type's range.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/portable/evaluate.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Tensor Ints(const std::vector<int64_t>& values) { return MakeVector(values); }
Tensor Floats(const std::vector<float>& values) { return MakeVector(values); }
Tensor Zeros(const Shape& shape, DType dtype = DType::kFloat32) { return {dtype, shape}; }
Operator With(const char* type, const char* name, Attribute value) {
  return Operator(type).Set(name, std::move(value));
}

TEST(TensorOps, RefuseBadOperands) {
  const Tensor x = Zeros({2, 3});
  const Tensor far = MakeTensor<int64_t>({1, 1}, {3});
  const struct {
    Operator op;
    std::vector<Tensor> inputs;
    const char* message;
  } cases[] = {
      {"Add", {x, Zeros({2})}, "do not broadcast"},
      {"Add", {x, Ints({1})}, "same type"},
      {"Sum", {x, Tensor()}, "same type"},
      {"Div", {Ints({1}), Ints({0})}, "division by zero"},
      {"Mod", {Ints({1}), Ints({0})}, "division by zero"},
      {"Clip", {x, Zeros({2})}, "min must be one float32"},
      {With("Cast", "to", int64_t{8}), {x}, "element type 8"},
      {"Reshape", {x, Ints({4, -1})}, "cannot reshape"},
      {"Reshape", {x, Ints({-1, -1})}, "negative extent"},
      {"Reshape", {x, Ints({INT64_MAX, 2, -1})}, "over the limit"},
      {"Squeeze", {x, Ints({0})}, "cannot squeeze"},
      {"Unsqueeze", {x, Ints({1, -3})}, "listed twice"},
      {With("Transpose", "perm", Shape{0, 0}), {x}, "listed twice"},
      {"Slice", {x, Ints({0}), Ints({1}), Ints({0}), Ints({0})}, "a step is 0"},
      {"Split", {x, Ints({INT64_MAX})}, "do not add up"},
      {"Concat", {x, Zeros({2, 2})}, "cannot join"},
      {"Tile", {x, Ints({INT64_MAX, 1})}, "cannot repeat"},
      {"Pad", {x, Ints({-3, 0, 0, 0})}, "negative extent"},
      {"Pad", {x, Ints({INT64_MAX, 0, 1, 0})}, "over the limit"},
      {With("Pad", "mode", std::string("edge")), {Zeros({0}), Ints({1, 1})}, "no element"},
      {"Gather", {x, Ints({-3})}, "index -3 is out of range"},
      {"GatherElements", {x, far}, "index 3 is out of range"},
      {"GatherND", {x, Ints({0, 0, 0})}, "do not fit"},
      {"ScatterElements", {x, far, Zeros({1, 1})}, "index 3 is out of range"},
      {"ScatterND", {x, far, Zeros({1, 3})}, "index 3 is out of range"},
      {"ScatterND", {x, Ints({0}), Zeros({2})}, "updates must have shape [3]"},
      {"TensorScatter", {Zeros({1, 2, 1}), Zeros({1, 1, 1}), Ints({2})}, "does not fit"},
      {"ReverseSequence", {x, Ints({1, 3, 1})}, "length 3"},
      {"Range", {Ints({0}), Ints({1}), Ints({0})}, "delta is 0"},
      {"Range", {Ints({INT64_MIN}), Ints({INT64_MAX}), Ints({1})}, "over the limit"},
      {"TopK", {x, Ints({4})}, "cannot take 4"},
      {"Compress", {Zeros({1}), MakeVector<bool>({false, true})}, "out of range"},
      {"CumSum", {x, Ints({2})}, "axis 2"},
      {"ArgMax", {Zeros({0, 2})}, "is empty"},
      {"QuantizeLinear", {x, Zeros({2})}, "must have shape [3]"},
  };
  for (const auto& c : cases) EXPECT_THAT(Apply(c.op, c.inputs), FailsWith(c.message)) << c.op.type;
}

TEST(TensorOps, AreDefinedAtTheEndsOfTheirRanges) {
  const Tensor lowest = Ints({INT64_MIN});
  const Tensor huge = MakeVector<uint64_t>({UINT64_MAX, 1});
  const struct {
    Operator op;
    std::vector<Tensor> inputs;
    Tensor expected;
  } cases[] = {
      {"Add", {Ints({INT64_MAX}), Ints({1})}, lowest},
      {"Div", {lowest, Ints({-1})}, lowest},
      {"Div", {Ints({-7, 7}), Ints({2})}, Ints({-3, 3})},
      {"Mod", {lowest, Ints({-1})}, Ints({0})},
      {"Abs", {lowest}, lowest},
      {"Pow", {Ints({3, 2, -1}), Ints({39, -1, -3})}, Ints({4052555153018976267, 0, -1})},
      {With("BitShift", "direction", std::string("RIGHT")),
       {Ints({-8, 8}), Ints({64})},
       Ints({-1, 0})},
      {"Greater", {huge, MakeScalar<uint64_t>(2)}, MakeVector<bool>({true, false})},
      {"TopK", {huge, Ints({1})}, MakeVector<uint64_t>({UINT64_MAX})},
      {"Max", {Floats({NAN, 1}), Floats({1, NAN})}, Floats({NAN, NAN})},
      {"Relu", {Floats({NAN, -kInfinity})}, Floats({NAN, 0})},
      {"Sigmoid", {Floats({-kInfinity, kInfinity})}, Floats({0, 1})},
      {"Softplus", {Floats({1000})}, Floats({1000})},
      {"ReduceLogSumExp", {Floats({-kInfinity, 1000})}, Floats({1000})},
      {"ReduceMax", {Zeros({0}, DType::kInt8)}, MakeVector<int8_t>({-128})},
      {"ReduceMax", {Zeros({0}, DType::kBool)}, MakeVector<bool>({false})},
      {"Slice", {Ints({1, 2, 3}), Ints({INT64_MAX}), lowest, Ints({0}), lowest}, Ints({3})},
      {"Range",
       {lowest, Ints({INT64_MAX}), Ints({INT64_MAX})},
       Ints({INT64_MIN, -1, INT64_MAX - 1})},
      {With("Pad", "mode", std::string("reflect")),
       {Ints({1, 2, 3, 4}), Ints({4, -1})},
       Ints({1, 2, 3, 2, 1, 2, 3})},
      {"Concat", {Ints({}), Ints({5}), Ints({})}, Ints({5})},
      {"QuantizeLinear",
       {Floats({0.5, 1.5, 1e30, -kInfinity}), MakeScalar(1.0F)},
       MakeVector<uint8_t>({0, 2, 255, 0})},
  };
  for (const auto& c : cases) {
    const Tensor actual = Must(Apply(c.op, c.inputs));
    EXPECT_TRUE(IsFloat(actual.dtype()) ? static_cast<bool>(AllClose(actual, c.expected, 0, 0))
                                        : Identical(actual, c.expected))
        << c.op.type << " gave " << testing::PrintToString(ToFloats(actual));
  }
}

TEST(TensorOps, DrawFromTheStatedDistributions) {
  const Tensor normal =
      Must(Apply(With("RandomNormalLike", "mean", 3.0F).Set("scale", 2.0F), {Zeros({10000})}));
  const Tensor deviations = Must(Apply("Sub", {normal, MakeScalar(3.0F)}));
  EXPECT_NEAR(ToFloats(Must(Apply("ReduceMean", {normal})))[0], 3, 0.1);
  EXPECT_NEAR(ToFloats(Must(Apply("ReduceL2", {deviations})))[0] / 100, 2, 0.1);

  const Tensor logits = MakeTensor<float>({1, 3}, {0, -kInfinity, std::log(3.0F)});
  const std::vector<int64_t> classes =
      ToInts(Must(Apply(With("Multinomial", "sample_size", int64_t{4000}), {logits})));
  EXPECT_EQ(std::ranges::count(classes, 1), 0);
  EXPECT_NEAR(std::ranges::count(classes, 2), 3000, 150);

  const Tensor chances = Must(Apply("Expand", {MakeScalar(0.2F), Ints({4000})}));
  const Operator seeded = With("Bernoulli", "seed", 7.0F);
  EXPECT_NEAR(std::ranges::count(ToInts(Must(Apply(seeded, {chances}))), 1), 800, 150);
  EXPECT_TRUE(Identical(Must(Apply(seeded, {chances})), Must(Apply(seeded, {chances}))));
  EXPECT_FALSE(Identical(Must(Apply("Bernoulli", {chances})), Must(Apply("Bernoulli", {chances}))));
}

}  // namespace
}  // namespace octet::internal
