// Decoders on the kernel for caches, against the same graphs run node by node.
#include <cmath>
#include <set>
#include <tuple>

#include "absl/strings/str_replace.h"
#include "engine/generation/stream.h"
#include "engine/simplify.h"
#include "tests/engine/generation/decoders.h"
#include "tests/kernels/targets/runnable.h"
#include "tests/support/graphs.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using Tensors = std::vector<Tensor>;

Graph Simplified(const std::string& text) {
  Graph graph = ParseGraph(text, 23);
  Must(Simplify(graph));
  return graph;
}

// The ids, mask and positions of each call. The last of the batch is padded on the left.
std::vector<Tensors> Calls(int64_t batch, const Shape& lengths, int64_t padding) {
  std::mt19937 random(2);
  std::vector<Tensors> calls;
  int64_t total = 0;
  for (const int64_t length : lengths) {
    Tensor positions(DType::kInt64, {batch, length});
    for (int64_t i = 0; i < positions.size(); ++i)
      positions.data<int64_t>()[i] = total + i % length;
    total += length;
    Tensor mask = RandomTensor(random, {batch, total}, 1, 1, DType::kInt64);
    std::fill_n(mask.data<int64_t>() + (batch - 1) * total, std::min(padding, total), 0);
    calls.push_back({RandomTensor(random, {batch, length}, 0, kVocabulary - 1, DType::kInt64), mask,
                     positions});
  }
  return calls;
}

struct Outcome {
  Tensors logits;
  Tensors caches;  // If they were passed by hand.
  std::set<std::string> kernels;
};

Outcome Generate(const Graph& graph, const SessionOptions& options,
                 const std::vector<Tensors>& calls, bool by_hand) {
  const auto session = Must(Session::Create(graph, options));
  const auto stream = Must(Stream::Create(*session, 300, {}));
  Shape empty = *graph.inputs.back().shape;
  empty[0] = calls[0][0].shape()[0];
  empty[2] = 0;
  Outcome outcome{
      .caches = Tensors(2 * kDecoderLayers, by_hand ? Tensor(DType::kFloat32, empty) : Tensor())};
  std::vector<StepProfile> profile;
  for (Tensors inputs : calls) {
    inputs.insert(inputs.end(), outcome.caches.begin(), outcome.caches.end());
    const RunOptions run{.profile = &profile};
    const Tensors outputs = Must(by_hand ? session->Run(inputs, run) : stream->Run(inputs, run));
    outcome.logits.push_back(outputs[0]);
    std::copy(outputs.begin() + 1, outputs.end(), outcome.caches.begin());
  }
  for (const StepProfile& step : profile) outcome.kernels.insert(step.kernel);
  return outcome;
}

void ExpectClose(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_TRUE(AllClose(actual[i], expected[i], 1e-4, 1e-4)) << "at " << i;
}

class Decoders : public testing::Test {
 protected:
  void SetUp() override {
    if (!CanRun(Isa::kAvx2)) GTEST_SKIP() << "the kernel for caches needs AVX2";
  }
};

TEST_F(Decoders, OfEveryFormGiveTheSameBitsOnEveryTargetWithAStateOrWithout) {
  struct Case {
    DecoderForm form;
    int64_t batch;
    Shape lengths;
    int64_t padding;
  };
  const Case cases[] = {
      {{DecoderForm::kOptimum, 2, 3, 8}, 2, {7, 1, 119, 1, 1, 3, 6}, 3},
      {{DecoderForm::kOptimum, 1, 1, 36}, 1, {1, 1, 140, 1}, 0},
      {{DecoderForm::kEager, 3, 1, 6}, 2, {5, 1, 126, 2}, 2},
      {{DecoderForm::kAfterConcat, 1, 26, 2}, 2, {4, 4, 130, 1}, 129},
      {{DecoderForm::kWithPast, 2, 2, 18}, 2, {9, 1, 125, 1}, 4},
      {{DecoderForm::kWithPast, 1, 2, 4, 5}, 1, {3, 1, 258, 1, 2}, 0},
      // By hand, caches this large are written past the CPU's own.
      {{DecoderForm::kWithPast, 3, 1, 38}, 2, {151, 1, 6, 1}, 0},
  };
  for (const auto& [form, batch, lengths, padding] : cases) {
    SCOPED_TRACE(absl::StrCat("form ", form.kind, " of depth ", form.depth));
    const std::string text = DecoderText(form);
    const Graph graph = Simplified(text);
    const std::vector<Tensors> calls = Calls(batch, lengths, padding);
    const Outcome expected = Generate(ParseGraph(text, 23), {.reference = true}, calls, true);
    const Outcome by_hand = Generate(graph, {.threads = 2}, calls, true);
    ExpectClose(by_hand.logits, expected.logits);
    ExpectClose(by_hand.caches, expected.caches);
    int threads = 0;
    for (const Isa isa : RunnableTargets()) {
      const Outcome held =
          Generate(graph, {.threads = 1 + threads++ % 2 * 2, .isa = isa}, calls, false);
      EXPECT_TRUE(std::ranges::equal(held.logits, by_hand.logits, Identical)) << Name(isa);
      EXPECT_THAT(held.kernels, Contains(absl::StrCat(Name(isa), ":cached_attention")));
      EXPECT_THAT(held.kernels, Contains(absl::StrCat(Name(isa), ":rotary")));
      EXPECT_THAT(held.kernels, Not(Contains(HasSubstr(":attention"))));
    }
  }
}

TEST_F(Decoders, PlanOnceForAllTokens) {
  for (const auto kind : {DecoderForm::kOptimum, DecoderForm::kEager, DecoderForm::kAfterConcat,
                          DecoderForm::kWithPast}) {
    const Graph graph = Simplified(DecoderText({kind}));
    for (const bool by_hand : {false, true}) {
      std::vector<std::string> log;
      const auto keep = [&](bool, std::string_view message) { log.emplace_back(message); };
      Generate(graph, {.threads = 1, .log = keep}, Calls(1, {3, 1, 1, 1, 3, 1, 1}, 0), by_hand);
      EXPECT_THAT(log, testing::ElementsAre(HasSubstr("recorded"), HasSubstr("planned"),
                                            HasSubstr("recorded"), HasSubstr("planned")));
    }
  }
}

TEST_F(Decoders, ThatOnlyLookLikeAttentionRunAsTheyAreWritten) {
  const std::string text = DecoderText({DecoderForm::kOptimum});
  using Edits = std::vector<std::pair<std::string_view, std::string_view>>;
  for (const Edits& edits : {
           // The heads are tiled, not repeated.
           Edits{{"cache_heads, group", "group, cache_heads"}, {"\", two)", "\", one)"}},
           Edits{{"Mul(keys_1, root)", "Mul(keys_1, column_speeds)"},
                 {"cos = ", "column_speeds = Unsqueeze(speeds, one) cos = "}},
           Edits{{"Softmax(t_0)", "Softmax<axis = 1>(t_0)"}},
           Edits{{"Add(s_1, m_1)", "Add(s_1, peak)"}, {"qm_1 = ", "peak = ReduceMax(x_1) qm_1 = "}},
       }) {
    SCOPED_TRACE(edits[0].second);
    const Graph graph = Simplified(absl::StrReplaceAll(text, edits));
    const std::vector<Tensors> calls = Calls(1, {3, 1, 2}, 0);
    const Outcome held = Generate(graph, {.threads = 1}, calls, false);
    ExpectClose(held.logits, Generate(graph, {.reference = true}, calls, true).logits);
    EXPECT_THAT(held.kernels, Not(Contains(HasSubstr("cached_attention"))));
  }
}

TEST_F(Decoders, NoticeWhenTheLengthChangesTheirLayers) {
  // The logits are cut to the length of the cache.
  const Graph graph = Simplified(absl::StrReplaceAll(
      DecoderText({}), {{"logits = MatMul(x_2, head)",
                         "all = MatMul(x_2, head) logits = Slice(all, zero, total, two)"}}));
  const std::vector<Tensors> calls = Calls(1, {2, 1, 1, 1}, 0);
  const Outcome held = Generate(graph, {.threads = 1}, calls, false);
  ExpectClose(held.logits, Generate(graph, {.reference = true}, calls, true).logits);
  EXPECT_THAT(held.kernels, Contains(HasSubstr("cached_attention")));
}

TEST_F(Decoders, RefuseCachesAndMasksOfTheWrongShape) {
  for (const auto kind : {DecoderForm::kOptimum, DecoderForm::kWithPast}) {
    const auto session = Must(Session::Create(Simplified(DecoderText({kind})), {.threads = 1}));
    Tensors good = Calls(1, {4, 1}, 0)[1];
    good.resize(3 + 2 * kDecoderLayers, Tensor(DType::kFloat32, {1, 2, 4, 8}));
    const auto run_with = [&](size_t input, const Tensor& value) {
      Tensors inputs = good;
      inputs[input] = value;
      Must(session->Run(good));
      return session->Run(inputs);
    };
    EXPECT_THAT(run_with(4, Tensor(DType::kFloat32, {1, 3, 4, 8})),
                FailsWith("input 'past_key_values.0.value' is float32[1,3,4,8]"));
    EXPECT_THAT(run_with(6, Tensor(DType::kFloat32, {1, 2, 3, 8})),
                FailsWith("cache 'past_key_values.1.value' is float32[1,2,3,8]"));
    EXPECT_THAT(run_with(3, Tensor(DType::kFloat32, {2, 2, 4, 8})), FailsWith("[2,2,4,8]"));
    EXPECT_THAT(run_with(1, Tensor(DType::kInt64, {1, 9})), FailsWith("[1,1,1,9]"));
  }
}

TEST_F(Decoders, ThatAreMergedKeepTheEncodersCaches) {
  const Graph graph = Simplified(MergedDecoderText());
  const auto reference = Must(Session::Create(graph, {.reference = true}));
  const auto session = Must(Session::Create(graph, {.threads = 2}));
  const auto stream = Must(Stream::Create(*session, 8, {}));
  std::mt19937 random(3);
  for (const int64_t frames : {150, 3}) {
    stream->Reset();
    const Tensor encoded = RandomTensor(random, {2, 1, frames, 4});
    Tensors caches(4, Tensor(DType::kFloat32, {2, 1, 0, 4}));
    for (int call = 0; call < 4; ++call) {
      Tensors inputs = {RandomTensor(random, {2, 1, call == 0 ? 3 : 1, 4}), encoded};
      Tensors held = inputs;
      held.resize(7);
      inputs.insert(inputs.end(), caches.begin(), caches.end());
      inputs.push_back(MakeScalar(call > 0).Reshaped({1}));
      const Tensors expected = Must(reference->Run(inputs));
      std::copy_n(expected.begin() + 1, call == 0 ? 4 : 2, caches.begin());
      std::vector<StepProfile> profile;
      ExpectClose(Must(stream->Run(held, {.profile = &profile})), {expected[0]});
      ExpectClose(Must(session->Run(inputs)), expected);
      EXPECT_EQ(std::ranges::count(profile, "CachedAttention", &StepProfile::op), call > 0 ? 2 : 0);
    }
    EXPECT_EQ(stream->length(), 6);
  }
}

// Attention over a growing cache, then over an encoder's, then a dynamic layer that changes
// nothing.
Graph WithEncoder(int64_t depth, bool per_row) {
  Graph graph = ParseGraph(
      absl::StrReplaceAll(R"(
      g (float[2,2,S,DEPTH] x, float[2,2,P,DEPTH] "PAST.key", float[2,2,P,DEPTH] "PAST.value",
         float[2,2,F,DEPTH] "PAST.encoder.key", float[2,2,F,DEPTH] "PAST.encoder.value") =>
        (float[] y, float[2,2,T,DEPTH] "present.0.key", float[2,2,T,DEPTH] "present.0.value",
         float[2,2,F,DEPTH] ek2, float[2,2,F,DEPTH] ev2) {
        "present.0.key" = Concat<axis = 2>("PAST.key", x) "present.0.value" = Concat<axis = 2>("PAST.value", x)
        own = Attention(x, "present.0.key", "present.0.value")
        ek2 = Identity("PAST.encoder.key") ev2 = Identity("PAST.encoder.value")
        mixed = Attention(own, "PAST.encoder.key", "PAST.encoder.value") y = Neg(mixed)
      })",
                          {{"PAST", "past_key_values.0"}, {"DEPTH", absl::StrCat(depth)}}),
      23);
  Tensor identity(DType::kInt8, {depth, depth});
  for (int64_t i = 0; i < depth; ++i) identity.data<int8_t>()[i * depth + i] = 1;
  graph.constants["identity"] = identity;
  graph.constants["one"] = MakeScalar(1.0F);
  graph.nodes.back().op = {"DynamicLinear", {{"per_row", per_row ? 1 : 0}}};
  graph.nodes.back().inputs = {"mixed", "identity", "one"};
  return graph;
}

TEST_F(Decoders, RoundAnEncodersCachesOnlyWhereEightBitsHideIt) {
  std::mt19937 random(4);
  for (const auto& [depth, frames, size] :
       {std::tuple(7, 150, 1.0), {32, 256, 1e9}, {20, 3, 1e-12}, {16, 129, 1.0}}) {
    for (const bool per_row : {true, false}) {
      SCOPED_TRACE(absl::StrCat("depth ", depth, per_row ? " by rows" : ""));
      const Graph graph = WithEncoder(depth, per_row);
      const Tensor empty(DType::kFloat32, {2, 2, 0, depth});
      Tensors inputs = {RandomTensor(random, {2, 2, depth == 20 ? 9 : 1, depth}), empty, empty,
                        RandomTensor(random, {2, 2, frames, depth}, -3, 3),
                        RandomTensor(random, {2, 2, frames, depth}, -size, size)};
      const bool has_nan = depth == 16 && per_row;
      if (has_nan) inputs[4].data<float>()[5] = NAN;
      const auto session = Must(Session::Create(graph, {.threads = 2}));
      const Tensors by_hand = Must(session->Run(inputs));
      const Tensor exact = Must(Must(Session::Create(graph, {.reference = true}))->Run(inputs))[0];
      EXPECT_TRUE(Identical(by_hand[4], inputs[4]));
      // A level of the last layer may flip.
      const double top = std::ranges::max(exact.values<float>().last(3 * depth));
      EXPECT_TRUE(AllClose(by_hand[0], exact, top / 30, 0));
      if (!has_nan) {
        EXPECT_GT(SqnrOf(by_hand[0], exact), 45);
      }
      for (const Isa isa : RunnableTargets()) {
        const auto other = Must(Session::Create(graph, {.threads = 3, .isa = isa}));
        const auto stream =
            Must(Stream::Create(*other, 300,
                                {{"past_key_values.0.encoder.key", "ek2", inputs[3]},
                                 {"past_key_values.0.encoder.value", "ev2", inputs[4]}}));
        const Tensor held = Must(stream->Run({inputs[0], {}, {}, {}, {}}, {}))[0];
        EXPECT_TRUE(AllClose(held, by_hand[0], 0, 0)) << Name(isa);
      }
      // The digits of the keys that float16 lacks matter only in float32.
      Tensors rounded = inputs;
      rounded[3] = Cast(Cast(inputs[3], DType::kFloat16), DType::kFloat32);
      EXPECT_EQ(AllClose(Must(session->Run(rounded))[0], by_hand[0], 0, 0) ? 1 : 0,
                per_row ? 1 : 0);
    }
  }
}

}  // namespace
}  // namespace octet::internal
