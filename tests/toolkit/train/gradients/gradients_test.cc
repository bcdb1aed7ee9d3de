// Every gradient against finite differences, and fake quantization against its formulas.
#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "engine/session.h"
#include "kernels/parallel.h"
#include "kernels/portable/evaluate.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"
#include "toolkit/train/gradients/differentiate.h"

namespace octet::internal {
namespace {

// An operand without data is a parameter of that shape.
struct Case {
  Operator op;
  std::vector<Tensor> operands;
  bool positive = false;  // Whether the parameters are.
  size_t outputs = 1;
};

Tensor P(const Shape& shape) { return Placeholder(DType::kFloat32, shape); }
Tensor Ints(const Shape& values) { return MakeVector(values); }
Tensor Floats(const std::vector<float>& values) { return MakeVector(values); }
Attribute I(int64_t value) { return value; }
Attribute S(const char* value) { return std::string(value); }

std::vector<Case> ElementwiseCases() {
  std::vector<Case> cases;
  const Tensor x = P({2, 3, 2, 2});
  for (const char* type :
       {"Abs",         "Celu",      "Cos",      "Elu",       "Erf",      "Exp",   "Gelu",
        "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Mish",     "Neg",   "Relu",
        "Selu",        "Sigmoid",   "Sin",      "Softplus",  "Softsign", "Swish", "Tanh"})
    cases.push_back({type, {x}});
  for (const char* type : {"Log", "Reciprocal", "Sqrt"}) cases.push_back({type, {x}, true});
  for (const char* type : {"Add", "Div", "Max", "Mean", "Min", "Mul", "Pow", "Sub", "Sum"}) {
    cases.push_back({type, {x, P({3, 1, 1})}, true});
    cases.push_back({type, {P({2, 1}), P({3, 1, 2})}, true});
  }
  cases.insert(cases.end(), {
                                {{"Cast", {{"to", I(1)}}}, {x}},
                                {{"Celu", {{"alpha", 2.0F}}}, {x}},
                                {"Clip", {x, MakeScalar(-1.0F), MakeScalar(2.0F)}},
                                {{"Gelu", {{"approximate", S("tanh")}}}, {x}},
                                {{"LeakyRelu", {{"alpha", -0.5F}}}, {x}},
                                {"PRelu", {x, P({3, 1, 1})}},
                                {"Pow", {x, MakeScalar<int64_t>(2)}},
                                {{"Swish", {{"alpha", 1.7F}}}, {x}},
                                {"Where", {Cast(Ints({1, 0}), DType::kBool), x, P({2, 1})}},
                            });
  return cases;
}

std::vector<Case> LayerCases() {
  const Tensor image = P({2, 4, 5, 6});
  const Attribute two = Shape{2, 2};
  const Attribute three = Shape{3, 3};
  const Attribute around = Shape{1, 1, 1, 1};
  const Tensor heads = P({1, 2, 3, 2});
  return {
      {{"Conv", {{"pads", around}}}, {image, P({3, 4, 3, 3}), P({3})}},
      {{"Conv", {{"strides", two}}}, {image, P({3, 4, 1, 1})}},
      {{"Conv", {{"auto_pad", S("SAME_UPPER")}, {"group", I(4)}, {"strides", two}}},
       {image, P({4, 1, 3, 3})}},
      {{"Conv", {{"group", I(4)}, {"pads", Shape{2, 2, 2, 2}}}}, {image, P({4, 1, 5, 5})}},
      {{"Conv",
        {{"dilations", Shape{2, 1}},
         {"group", I(2)},
         {"pads", Shape{0, 1, 2, 0}},
         {"strides", Shape{1, 3}}}},
       {image, P({6, 2, 2, 2})}},
      {{"Conv", {{"strides", Shape{2}}}}, {P({2, 2, 8}), P({3, 2, 3}), P({3})}},
      {"Conv", {P({1, 2, 3, 3, 3}), P({2, 2, 2, 2, 2})}},
      {{"ConvTranspose", {{"output_padding", Shape{1, 0}}, {"strides", two}}},
       {P({2, 2, 3, 2}), P({2, 3, 2, 2}), P({3})}},
      {{"ConvTranspose", {{"group", I(2)}, {"pads", around}, {"strides", two}}},
       {P({1, 4, 3, 3}), P({4, 1, 3, 3})}},
      {"MatMul", {P({2, 3, 4}), P({4, 5})}},
      {"MatMul", {P({2, 1, 3, 4}), P({3, 4, 2})}},
      {"MatMul", {P({4}), P({2, 4, 3})}},
      {"MatMul", {P({2, 3, 4}), P({4})}},
      {{"Gemm", {{"transB", I(1)}}}, {P({2, 3}), P({4, 3}), P({4})}},
      {{"Gemm", {{"alpha", 0.5F}, {"beta", 2.0F}, {"transA", I(1)}}},
       {P({3, 2}), P({3, 4}), P({2, 1})}},
      {{"Einsum", {{"equation", S("...ij,...kj->...ki")}}}, {P({2, 3, 4}), P({1, 2, 4})}},
      {{"Einsum", {{"equation", S("ij,k->ik")}}}, {P({2, 3}), P({4})}},
      {"Attention", {heads, heads, heads, P({3, 3})}},
      {{"Attention", {{"is_causal", I(1)}, {"kv_num_heads", I(2)}, {"q_num_heads", I(2)}}},
       {P({2, 3, 4}), P({2, 3, 4}), P({2, 3, 6})}},
      {{"MaxPool", {{"kernel_shape", three}, {"pads", around}, {"strides", two}}}, {image}},
      {{"MaxPool", {{"ceil_mode", I(1)}, {"kernel_shape", Shape{2}}, {"strides", Shape{2}}}},
       {P({2, 3, 5})}},
      {{"AveragePool", {{"kernel_shape", three}, {"pads", around}}}, {image}},
      {{"AveragePool",
        {{"count_include_pad", I(1)}, {"kernel_shape", three}, {"pads", around}, {"strides", two}}},
       {image}},
      {"GlobalAveragePool", {image}},
      {"GlobalMaxPool", {image}},
      {"Resize", {P({1, 2, 2, 3}), Tensor(), Floats({1, 1, 2, 2})}},
      {{"Resize", {{"mode", S("linear")}}},
       {P({1, 2, 3, 4}), Tensor(), Tensor(), Ints({1, 2, 5, 3})}},
  };
}

std::vector<Case> NormalizationCases() {
  const Tensor x = P({2, 4, 3, 2});
  const Tensor vector = P({4});
  std::vector<Case> cases = {
      {{"NormalizeChannels", {{"axis", I(1)}}}, {x, vector, vector}, false, 3},
      {{"NormalizeChannels", {{"axis", I(1)}}},
       {x, vector, vector, Floats({1, -1, 0, 2}), Floats({1, 2, 3, 4})}},
      {"LayerNormalization", {P({2, 3, 5}), P({5}), P({5})}},
      {{"LayerNormalization", {{"axis", I(2)}}}, {x, P({3, 2})}},
      {"RMSNormalization", {P({2, 3, 5}), P({5})}},
      {"InstanceNormalization", {x, vector, vector}},
      {{"GroupNormalization", {{"num_groups", I(2)}}}, {x, vector, vector}},
      {{"LpNormalization", {{"axis", I(1)}}}, {x}},
      {{"LpNormalization", {{"axis", I(1)}, {"p", I(1)}}}, {x}},
      {{"LRN", {{"alpha", 0.5F}, {"size", I(2)}}}, {x}},
      {{"Softmax", {{"axis", I(1)}}}, {x}},
      {"LogSoftmax", {x}},
  };
  for (const char* type : {"ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
                           "ReduceMin", "ReduceSum", "ReduceSumSquare"}) {
    cases.push_back({type, {x, Ints({2, 3})}});
    cases.push_back({{type, {{"keepdims", I(0)}}}, {x, Ints({1})}});
  }
  return cases;
}

std::vector<Case> MovementCases() {
  const Tensor x = P({1, 4, 2, 4});
  return {
      {{"Concat", {{"axis", I(1)}}}, {x, P({1, 2, 2, 4})}},
      {{"DepthToSpace", {{"blocksize", I(2)}}}, {x}},
      {{"SpaceToDepth", {{"blocksize", I(2)}}}, {x}},
      {"Expand", {P({3, 1}), Ints({2, 3, 2})}},
      {"Flatten", {x}},
      {"Gather", {P({5, 3}), MakeTensor<int32_t>({2, 2}, {4, 0, -1, 2})}},
      {{"Gather", {{"axis", I(1)}}}, {x, MakeScalar<int64_t>(2)}},
      {{"GatherElements", {{"axis", I(1)}}},
       {P({2, 3}), MakeTensor<int64_t>({2, 2}, {0, 0, 2, 1})}},
      {"GatherND", {P({2, 3, 2}), MakeTensor<int64_t>({2, 2}, {1, 2, 1, 2})}},
      {"Pad", {x, Ints({0, 0, 1, -1, 0, 1, 2, 1})}},
      {{"Pad", {{"mode", S("reflect")}}}, {x, Ints({0, 0, 1, 2, 0, 0, 1, 2})}},
      {"Reshape", {x, Ints({4, -1})}},
      {"Slice", {x, Ints({1, 3}), Ints({3, -5}), Ints({1, 3}), Ints({1, -2})}},
      {{"Split", {{"axis", I(1)}}}, {x, Ints({1, 3})}, false, 2},
      {"Squeeze", {x, Ints({0})}},
      {"Tile", {P({2, 3}), Ints({2, 2})}},
      {{"Transpose", {{"perm", Shape{2, 0, 3, 1}}}}, {x}},
      {"Unsqueeze", {x, Ints({1})}},
  };
}

std::vector<Case> AllCases() {
  std::vector<Case> all;
  for (const auto& some : {ElementwiseCases(), LayerCases(), NormalizationCases(), MovementCases()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

// Evenly spaced values in random order, so that no difference steps over a tie.
Tensor Spaced(std::mt19937& random, const Shape& shape, double low, double high) {
  std::vector<float> values(Product(shape));
  const double phase = std::uniform_real_distribution(0.2, 0.8)(random);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(low + (high - low) * (i + phase) / values.size());
  std::ranges::shuffle(values, random);
  return MakeTensor(shape, values);
}

// The gradients of the sum of `weights` times the first output, one for each parameter. With
// `channels_last`, parameters of rank 4 reach the operator in that layout.
std::vector<Tensor> Gradients(const Case& test, const std::vector<Tensor>& values,
                              const Tensor& weights, bool channels_last,
                              const SessionOptions& options) {
  Graph graph;
  Node node("node", test.op, {}, {"y", "second", "third"});
  node.outputs.resize(test.outputs);
  std::vector<std::string> parameters;
  std::vector<Tensor> inputs;
  std::vector<Tensor> types;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string name =
        node.inputs.emplace_back(values[i].defined() ? absl::StrCat("x", i) : "");
    if (HasData(test.operands[i])) graph.constants[name] = values[i];
    if (HasData(test.operands[i]) || name.empty()) continue;
    const bool moved = channels_last && values[i].rank() == 4;
    parameters.push_back(name);
    inputs.push_back(moved ? Must(Apply({"Transpose", {{"perm", Shape{0, 2, 3, 1}}}}, {values[i]}))
                           : values[i]);
    types.push_back(P(inputs.back().shape()));
    graph.inputs.push_back({"given_" + name, DType::kFloat32});
    graph.nodes.emplace_back(
        "move_" + name, moved ? Operator("Transpose", {{"perm", Shape{0, 3, 1, 2}}}) : "Identity",
        std::vector{"given_" + name}, std::vector{name});
  }
  graph.constants["weights"] = weights;
  graph.nodes.push_back(node);
  graph.nodes.push_back({"weigh", "Mul", {"y", "weights"}, {"loss"}});
  graph.outputs = {{"loss", DType::kFloat32}};
  Differentiated result = Must(Differentiate(graph, types, "loss", parameters));
  result.graph.outputs.clear();
  for (const std::string& gradient : result.gradients)
    result.graph.outputs.push_back({gradient, DType::kFloat32});
  return Must(Must(Session::Create(result.graph, options))->Run(inputs));
}

Tensor FiniteDifferences(const Case& test, std::vector<Tensor> values, size_t operand,
                         const Tensor& weights) {
  constexpr float kStep = 2e-3F;
  Tensor moved = values[operand] = Clone(values[operand]);
  Tensor slopes(DType::kFloat32, moved.shape());
  for (int64_t i = 0; i < moved.size(); ++i) {
    const float centre = moved.data<float>()[i];
    moved.data<float>()[i] = centre + kStep;
    const Tensor above = Must(Evaluate(test.op, values, test.outputs))[0];
    moved.data<float>()[i] = centre - kStep;
    const Tensor below = Must(Evaluate(test.op, values, test.outputs))[0];
    moved.data<float>()[i] = centre;
    double sum = 0;
    for (int64_t k = 0; k < weights.size(); ++k)
      sum += weights.data<float>()[k] * (above.data<float>()[k] - below.data<float>()[k]);
    slopes.data<float>()[i] = static_cast<float>(sum / (2 * kStep));
  }
  return slopes;
}

TEST(GradientsTest, MatchFiniteDifferences) {
  int number = 0;
  for (const Case& test : AllCases()) {
    SCOPED_TRACE(absl::StrCat(test.op.type, ", case ", number));
    std::mt19937 random(number++);
    const double reach = test.operands.size() == 1 ? 4 : 1.5;
    std::vector<Tensor> values = test.operands;
    for (Tensor& value : values) {
      if (value.defined() && !HasData(value))
        value = Spaced(random, value.shape(), test.positive ? 0.5 : -reach, reach);
    }
    const Tensor weights =
        RandomTensor(random, Must(Evaluate(test.op, values, test.outputs))[0].shape());
    std::vector<Tensor> expected;
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].defined() && !HasData(test.operands[i]))
        expected.push_back(FiniteDifferences(test, values, i, weights));
    }
    for (const auto& [channels_last, reference] :
         {std::pair{false, true}, {false, false}, {true, false}}) {
      const std::vector<Tensor> actual =
          Gradients(test, values, weights, channels_last, {.threads = 1, .reference = reference});
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(AllClose(actual[i], expected[i], 2e-3, 2e-3))
            << "parameter " << i << ", reference " << reference;
    }
  }
}

TEST(GradientsTest, EveryRuleHasACase) {
  std::set<std::string> tested = {"FakeQuantize"};
  for (const Case& test : AllCases()) tested.insert(test.op.type);
  EXPECT_THAT(DifferentiableTypes(), testing::ElementsAreArray(tested));
}

TEST(GradientsTest, FakeQuantizationFollowsTheFormulasOfLsq) {
  const std::vector<float> scales = {0.25F, 0.5F, 0.125F};
  const std::vector<float> zero_points = {0, 3, 7};
  const Case test{{"FakeQuantize", {{"axis", I(1)}, {"high", I(7)}, {"low", I(0)}}},
                  {P({2, 3, 5, 7}), P({3}), P({3})}};
  std::mt19937 random(1);
  const std::vector<Tensor> values = {RandomTensor(random, {2, 3, 5, 7}, -3, 3), Floats(scales),
                                      Floats(zero_points)};
  const Tensor dy = RandomTensor(random, values[0].shape());

  Tensor y(DType::kFloat32, dy.shape());
  Tensor dx(DType::kFloat32, dy.shape());
  std::vector<float> dscale(3);
  std::vector<float> dzero_point(3);
  const float factor = 1 / std::sqrt(2 * 5 * 7 * 7.0F);
  for (int64_t i = 0; i < dy.size(); ++i) {
    const int64_t c = i / 35 % 3;
    const float v = values[0].data<float>()[i] / scales[c];
    const float level = std::clamp(std::nearbyint(v), -zero_points[c], 7 - zero_points[c]);
    const bool inside = level == std::nearbyint(v);
    const float incoming = dy.data<float>()[i];
    y.data<float>()[i] = level * scales[c];
    dx.data<float>()[i] = inside ? incoming : 0;
    dscale[c] += incoming * (inside ? level - v : level) * factor;
    dzero_point[c] -= inside ? 0 : incoming * scales[c] * factor;
  }
  EXPECT_TRUE(AllClose(Must(Apply(test.op, values)), y, 0, 0));
  for (const bool channels_last : {false, true}) {
    const std::vector<Tensor> actual = Gradients(test, values, dy, channels_last, {});
    EXPECT_TRUE(AllClose(actual[0], dx, 0, 0));
    EXPECT_TRUE(AllClose(actual[1], Floats(dscale)));
    EXPECT_TRUE(AllClose(actual[2], Floats(dzero_point)));
  }
}

TEST(GradientsTest, LargeNormalizationsMatchOnnxAtAnyThreadCount) {
  std::mt19937 random(2);
  for (const Shape& shape : {Shape{3, 5, 9001}, Shape{20011, 7}}) {
    const Shape channels = {shape[1]};
    const Tensor x = RandomTensor(random, shape, 99, 101);
    const Tensor scale = RandomTensor(random, channels);
    const Tensor shift = RandomTensor(random, channels);
    const Operator op("NormalizeChannels", {{"axis", I(1)}});
    const Tensor alone = Must(Apply(op, {x, scale, shift}));
    EXPECT_TRUE(AllClose(alone,
                         Must(Apply({"BatchNormalization", {{"training_mode", I(1)}}},
                                    {x, scale, shift, scale, scale})),
                         1e-4));
    const ThreadScope threads(3);
    EXPECT_TRUE(Identical(Must(Apply(op, {x, scale, shift})), alone));
  }
}

Graph Chain(const std::vector<Node>& nodes) {
  Graph graph;
  graph.inputs = {{"w", DType::kFloat32}};
  graph.nodes = nodes;
  graph.outputs = {{"loss", DType::kFloat32}};
  return graph;
}

TEST(GradientsTest, AWeightThatIsUsedTwiceGetsTheSum) {
  const Graph graph =
      Chain({{"square", "Mul", {"w", "w"}, {"a"}}, {"add", "Add", {"a", "w"}, {"loss"}}});
  Differentiated result = Must(Differentiate(graph, std::vector{P({2})}, "loss", {"w"}));
  result.graph.outputs = {{result.gradients[0], DType::kFloat32}};
  EXPECT_TRUE(
      AllClose(Must(Must(Session::Create(result.graph))->Run(std::vector{Floats({2, -3})}))[0],
               Floats({5, -5})));
}

TEST(GradientsTest, AnOperatorWithoutAGradientIsNamed) {
  const std::vector<Tensor> types = {P({2})};
  EXPECT_THAT(Differentiate(Chain({{"down", "Floor", {"w"}, {"loss"}}}), types, "loss", {"w"}),
              FailsWith("node 'down' (Floor)"));
  const Graph through_integers = Chain({{"twice", "Add", {"w", "w"}, {"a"}},
                                        {"pick", "ArgMax", {"a"}, {"b"}},
                                        {"widen", {"Cast", {{"to", I(1)}}}, {"b"}, {"loss"}}});
  EXPECT_THAT(Differentiate(through_integers, types, "loss", {"w"}),
              FailsWith("node 'pick' (ArgMax)"));
}

TEST(GradientsTest, ConvolutionsRunBackwardOnOneDnn) {
  Graph graph = Chain({{"conv", "Conv", {"x", "w"}, {"loss"}}});
  graph.inputs.push_back({"x", DType::kFloat32});
  const std::vector<Tensor> types = {P({16, 16, 3, 3}), P({2, 16, 8, 8})};
  graph.nodes[0].outputs = {"y"};
  graph.nodes.push_back({"square", "Mul", {"y", "y"}, {"loss"}});
  Differentiated result = Must(Differentiate(graph, types, "loss", {"w", "x"}));
  result.graph.outputs = {{result.gradients[0], DType::kFloat32},
                          {result.gradients[1], DType::kFloat32}};
  std::vector<StepProfile> profile;
  Must(Must(Session::Create(result.graph))
           ->Run(std::vector{Tensor(DType::kFloat32, types[0].shape()),
                             Tensor(DType::kFloat32, types[1].shape())},
                 {.profile = &profile}));
  std::erase_if(profile, [](const StepProfile& step) { return step.multiply_adds == 0; });
  EXPECT_THAT(profile, testing::AllOf(testing::SizeIs(3),
                                      testing::Each(testing::Field(
                                          &StepProfile::kernel, testing::StartsWith("onednn:")))));
}

}  // namespace
}  // namespace octet::internal
