// BlockedLinear and RotaryEmbedding on every target, against their portable kernels.
#include <cmath>

#include "engine/packing.h"
#include "engine/session.h"
#include "graph/ir/builder.h"
#include "tests/kernels/targets/runnable.h"
#include "tests/support/graphs.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using Tensors = std::vector<Tensor>;

// Expects the same bits of every target, each from one step of the kernel `variant`.
Tensors RunOnAllTargets(const Graph& graph, const Tensors& inputs, const std::string& variant) {
  Tensors first;
  int threads = 0;
  for (const Isa isa : RunnableTargets()) {
    std::vector<StepProfile> profile;
    const Tensors outputs =
        Must(Must(Session::Create(graph, {.threads = 1 + threads++ % 3, .isa = isa}))
                 ->Run(inputs, {.profile = &profile}));
    std::erase_if(profile, [](const StepProfile& step) { return step.op == "Output"; });
    EXPECT_THAT(profile, testing::ElementsAre(testing::Field(
                             &StepProfile::kernel, absl::StrCat(Name(isa), ":", variant))));
    if (first.empty()) first = outputs;
    EXPECT_TRUE(std::ranges::equal(outputs, first, Identical)) << Name(isa);
  }
  return first;
}

Tensors RunReference(const Graph& graph, const Tensors& inputs) {
  return Must(Must(Session::Create(graph, {.reference = true}))->Run(inputs));
}

struct Layers {
  int bits;
  int64_t depth;
  int64_t group_size;
  bool round_input;
  int64_t widths = 70;  // Of both together.
  bool alike = false;   // The second has zero points and float16 scales too.
};

// Two layers on x. The first has zero points and float16 scales, then a bias and the residual r.
Graph MakeLayers(std::mt19937& random, const Layers& layers, int64_t width, int lowest_level = 0) {
  Graph graph;
  NamePool names;
  GraphBuilder builder(graph, names);
  graph.inputs = {{"x", DType::kFloat32}, {"r", DType::kFloat32}};
  const Operator op("BlockedLinear", {{"bits", int64_t{layers.bits}},
                                      {"depth", layers.depth},
                                      {"round_input", int64_t{layers.round_input}}});
  const int64_t groups = CeilDiv(layers.depth, layers.group_size);
  for (const bool first : {true, false}) {
    const int64_t rows = first ? width : layers.widths - width;
    const bool narrow_headers = first || layers.alike;
    const Tensor levels = RandomTensor(random, {rows, groups, layers.group_size * layers.bits / 8},
                                       lowest_level, 255, DType::kUint8);
    Tensor scales = RandomTensor(random, {rows, groups}, -0.004, 0.004);
    if (narrow_headers) scales = Cast(Cast(scales, DType::kFloat16), DType::kFloat32);
    std::vector<std::string> inputs = {"x", builder.Constant("w", levels),
                                       builder.Constant("s", scales)};
    if (narrow_headers) {
      inputs.push_back(builder.Constant(
          "z", RandomTensor(random, {rows, groups}, 0, (1 << layers.bits) - 1, DType::kUint8)));
    }
    std::string output = builder.Add(op, inputs);
    if (first) {
      output = builder.Add("Add", {builder.Constant("b", RandomTensor(random, {rows})), output});
      output = builder.Add("Add", {output, "r"});
    }
    graph.outputs.push_back({output, DType::kFloat32});
  }
  return graph;
}

// What the kernel's documentation says of its input.
Tensor Rounded(const Tensor& input, const Layers& layers) {
  Tensor rounded = Clone(input);
  for (int64_t row = 0; row < input.size(); row += layers.depth) {
    for (int64_t first = 0, count = 0; first < layers.depth; first += count) {
      count = std::min(
          {int64_t{32}, layers.group_size - first % layers.group_size, layers.depth - first});
      const std::span<float> block = rounded.values<float>().subspan(row + first, count);
      float top = 0;
      for (const float value : block) top = std::max(top, std::abs(value));
      for (float& value : block) value = std::nearbyint(value * (127 / top)) * (top / 127);
    }
  }
  return rounded;
}

TEST(BlockedLayers, OfOddShapesMatchTheirDefinition) {
  std::mt19937 random(4);
  const auto draw = [&](const Shape& choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 64; ++trial) {
    const Layers layers{trial % 2 == 0 ? 4 : 8,         draw({1, 31, 64, 75, 200}),
                        draw({8, 16, 32, 32, 42, 128}), trial % 3 != 0,
                        draw({70, 181, 300}),           trial % 8 < 6};
    const int64_t rows = draw({1, 1, 2, 3, 4, 5, 16, 23});
    const int64_t width = draw({1, 7, 16, 33, 64});
    SCOPED_TRACE(absl::StrCat("trial ", trial));
    const Graph graph = MakeLayers(random, layers, width);
    Tensors inputs = {RandomTensor(random, {1, rows, layers.depth}),
                      RandomTensor(random, {1, rows, width})};
    const Tensors actual = RunOnAllTargets(
        graph, inputs, absl::StrCat("blocked", layers.bits, layers.round_input ? "" : "_float"));
    if (layers.round_input) inputs[0] = Rounded(inputs[0], layers);
    const Tensors expected = RunReference(graph, inputs);
    for (size_t i = 0; i < 2; ++i) EXPECT_TRUE(AllClose(actual[i], expected[i]));
  }
}

int64_t BytesOfConstants(const Graph& graph) {
  std::map<const void*, size_t> storage;
  for (const auto& [name, constant] : graph.constants) storage[constant.data()] = constant.bytes();
  size_t bytes = 0;
  for (const auto& [address, size] : storage) bytes += size;
  return static_cast<int64_t>(bytes);
}

// The packed graph has no other large constants than panels, packs nothing more, and gives the same
// bits. On kernels that do not take its panels it is still right.
void ExpectPacksAlike(const Graph& graph, const Tensors& inputs, int64_t most_bytes) {
  for (const Isa isa : RunnableTargets()) {
    SCOPED_TRACE(Name(isa));
    const SessionOptions options{.threads = 2, .isa = isa};
    Graph packed = graph;
    PackWeights(packed, options);
    EXPECT_LE(BytesOfConstants(packed), most_bytes);
    const auto session = Must(Session::Create(packed, options));
    const Tensors expected = Must(Must(Session::Create(graph, options))->Run(inputs));
    EXPECT_TRUE(std::ranges::equal(Must(session->Run(inputs)), expected, Identical));
    EXPECT_EQ(session->pack_count(), 0);
    const Isa other = isa == Isa::kAvx2 ? Isa::kEmulated : Isa::kAvx2;
    if (!CanRun(other)) continue;
    const Tensors elsewhere = Must(Must(Session::Create(packed, {.isa = other}))->Run(inputs));
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(AllClose(elsewhere[i], expected[i]));
  }
}

TEST(PackedWeights, ReplaceBlockedOnesAndTheirTiedTables) {
  if (!CanRun(Isa::kAvx2)) GTEST_SKIP() << "the blocked kernels need AVX2";
  std::mt19937 random(8);
  const auto draw = [&](const Shape& choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(absl::StrCat("trial ", trial));
    const Layers layers{trial % 2 == 0 ? 4 : 8, draw({1, 31, 75, 200}), draw({8, 32, 42, 128}),
                        false};
    const int64_t width = draw({7, 33, 64});
    Graph graph = MakeLayers(random, layers, width);
    graph.inputs.push_back({"i", DType::kInt64});
    for (Node node : std::vector(graph.nodes)) {
      if (!node.Is("BlockedLinear")) continue;
      node.op = {"BlockedGather", {{"bits", int64_t{layers.bits}}, {"depth", layers.depth}}};
      node.inputs[0] = "i";
      node.name += "/table";
      node.outputs[0] += "/rows";
      graph.outputs.push_back({node.output(), DType::kFloat32});
      graph.nodes.insert(graph.nodes.begin(), node);
    }
    // At most 128 padded columns, each with up to 32 values and 5 bytes of header to a block.
    const int64_t blocks = CeilDiv(layers.depth, layers.group_size) *
                           CeilDiv(std::min(layers.group_size, layers.depth), 32);
    ExpectPacksAlike(graph,
                     {RandomTensor(random, {3, layers.depth}), RandomTensor(random, {3, width}),
                      RandomTensor(random, {2, 9}, -6, 5, DType::kInt64)},
                     128 * blocks * (4 * layers.bits + 5) + 4 * width);
  }
}

TEST(PackedWeights, ReplaceLargeFloatOnes) {
  if (!CanRun(Isa::kAvx2)) GTEST_SKIP() << "the float kernels need AVX2";
  std::mt19937 random(9);
  Graph graph = ParseGraph(
      "g (float[?,259] x, float[259,261] w, float[261] b, float[259,261] v) => (float[] y, float[] "
      "z) "
      "{ p = MatMul(x, w) q = Add(p, b) r = Relu(q) y = Gemm<transB = 1>(r, v) z = MatMul(y, w) }");
  for (const Port& port : std::span(graph.inputs).subspan(1))
    graph.constants[port.name] = RandomTensor(random, *port.shape, -0.05, 0.05);
  graph.inputs.resize(1);
  for (const int64_t rows : {1, 7})
    ExpectPacksAlike(graph, {RandomTensor(random, {rows, 259})}, 4 * (2 * 288 + 1) * 261);
}

TEST(BlockedLayers, NeverSaturateAndPassOnNaN) {
  std::mt19937 random(5);
  for (const int bits : {4, 8}) {
    const Graph graph = MakeLayers(random, {bits, 64, 32, true}, 20, 255);
    Tensors inputs = {RandomTensor(random, {17, 64}, 1, 1), RandomTensor(random, {17, 20})};
    std::fill_n(inputs[0].data<float>() + 64, 64, -1.0F);
    std::fill_n(inputs[0].data<float>() + 128, 64, 0.0F);
    const Tensors actual = RunOnAllTargets(graph, inputs, absl::StrCat("blocked", bits));
    EXPECT_TRUE(AllClose(actual[0], RunReference(graph, inputs)[0], 1e-4));
    inputs[0].data<float>()[200] = NAN;
    EXPECT_TRUE(AllClose(Must(Must(Session::Create(graph))->Run(inputs))[0],
                         RunReference(graph, inputs)[0], 1e-4));
  }
}

TEST(BlockedLayers, TakeManyRowsInPasses) {
  if (!CanRun(Isa::kAvx2)) GTEST_SKIP() << "the blocked kernels need AVX2";
  std::mt19937 random(6);
  const Layers layers{4, 1024, 32, true};
  const Graph graph = MakeLayers(random, layers, 17);
  const Tensors inputs = {RandomTensor(random, {451, 1024}), RandomTensor(random, {451, 17})};
  EXPECT_TRUE(AllClose(Must(Must(Session::Create(graph, {.threads = 2}))->Run(inputs))[0],
                       RunReference(graph, {Rounded(inputs[0], layers), inputs[1]})[0]));
}

TEST(RotaryEmbedding, TakesEveryFormOfTheOperator) {
  std::mt19937 random(7);
  for (const char* text : {
           "g (float[2,3,5,22] x, float[2,5,11] c, float[2,5,11] s) => (float[] y) "
           "{ y = RotaryEmbedding(x, c, s) }",
           "g (float[2,5,66] x, float[4,9] c, float[4,9] s, int64[1,5] p) => (float[] y) "
           "{ y = RotaryEmbedding<num_heads = 3, rotary_embedding_dim = 18, interleaved = 1>(x, c, "
           "s, p) }",
       }) {
    const Graph graph = ParseGraph(text, 23);
    Tensors inputs;
    for (const Port& port : graph.inputs)
      inputs.push_back(RandomTensor(random, *port.shape, 0, 3, port.dtype));
    EXPECT_TRUE(
        AllClose(RunOnAllTargets(graph, inputs, "rotary")[0], RunReference(graph, inputs)[0]));
    if (inputs.size() < 4) continue;
    inputs[3].data<int64_t>()[2] = 4;
    EXPECT_THAT(Must(Session::Create(graph))->Run(inputs), FailsWith("position 4 is outside"));
  }
}

}  // namespace
}  // namespace octet::internal
