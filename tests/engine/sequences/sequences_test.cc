// The fused forms of the recurrent layers, Attention and Einsum against their portable kernels.
#include <random>
#include <string>
#include <vector>

#include "engine/session.h"
#include "graph/ir/builder.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;

struct Result {
  std::vector<Tensor> outputs;
  StepProfile step;  // The one with the most multiply-adds.
};

// A graph that ends in one operator, and values for its inputs.
class Example {
 public:
  std::string Input(const Tensor& value) {
    inputs_.push_back(value);
    graph_.inputs.push_back({names_.Take("input"), value.dtype()});
    return graph_.inputs.back().name;
  }
  std::string Constant(const Tensor& value) { return builder_.Constant("constant", value); }
  std::string Add(const Operator& op, const std::vector<std::string>& inputs) {
    return builder_.Add(op, inputs);
  }

  void Finish(const Operator& op, const std::vector<std::string>& inputs,
              const std::vector<std::string>& outputs = {"y"}) {
    builder_.AddWriting(op, inputs, outputs);
    for (const std::string& output : outputs) {
      if (!output.empty()) graph_.outputs.push_back({output, DType::kFloat32});
    }
  }

  const Graph& graph() const { return graph_; }

  Result Run(const SessionOptions& options = {.threads = 1}) const {
    std::vector<StepProfile> steps;
    Result result{Must(Must(Session::Create(graph_, options))->Run(inputs_, {.profile = &steps}))};
    for (const StepProfile& step : steps) {
      if (step.multiply_adds > result.step.multiply_adds) result.step = step;
    }
    return result;
  }
  std::vector<Tensor> Reference() const { return Run({.threads = 1, .reference = true}).outputs; }

 private:
  Graph graph_;
  NamePool names_;
  GraphBuilder builder_{graph_, names_};
  std::vector<Tensor> inputs_;
};

std::string Weights(Example& example, std::mt19937& random, const Shape& shape, bool int8) {
  if (!int8) return example.Constant(RandomTensor(random, shape, -0.3, 0.3));
  return example.Add(Operator("DequantizeLinear").Set("axis", 1),
                     {example.Constant(RandomTensor(random, shape, -127, 127, DType::kInt8)),
                      example.Constant(RandomTensor(random, {shape[1]}, 0.001, 0.003))});
}

void BuildRandomLayer(Example& example, std::mt19937& random, int trial, bool int8) {
  const auto [type, gates] = std::vector{std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}[trial % 3];
  const auto coin = [&] { return random() % 2 == 0; };
  const std::string direction = std::vector{"forward", "reverse", "bidirectional"}[random() % 3];
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const int64_t steps = 1 + random() % 5;
  const int64_t batch = 1 + random() % 3;
  const int64_t features = 1 + random() % 20;
  const int64_t hidden = 1 + random() % 40;
  const bool batch_major = coin();
  Operator op = Operator(type).Set("direction", direction).Set("layout", int64_t{batch_major});
  if (coin()) op.Set("clip", 0.7F);
  if (gates == 3) op.Set("linear_before_reset", int64_t{coin()});
  const auto arranged = [&](int64_t first, int64_t last) {
    return RandomTensor(random,
                        batch_major ? Shape{batch, first, last} : Shape{first, batch, last});
  };
  const auto maybe = [&](const Tensor& value) { return coin() ? example.Input(value) : ""; };
  std::vector<std::string> inputs = {
      example.Input(arranged(steps, features)),
      Weights(example, random, {directions, gates * hidden, features}, int8),
      Weights(example, random, {directions, gates * hidden, hidden}, int8),
      maybe(RandomTensor(random, {directions, 2 * gates * hidden})),
      maybe(RandomTensor(random, {batch}, 0, static_cast<double>(steps), DType::kInt32)),
      maybe(arranged(directions, hidden))};
  std::vector<std::string> outputs = {coin() ? "y" : "", "hidden"};
  if (gates == 4) {
    inputs.push_back(maybe(arranged(directions, hidden)));
    outputs.emplace_back("cell");
  }
  example.Finish(op, inputs, outputs);
}

TEST(Recurrent, FusedLayersMatchThePortableOnes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 120; ++trial) {
    const bool int8 = trial % 2 == 1;
    Example example;
    BuildRandomLayer(example, random, trial, int8);
    const Result fused =
        example.Run({.threads = 1, .isa = trial < 30 ? Isa::kBaseline : DetectIsa()});
    EXPECT_THAT(fused.step.kernel, HasSubstr(":recurrent"));
    EXPECT_EQ(fused.step.int8, int8);
    const std::vector<Tensor> expected = example.Reference();
    // Each operand of a dynamic product is off by up to 1/255, in sums of up to 60 terms.
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(AllClose(fused.outputs[i], expected[i], int8 ? 0.02 : 1e-5)) << "trial " << trial;
  }
}

TEST(Recurrent, AnInt8SampleIgnoresItsBatchAndWeightsPackOnce) {
  std::mt19937 random(2);
  Example example;
  example.Finish(Operator("LSTM").Set("layout", 1), {example.Input(Tensor(DType::kFloat32, {})),
                                                     Weights(example, random, {1, 64, 8}, true),
                                                     Weights(example, random, {1, 64, 16}, true)});
  const auto session = Must(Session::Create(example.graph(), {.threads = 1}));
  Tensor pair = RandomTensor(random, {2, 5, 8});
  for (float& value : pair.values<float>().last(40)) value *= 100;
  const Tensor alone =
      Must(session->Run(std::vector{Tensor(DType::kFloat32, {1, 5, 8}, pair.data())}))[0];
  const int64_t packed = session->pack_count();
  Tensor both = Must(session->Run(std::vector{pair}))[0];
  EXPECT_TRUE(Identical(alone, Tensor(DType::kFloat32, alone.shape(), both.data())));
  EXPECT_EQ(session->pack_count(), packed);
}

TEST(Attention, FusesWithEitherLayoutAndEveryKindOfMask) {
  std::mt19937 random(3);
  for (int variant = 0; variant < 24; ++variant) {
    const bool merged = (variant & 1) != 0;
    const int64_t key_heads = (variant & 2) != 0 ? 1 : 3;
    Operator op = Operator("Attention").Set("is_causal", variant >> 2 & 1);
    if (merged) op.Set("q_num_heads", 3).Set("kv_num_heads", key_heads);
    Example example;
    const auto operand = [&](int64_t heads, int64_t length, int64_t depth) {
      return example.Input(RandomTensor(
          random, merged ? Shape{2, length, heads * depth} : Shape{2, heads, length, depth}));
    };
    std::vector<std::string> inputs = {operand(3, 5, 8), operand(key_heads, 7, 8),
                                       operand(key_heads, 7, 6)};
    if (variant >= 8) {
      const DType dtype = variant >= 16 ? DType::kBool : DType::kFloat32;
      inputs.push_back(example.Input(RandomTensor(random, {2, 1, 5, 7}, 0, 1, dtype)));
    }
    example.Finish(op, inputs);
    const Result fused = example.Run();
    EXPECT_THAT(fused.step.kernel, HasSubstr(":attention"));
    EXPECT_TRUE(AllClose(fused.outputs[0], example.Reference()[0])) << "variant " << variant;
  }
}

TEST(Einsum, PlainProductsLeaveThePortableKernel) {
  std::mt19937 random(4);
  const std::tuple<std::string, Shape, Shape, bool> cases[] = {
      {"bqhd,bkhd->bhqk", {2, 3, 4, 5}, {2, 6, 4, 5}, true},
      {"...i,oi->o...", {2, 3, 4}, {5, 4}, true},
      {"i,j", {3}, {4}, true},
      {"i,i", {3}, {3}, true},
      {"ii,ij->j", {3, 3}, {3, 2}, false},
      {"ij,jk->k", {2, 3}, {3, 4}, false},
      {"bi,bi->b", {1, 3}, {2, 3}, false},
  };
  for (const auto& [equation, left, right, plain] : cases) {
    Example example;
    example.Finish(
        Operator("Einsum").Set("equation", equation),
        {example.Input(RandomTensor(random, left)), example.Input(RandomTensor(random, right))});
    const Result result = example.Run();
    EXPECT_EQ(result.step.kernel.ends_with(":matmul"), plain) << equation;
    EXPECT_TRUE(AllClose(result.outputs[0], example.Reference()[0])) << equation;
  }
}

}  // namespace
}  // namespace octet::internal
