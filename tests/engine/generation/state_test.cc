// States, through the C++ and the C API.
#include "octet/state.h"

#include <numeric>
#include <thread>

#include "absl/strings/str_replace.h"
#include "octet/octet.h"
#include "tests/engine/generation/decoders.h"
#include "tests/support/onnx_text.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename T>
T Value(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

Model Load(const std::string& text) {
  const std::string bytes = OnnxFromText(text, 23);
  return Value(Model::LoadFromMemory(bytes.data(), bytes.size(), {.threads = 1}));
}

Result<std::vector<Tensor>> Feed(const Model& model, State& state, const Shape& ids,
                                 const std::atomic<bool>* cancel = nullptr) {
  const int64_t count = std::ssize(ids);
  const Shape mask(state.length() + count, 1);
  Shape positions(count);
  std::iota(positions.begin(), positions.end(), state.length());
  return model.Run({{"input_ids", TensorView(ids.data(), {1, count})},
                    {"attention_mask", TensorView(mask.data(), {1, std::ssize(mask)})},
                    {"position_ids", TensorView(positions.data(), {1, count})}},
                   {cancel, &state});
}

// The logits of `next`, in a new state that has read `ids`.
Tensor After(const Model& model, const Shape& ids, int64_t next) {
  State state = Value(model.NewState());
  Value(Feed(model, state, ids));
  return Value(Feed(model, state, {next}))[0];
}

// One whose caches stay in place, and one whose attention is not recognized.
std::vector<Model> BothKinds() {
  const std::string text = DecoderText({});
  return {Load(text), Load(absl::StrReplaceAll(text, {{"IsNaN(p_0)", "Less(p_0, nothing)"}}))};
}

constexpr const char* kRunningSum =
    R"(g (float[B,2] x, float[1,?,2] h) => (float[B,2] y, float[1,B,2] next)
    <int64[1] zero = {0}> { next = Add(h, x) y = Squeeze(next, zero) })";

TEST(States, AreIndependentAndCanBeCutBackAndReset) {
  for (const Model& model : BothKinds()) {
    State first = Value(model.NewState());
    State second = Value(model.NewState());
    ASSERT_EQ(first.inputs().size(), 3);
    ASSERT_EQ(first.outputs().size(), 1);
    Value(Feed(model, first, {1, 2, 3, 4}));
    Value(Feed(model, second, {9, 8}));
    EXPECT_TRUE(AllClose(Value(Feed(model, first, {5}))[0], After(model, {1, 2, 3, 4}, 5)));
    EXPECT_TRUE(AllClose(Value(Feed(model, second, {5}))[0], After(model, {9, 8}, 5)));
    ASSERT_TRUE(first.Truncate(2));
    EXPECT_TRUE(AllClose(Value(Feed(model, first, {7}))[0], After(model, {1, 2}, 7)));
    EXPECT_THAT(first.Truncate(4).error().message, HasSubstr("since it holds 3"));
    first.Reset();
    EXPECT_EQ(first.length(), 0);
    Value(Feed(model, first, {6}));
    EXPECT_TRUE(AllClose(Value(Feed(model, first, {7}))[0], After(model, {6}, 7)));
  }
}

TEST(States, AreLeftAsTheyWereByACallThatFails) {
  for (const Model& model : BothKinds()) {
    State state = Value(model.NewState({.capacity = 4}));
    Value(Feed(model, state, {1, 2, 3}));
    const Error full = Feed(model, state, {4, 5}).error();
    EXPECT_EQ(full.code, ErrorCode::kOutOfResources);
    EXPECT_THAT(full.message, HasSubstr("5 positions, but its capacity is 4"));
    EXPECT_THAT(Feed(model, state, {kVocabulary}).error().message,
                HasSubstr("with 3 positions in the state"));
    const std::atomic<bool> cancel = true;
    EXPECT_EQ(Feed(model, state, {4}, &cancel).error().code, ErrorCode::kCancelled);
    EXPECT_TRUE(AllClose(Value(Feed(model, state, {6}))[0], After(model, {1, 2, 3}, 6)));
  }
}

TEST(States, FeedCachesAsTheyAreTold) {
  // Crossed, the keys become the values, which they cannot do in place.
  const Model model = Load(DecoderText({}));
  State state = Value(model.NewState({.pairs = {{"past_key_values.0.key", "present.0.value"},
                                                {"past_key_values.0.value", "present.0.key"}}}));
  Value(Feed(model, state, {1, 2}));
  EXPECT_FALSE(AllClose(Value(Feed(model, state, {3}))[0], After(model, {1, 2}, 3)));
}

TEST(States, ServeThreadsAtOnce) {
  const Model model = Load(DecoderText({}));
  std::vector<std::jthread> threads;
  for (int64_t id = 1; id <= 3; ++id) {
    threads.emplace_back([&, id] {
      State state = Value(model.NewState());
      for (int token = 0; token < 30; ++token) Value(Feed(model, state, {id}));
      EXPECT_TRUE(
          AllClose(Value(Feed(model, state, {0}))[0], After(model, Shape(30, id), 0), 1e-4));
    });
  }
}

TEST(States, HoldThePairsThatTheCallerNames) {
  const Model model = Load(kRunningSum);
  const Tensor x = MakeTensor<float>({2, 2}, {1, 2, 3, 4});
  const auto run = [&](State& state) {
    return ToFloats(Value(model.Run({{"x", x}}, {.state = &state}))[0]);
  };
  State state = Value(model.NewState({.pairs = {{"h", "next"}}}));
  run(state);
  EXPECT_THAT(run(state), ElementsAre(2, 4, 6, 8));
  state.Reset();
  EXPECT_THAT(run(state), ElementsAre(1, 2, 3, 4));
  State seeded = Value(model.NewState({.pairs = {{"h", "next", x.Reshaped({1, 2, 2})}}}));
  EXPECT_THAT(run(seeded), ElementsAre(2, 4, 6, 8));

  const auto refusal = [&](const StateOptions& options) {
    return model.NewState(options).error().message;
  };
  EXPECT_THAT(refusal({}), HasSubstr("name the inputs that a state should hold"));
  EXPECT_THAT(refusal({0, {{"h", "next"}}}), HasSubstr("the capacity is 0"));
  EXPECT_THAT(refusal({.pairs = {{"c", "next"}}}), HasSubstr("no input 'c'; its inputs are: x, h"));
  EXPECT_THAT(refusal({.pairs = {{"h", "next"}, {"h", "y"}}}), HasSubstr("in two pairs"));
  EXPECT_THAT(refusal({.pairs = {{"h", "next", x}}}),
              HasSubstr("is float32[2,2], but the model takes"));
  State crossed = Value(model.NewState({.pairs = {{"h", "y"}}}));
  EXPECT_THAT(model.Run({{"x", x}}, {.state = &crossed}).error().message,
              HasSubstr("cannot feed input 'h'"));
  EXPECT_THAT(model.Run({{"x", x}, {"h", x}}, {.state = &state}).error().message,
              HasSubstr("held by the state"));
  EXPECT_THAT(Load(kRunningSum).Run({{"x", x}}, {.state = &state}).error().message,
              HasSubstr("not made by this model"));
}

TEST(States, WorkInCAndOutliveTheirModel) {
  const std::string bytes = OnnxFromText(kRunningSum);
  OctetModel* model = nullptr;
  ASSERT_EQ(octet_model_load_from_memory(bytes.data(), bytes.size(), nullptr, &model), nullptr);
  const OctetStatePair pair = {"h", "next", nullptr};
  OctetState* state = nullptr;
  ASSERT_EQ(octet_state_new(model, 16, &pair, 1, &state), nullptr);
  octet_model_free(model);
  size_t count = 0;
  EXPECT_STREQ(octet_state_inputs(state, &count)->name, "x");
  EXPECT_EQ(count, 1);
  EXPECT_EQ(octet_state_capacity(state), 16);

  const int64_t shape[] = {1, 2};
  float x[] = {1, 2};
  float y[2];
  const OctetTensor input = {"x", OCTET_FLOAT32, 2, shape, x};
  const OctetTensor output = {nullptr, OCTET_FLOAT32, 2, shape, y};
  OctetOutputs* outputs = nullptr;
  ASSERT_EQ(octet_state_run(state, &input, 1, nullptr, &outputs), nullptr);
  ASSERT_EQ(octet_state_run_into(state, &input, 1, nullptr, &output, 1), nullptr);
  EXPECT_THAT(y, ElementsAre(2, 4));
  octet_state_reset(state);
  ASSERT_EQ(octet_state_run_into(state, &input, 1, nullptr, &output, 1), nullptr);
  EXPECT_THAT(y, ElementsAre(1, 2));
  OctetError* error = octet_state_truncate(state, 1);
  EXPECT_EQ(octet_error_code(error), OCTET_INVALID_INPUT);
  octet_error_free(error);
  octet_state_free(state);
  EXPECT_STREQ(octet_outputs_get(outputs, &count)->name, "y");
  octet_outputs_free(outputs);
}

}  // namespace
}  // namespace octet::internal
