// Feeds every operator seeded, mostly invalid operands. Under a sanitizer, this finds a shape rule
// that lets through what its kernel cannot handle.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

constexpr int kTrials = 400;
constexpr int64_t kMaxElements = 1 << 14;

class OperandSource {
 public:
  Operator DrawOperator(const OpDefinition& definition) {
    Operator op{std::string(definition.type)};
    for (std::string_view entry : absl::StrSplit(definition.attributes, ' ', absl::SkipEmpty())) {
      if (!entry.ends_with('!') && Below(3) != 0) continue;
      const std::string_view name = entry.substr(0, entry.find(':'));
      const std::string_view type = entry.substr(name.size() + 1);
      if (type.starts_with("ints")) {
        op.Set(name, DrawInts(Below(5)));
      } else if (type.starts_with("int")) {
        op.Set(name, DrawInts(1)[0]);
      } else if (type == "float") {
        op.Set(name, Pick<float>({0, 0.5, -1, 3, NAN}));
      } else if (type == "string" || type == "string!") {
        op.Set(name, Pick<std::string>({"reflect", "wrap", "edge", "add", "max", "LEFT", "RIGHT",
                                        "CRD", "circular", "linear", "cubic", "SAME_UPPER", "TF"}));
      }
    }
    return op;
  }

  std::vector<Tensor> DrawInputs(const OpDefinition& definition) {
    const int optional = std::min(definition.max_inputs - definition.min_inputs, 6);
    std::vector<Tensor> inputs(definition.min_inputs + Below(optional + 1));
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (i < definition.min_inputs || Below(4) != 0) inputs[i] = DrawTensor(inputs[0]);
    }
    return inputs;
  }

  int Below(int bound) { return static_cast<int>(random_() % bound); }

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(static_cast<int>(choices.size()))];
  }

  Shape DrawInts(int64_t count) {
    Shape values(count);
    for (int64_t& value : values)
      value = Below(12) == 0 ? Pick({INT64_MIN, INT64_MAX}) : Pick({-2, -1, 0, 0, 1, 1, 2, 3});
    return values;
  }

  // Often of the type and shape of `first`, since many operators ask for that.
  Tensor DrawTensor(const Tensor& first) {
    Shape shape(Pick({0, 1, 1, 1, 2, 2, 3, 4}));
    for (int64_t& extent : shape) extent = Pick({0, 1, 1, 2, 2, 2, 3, 4});
    DType dtype = Pick({DType::kFloat32, DType::kFloat32, DType::kFloat32, DType::kInt64,
                        DType::kInt64, DType::kInt64, DType::kInt32, DType::kUint8, DType::kUint64,
                        DType::kBool, DType::kFloat16, DType::kFloat64});
    if (first.defined() && Below(3) == 0) shape = first.shape();
    if (first.defined() && Below(3) == 0) dtype = first.dtype();
    return Cast(MakeTensor(shape, DrawInts(Product(shape))), dtype);
  }

  std::mt19937 random_{5};
};

bool IsSmall(const Operator& op, Inputs inputs, size_t output_count) {
  const absl::StatusOr<std::vector<Tensor>> outputs = InferOutputs(op, inputs, output_count);
  return !outputs.ok() || std::ranges::all_of(*outputs, [](const Tensor& output) {
    return output.size() <= kMaxElements;
  });
}

TEST(RandomOperands, GiveAnErrorOrARepeatableResult) {
  int results = 0;
  for (const OpDefinition* definition : AllDefinitions()) {
    if (FindPortableKernel(definition->type) == nullptr ||
        (definition->traits & OpDefinition::kInternal) != 0)
      continue;
    OperandSource source;
    for (int trial = 0; trial < kTrials; ++trial) {
      const Operator op = source.DrawOperator(*definition);
      const std::vector<Tensor> inputs = source.DrawInputs(*definition);
      const size_t output_count = 1 + source.Below(std::min(definition->max_outputs, 4));
      if (!IsSmall(op, inputs, output_count)) continue;
      const absl::StatusOr<std::vector<Tensor>> outputs = Evaluate(op, inputs, output_count);
      if (!outputs.ok() || (definition->traits & OpDefinition::kRandom) != 0) continue;
      ++results;
      // An element that the kernel leaves unwritten would differ.
      EXPECT_TRUE(std::ranges::equal(*outputs, *Evaluate(op, inputs, output_count), Identical))
          << op.type << ", trial " << trial;
    }
  }
  EXPECT_GT(results, 10000);
}

}  // namespace
}  // namespace octet::internal
