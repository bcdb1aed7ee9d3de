#include <random>

#include "engine/plan/memory_planner.h"
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;

absl::StatusOr<std::vector<Tensor>> RunText(const std::string& text,
                                            const std::vector<Tensor>& inputs,
                                            const RunOptions& options = {}) {
  return Must(Session::Create(ParseGraph(text)))->Run(inputs, options);
}

TEST(Session, NamesBothShapesOfAWrongInput) {
  EXPECT_THAT(RunText("g (float[N,3] x) => (float[N,3] y) { y = Relu(x) }",
                      {Tensor(DType::kFloat32, {2, 4})}),
              FailsWith("input 'x' is float32[2,4], but the model takes float32[N,3]"));
}

TEST(Session, NamesTheNodeWhoseShapesDisagree) {
  EXPECT_THAT(RunText("g (float[N] x, float[M] z) => (float[N] y) { [sum] y = Add(x, z) }",
                      {Tensor(DType::kFloat32, {2}), Tensor(DType::kFloat32, {3})}),
              FailsWith("node 'sum' (Add) with inputs float32[2], float32[3]"));
}

TEST(Session, OutputsShareNoMemoryWithInputsOrEachOther) {
  const Tensor input = MakeVector<float>({1, -2});
  const auto outputs = Must(RunText(
      "g (float[2] x) => (float[2] x, float[2] a, float[2] b) { a = Relu(x)  b = Identity(a) }",
      {input}));
  EXPECT_NE(outputs[0].data(), input.data());
  EXPECT_NE(outputs[1].data(), outputs[2].data());
  EXPECT_THAT(ToFloats(outputs[2]), ElementsAre(1, 0));
}

TEST(Session, WritesToTheCallersBuffers) {
  const std::string text = "g (float[2] x) => (float[2] y) { y = Relu(x) }";
  const std::vector<Tensor> buffers = {Tensor(DType::kFloat32, {2})};
  Must(RunText(text, {MakeVector<float>({3, -2})}, {.outputs = buffers}));
  EXPECT_THAT(ToFloats(buffers[0]), ElementsAre(3, 0));
  const std::vector<Tensor> short_buffers = {Tensor(DType::kFloat32, {1})};
  EXPECT_THAT(RunText(text, {MakeVector<float>({3, -2})}, {.outputs = short_buffers}),
              FailsWith("its buffer is float32[1]"));
}

TEST(Session, RunsOnEmptyTensors) {
  const Graph graph = MakeGraph("float[0,4] x, float[2,3] z, float[4,3] w",
                                "a = MatMul(x, w)  y = Concat <axis = 0> (a, z)");
  const Outcome outcome = RunBothWays(graph);
  EXPECT_TRUE(AllClose(outcome.actual, outcome.expected));
}

TEST(Session, ANewSequenceLengthPacksNothing) {
  const Graph graph = MakeGraph("float[1,N,64] x, int8[64,96] w",
                                "a = QDQ(x, 0.01, 128)  k = DQ(w, 0.01)  y = MatMul(a, k)");
  const auto session = Must(Session::Create(graph, {.max_cached_plans = 1}));
  int64_t packed = 0;
  for (int64_t length : {16, 1, 7, 200}) {
    Must(session->Run(std::vector{Tensor(DType::kFloat32, {1, length, 64})}));
    if (packed == 0) packed = session->pack_count();
    EXPECT_EQ(session->pack_count(), packed) << length;
  }
  EXPECT_GT(packed, 0);
}

TEST(Session, TapsShowValuesInsideFusedGroups) {
  const Graph graph =
      MakeGraph("float[1,3,4,5] x, float[2,3,1,1] w", "a = Conv(x, w)  y = Relu(a)");
  std::mt19937 random(3);
  const std::vector<Tensor> inputs = {RandomTensor(random, {1, 3, 4, 5})};
  std::map<std::string, std::vector<Tensor>> seen;
  const auto keep = [&](const Tap& tap) {
    seen[tap.name].push_back(tap.Copy());
    return absl::OkStatus();
  };
  for (bool reference : {false, true})
    Must(Must(Session::Create(graph, {.reference = reference, .taps = {"x", "a"}}))
             ->Run(inputs, {.on_tap = keep}));
  ASSERT_EQ(seen["a"].size(), 2);
  EXPECT_TRUE(AllClose(seen["a"][0], seen["a"][1]));
  EXPECT_TRUE(AllClose(seen["x"][0], inputs[0]));
}

TEST(ControlFlow, ALoopCarriesStateAndStacksOutputs) {
  const std::string text = R"(g (int64 n, float[2] x) => (float[2] y, float[N,2] all) {
    y, all = Loop(n, , x) <body = b (int64 i, bool c, float[2] s) => (bool c2, float[2] t, float[2] u) {
      c2 = Identity(c)  t = Add(s, x)  u = Neg(t) }> })";
  const auto outputs = Must(RunText(text, {MakeScalar<int64_t>(2), MakeVector<float>({1, 2})}));
  EXPECT_THAT(ToFloats(outputs[0]), ElementsAre(3, 6));
  EXPECT_THAT(ToFloats(outputs[1]), ElementsAre(-2, -4, -3, -6));
  EXPECT_EQ(Must(RunText(text, {MakeScalar<int64_t>(0), MakeVector<float>({1, 2})}))[1].shape(),
            (Shape{0, 2}));
  EXPECT_THAT(RunText(text, {MakeScalar<int64_t>(INT64_MAX), MakeVector<float>({1, 2})}),
              FailsWith("limit"));
  const std::atomic<bool> cancel = true;
  EXPECT_THAT(RunText(text, {MakeScalar<int64_t>(INT64_MAX), MakeVector<float>({1, 2})},
                      {.cancel = &cancel}),
              FailsWith("cancelled"));
}

TEST(ControlFlow, ABranchRunsInInt8) {
  const Outcome outcome = RunBothWays(MakeGraph("float[2,4] x", R"(
    m = ReduceMax(x)  c = Less(m, six)
    y = If(c) <then_branch = t () => (float[] r) <int8[4,1] k = {1,2,3,4}, float s = {0.01}, uint8 z = {128}> {
                 q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)  b = DequantizeLinear(k, s)  r = MatMul(a, b) },
               else_branch = e () => (float[] o) { o = Neg(x) }>)"));
  EXPECT_TRUE(AllClose(outcome.actual, outcome.expected));
  EXPECT_TRUE(outcome.profile.back().int8 && outcome.profile.back().op == "MatMul");
}

TEST(MemoryPlanner, NeverOverlapsLiveBuffersAndReusesDeadOnes) {
  std::mt19937 random(4);
  std::vector<Lifetime> buffers;
  buffers.reserve(300);
  for (size_t step = 0; step < 300; ++step)
    buffers.push_back({random() % 1000, step, step + random() % 8});
  const ArenaLayout layout = PlanArena(buffers);
  EXPECT_LT(layout.bytes, 16 * 1024);
  for (size_t a = 0; a < buffers.size(); ++a) {
    for (size_t b = a + 1; b < buffers.size() && buffers[b].first_step <= buffers[a].last_step;
         ++b) {
      EXPECT_TRUE(layout.offsets[a] + buffers[a].bytes <= layout.offsets[b] ||
                  layout.offsets[b] + buffers[b].bytes <= layout.offsets[a]);
    }
  }
}

}  // namespace
}  // namespace octet::internal
