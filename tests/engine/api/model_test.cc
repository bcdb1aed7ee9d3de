// The public API, as a service uses it.
#include "octet/model.h"

#include <malloc.h>
#include <sched.h>

#include <cfenv>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "octet/octet.h"
#include "tests/engine/api/network.h"
#include "tests/support/child_process.h"
#include "tests/support/onnx_text.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

int64_t HeapBytes() { return int64_t{mallinfo().uordblks} + mallinfo().hblkhd; }

TEST(Model, NamesWhatIsWrongWithTheInputs) {
  const Model model = LoadNetwork();
  EXPECT_EQ(model.inputs()[0].shape, (Shape{1, 8, -1, -1}));
  EXPECT_THAT(model.Run({{"image", Image(0)}}).error().message,
              HasSubstr("no input 'image'; its inputs are: x"));
  EXPECT_THAT(model.Run({}).error().message, HasSubstr("input 'x' is missing"));
  EXPECT_THAT(
      model.Run({{"x", TensorView(DType::kFloat32, nullptr, {1, 8, 2, 2})}}).error().message,
      HasSubstr("null pointer"));
  EXPECT_THAT(model.WarmUp().error().message, HasSubstr("dynamic shape"));
  EXPECT_EQ(Model::Load("absent.onnx").error().code, ErrorCode::kFile);
  const std::atomic<bool> cancel = true;
  EXPECT_EQ(model.Run({{"x", Image(0)}}, {&cancel}).error().code, ErrorCode::kCancelled);
}

TEST(Model, AfterWarmUpARunMakesNoPlan) {
  int plans = 0;
  const Model model = LoadNetwork({.log = [&](LogLevel, std::string_view message) {
    plans += message.find("planned") != std::string::npos ? 1 : 0;
  }});
  ASSERT_TRUE(model.WarmUp({{"x", {1, 8, 48, 48}}}));
  std::vector<Tensor> outputs = {Tensor(DType::kFloat32, {1, 8, 48, 48})};
  const void* const buffer = outputs[0].data();
  ASSERT_TRUE(model.RunInto({{"x", Image(0)}}, outputs));
  EXPECT_EQ(plans, 1);
  EXPECT_EQ(outputs[0].data(), buffer);
  EXPECT_TRUE(Identical(outputs[0], Value(model.Run({{"x", Image(0)}}))[0]));
}

class SharedModels : public testing::TestWithParam<int> {};

TEST_P(SharedModels, LoadedOnAThreadThatEndsServeEightOthersWithinTheBudget) {
  const int64_t threads_before = ThreadCount();
  std::vector<Model> models;
  std::vector<Tensor> expected;
  std::thread([&] {
    for (int i = 0; i < 3; ++i) models.push_back(LoadNetwork({.threads = GetParam()}));
    for (int i = 0; i < 8; ++i)
      expected.push_back(Value(models[0].Run({{"x", Image(i, 40 + i)}}))[0]);
  }).join();

  std::latch served(8);
  std::latch counted(1);
  std::vector<std::jthread> callers;
  callers.reserve(8);
  for (int i = 0; i < 8; ++i) {
    callers.emplace_back([&, i] {
      const Tensor image = Image(i, 40 + i);
      for (int call = 0; call < 60; ++call)
        EXPECT_TRUE(Identical(Value(models[call % 3].Run({{"x", image}}))[0], expected[i]));
      served.count_down();
      counted.wait();
    });
  }
  served.wait();
  // The workers of the runs that fit on the CPUs at once. A sanitizer may add a thread.
  const int64_t budget =
      (GetParam() - 1) * std::max<int64_t>(std::thread::hardware_concurrency() / GetParam(), 1);
  EXPECT_LE(ThreadCount() - threads_before - 8, budget + 1);
  counted.count_down();
}

INSTANTIATE_TEST_SUITE_P(Threads, SharedModels, testing::Values(1, 2),
                         testing::PrintToStringParamName());

TEST(Model, AllItsThreadsFallAsleepWhenIdle) {
  const Model model = LoadNetwork({.threads = 2});
  Value(model.Run({{"x", Image(0, 200, 200)}}));
  const auto running_threads = [] {
    int running = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string status;
      std::getline(std::ifstream(task.path() / "stat"), status);
      running += status.find(") R ") != std::string::npos ? 1 : 0;
    }
    return running;
  };
  for (int tries = 0; tries < 1000 && running_threads() > 1; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(running_threads(), 1);
}

TEST(Model, NeitherChangesNorDependsOnTheHostsSettings) {
  const Model model = LoadNetwork({.threads = 2});
  const Tensor image = Image(0);
  const Tensor expected = Value(model.Run({{"x", image}}))[0];
  std::fesetround(FE_UPWARD);
  const Tensor actual = Value(model.Run({{"x", image}}))[0];
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(Identical(actual, expected));
}

TEST(Model, WithOneCpuAllowedStartsNoThreadAndPinsNothing) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    const int64_t threads_before = ThreadCount();
    Value(LoadNetwork().Run({{"x", Image(0, 200, 200)}}));
    EXPECT_LE(ThreadCount(), threads_before);
    cpu_set_t after;
    sched_getaffinity(0, sizeof(after), &after);
    EXPECT_TRUE(CPU_EQUAL(&one, &after));
  }).join();
}

TEST(Model, MemoryLevelsOffOverSizesAndReloads) {
  const Model model = LoadNetwork({.threads = 1, .max_cached_plans = 4});
  const auto cycle = [&] {
    for (int side = 1; side <= 40; ++side)
      ASSERT_TRUE(model.WarmUp({{"x", {1, 8, side, 41 - side}}}));
    for (int i = 0; i < 40; ++i)
      ASSERT_TRUE(LoadNetwork({.threads = 1}).WarmUp({{"x", {1, 8, 8, 8}}}));
  };
  cycle();
  const int64_t settled = HeapBytes();
  for (int i = 0; i < 4; ++i) cycle();
  EXPECT_LT(HeapBytes() - settled, 32 << 10);
}

TEST(CApi, RunsAndReportsErrors) {
  const std::string bytes = OnnxFromText("g (float[N] x) => (float[N] y) { y = Relu(x) }");
  OctetModel* model = nullptr;
  OctetError* error = octet_model_load_from_memory(bytes.data(), bytes.size() / 2, nullptr, &model);
  EXPECT_EQ(octet_error_code(error), OCTET_INVALID_INPUT);
  octet_error_free(error);
  ASSERT_EQ(octet_model_load_from_memory(bytes.data(), bytes.size(), nullptr, &model), nullptr);
  size_t count = 0;
  EXPECT_EQ(octet_model_inputs(model, &count)->shape[0], -1);

  float values[] = {-1, 2};
  const int64_t shape[] = {2};
  const OctetTensor input = {"x", OCTET_FLOAT32, 1, shape, values};
  OctetOutputs* outputs = nullptr;
  ASSERT_EQ(octet_model_run(model, &input, 1, nullptr, &outputs), nullptr);
  OctetCancel* cancel = octet_cancel_new();
  octet_cancel_request(cancel);
  float unused[2];
  const OctetTensor buffer = {nullptr, OCTET_FLOAT32, 1, shape, unused};
  error = octet_model_run_into(model, &input, 1, cancel, &buffer, 1);
  EXPECT_EQ(octet_error_code(error), OCTET_CANCELLED);
  octet_error_free(error);
  octet_cancel_free(cancel);
  octet_model_free(model);

  const OctetTensor* result = octet_outputs_get(outputs, &count);
  EXPECT_STREQ(result->name, "y");
  EXPECT_THAT(std::span(static_cast<float*>(result->data), 2), ElementsAre(0, 2));
  octet_outputs_free(outputs);
}

}  // namespace
}  // namespace octet::internal
