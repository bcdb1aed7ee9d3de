// Attention in 16 bits on every target, against the portable operator.
#include "kernels/transformer/word_attention.h"

#include <cmath>

#include "engine/session.h"
#include "graph/ir/builder.h"
#include "kernels/parallel.h"
#include "kernels/portable/evaluate.h"
#include "tests/kernels/targets/runnable.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using Tensors = std::vector<Tensor>;

// Query, key and value. The longest query and key are about `length` long.
Tensors RandomHeads(std::mt19937& random, const Shape& heads, int64_t queries, int64_t keys,
                    int64_t depth, int64_t value_depth, double length = 4) {
  const double top = length * std::sqrt(2.0 / static_cast<double>(depth));
  return {RandomTensor(random, {heads[0], heads[1], queries, depth}, -top, top),
          RandomTensor(random, {heads[0], heads[1], keys, depth}, -top, top),
          RandomTensor(random, {heads[0], heads[1], keys, value_depth})};
}

Tensor Reference(const Tensors& inputs) {
  return Must(Apply({"Attention", {{"scale", 1.0F}}}, inputs));
}

// Expects the same bits of every target and thread count.
Tensor RunOnAllTargets(const Tensors& inputs) {
  const auto format = [](const Shape& shape) { return Format::RowMajor(DType::kFloat32, shape); };
  Shape shape = inputs[0].shape();
  shape[3] = inputs[2].shape()[3];
  const AttentionSpec spec{format(inputs[0].shape()),
                           format(inputs[1].shape()),
                           format(inputs[2].shape()),
                           {},
                           format(shape)};
  Tensor first;
  int threads = 1;
  for (const Isa isa : RunnableTargets()) {
    threads = threads % 3 + 1;
    const auto kernel = MakeWordAttention(spec, {.threads = threads, .isa = isa});
    Tensor scratch =
        Tensor::Uninitialized(DType::kUint8, {static_cast<int64_t>(kernel->scratch_bytes())});
    std::ranges::fill(scratch.values<uint8_t>(), 0xff);
    Tensor output(DType::kFloat32, shape);
    const void* const operands[] = {inputs[0].data(), inputs[1].data(), inputs[2].data(), nullptr};
    void* const results[] = {output.data()};
    const ThreadScope scope(threads);
    Must(kernel->Run({operands, results, scratch.data<std::byte>()}));
    if (!first.defined()) first = output;
    EXPECT_TRUE(AllClose(output, first, 0, 0)) << Name(isa);
  }
  return first;
}

class WordAttention : public testing::Test {
 protected:
  void SetUp() override {
    if (!CanRun(Isa::kAvx2)) GTEST_SKIP() << "attention in 16 bits needs AVX2";
  }
  std::mt19937 random_{11};
};

TEST_F(WordAttention, OfOddShapesIsFarFinerThanEightBits) {
  const auto draw = [&](const Shape& choices) { return choices[random_() % choices.size()]; };
  for (int trial = 0; trial < 16; ++trial) {
    SCOPED_TRACE(absl::StrCat("trial ", trial));
    const Shape heads = {draw({1, 2}), draw({1, 1, 3})};
    const int64_t queries = 48 + trial % 8;
    const int64_t keys = draw({128, 129, 145, 176, 257, 531});
    const int64_t depth = draw({2, 18, 40, 64});
    const Tensors inputs =
        RandomHeads(random_, heads, queries, keys, depth, draw({1, 16, 37}), 1 + trial % 4 * 2);
    EXPECT_GT(SqnrOf(RunOnAllTargets(inputs), Reference(inputs)), 60);
  }
}

TEST_F(WordAttention, NeverOverflows) {
  // All keys are the query or its opposite, and all values are their column's largest.
  for (const int64_t depth : {2, 1024}) {
    Tensors inputs = RandomHeads(random_, {1, 1}, 48, 300, depth, 2);
    const float element = 11 / std::sqrt(static_cast<float>(depth));
    std::ranges::fill(inputs[0].values<float>(), element);
    std::ranges::fill(inputs[1].values<float>(), -element);
    std::fill_n(inputs[1].data<float>() + 299 * depth, depth, element);
    for (int64_t i = 0; i < inputs[2].size(); ++i)
      inputs[2].data<float>()[i] = i % 2 == 0 ? 1e30F : -1e-20F;
    EXPECT_TRUE(AllClose(RunOnAllTargets(inputs), Reference(inputs), 0, 1e-4));
    std::ranges::fill(inputs[0].values<float>(), 0.0F);
    EXPECT_TRUE(AllClose(RunOnAllTargets(inputs), Reference(inputs), 0, 1e-3));
  }
}

TEST_F(WordAttention, LeavesLargeScoresAndNaNToFloat) {
  Tensors inputs = RandomHeads(random_, {2, 1}, 50, 130, 16, 8, 12);
  EXPECT_TRUE(AllClose(RunOnAllTargets(inputs), Reference(inputs), 5e-5, 0));
  for (size_t operand = 0; operand < 3; ++operand) {
    inputs = RandomHeads(random_, {1, 3}, 50, 130, 16, 8);
    inputs[operand].data<float>()[inputs[operand].size() / 2] = NAN;
    EXPECT_TRUE(AllClose(RunOnAllTargets(inputs), Reference(inputs), 2e-3, 0));
  }
}

TEST_F(WordAttention, ServesOnlyLayersThatRoundEachRow) {
  const Tensors inputs = RandomHeads(random_, {1, 2}, 60, 140, 8, 8);
  for (const std::string_view reader : {"rows", "tensor", "output too"}) {
    Graph graph;
    NamePool names;
    GraphBuilder builder(graph, names);
    for (const char* name : {"q", "k", "v"})
      graph.inputs.push_back({names.Take(name), DType::kFloat32});
    const std::string keys = builder.Add({"Transpose", {{"perm", Shape{0, 1, 3, 2}}}}, {"k"});
    const std::string weights = builder.Add("Softmax", {builder.Add("MatMul", {"q", keys})});
    const std::string mixed = builder.Add({"Transpose", {{"perm", Shape{0, 2, 1, 3}}}},
                                          {builder.Add("MatMul", {weights, "v"})});
    const std::string joined =
        builder.Add("Reshape", {mixed, builder.Constant("shape", MakeVector<int64_t>({60, 16}))});
    const std::string y = builder.Add(
        {"DynamicLinear", {{"per_row", reader == "tensor" ? 0 : 1}}},
        {joined, builder.Constant("w", RandomTensor(random_, {16, 5}, -127, 127, DType::kInt8)),
         builder.Constant("s", MakeScalar(0.01F))});
    graph.outputs = {{y, DType::kFloat32}};
    if (reader == "output too") graph.outputs.push_back({joined, DType::kFloat32});
    std::vector<StepProfile> profile;
    const Tensor actual = Must(Must(Session::Create(graph))->Run(inputs, {.profile = &profile}))[0];
    EXPECT_THAT(profile, testing::Contains(testing::Field(
                             &StepProfile::kernel,
                             testing::EndsWith(reader == "rows" ? ":attention16" : ":attention"))));
    EXPECT_GT(
        SqnrOf(actual, Must(Must(Session::Create(graph, {.reference = true}))->Run(inputs))[0]),
        50);
  }
}

}  // namespace
}  // namespace octet::internal
