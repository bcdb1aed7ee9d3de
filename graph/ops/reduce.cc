#include "graph/ops/reduce.h"

#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

Shape ReducedShape(const Operator& op, const Shape& input, const Shape& axes) {
  const bool keep = op.Int("keepdims", 1) != 0;
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    const bool reduced = std::ranges::binary_search(axes, axis);
    if (!reduced || keep) shape.push_back(reduced ? 1 : input[axis]);
  }
  return shape;
}

template <TypeSet kTypes>
absl::Status InferReduce(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Shape axes, ParseReduceAxes(op, inputs));
  outputs[0] = Placeholder(inputs[0].dtype(), ReducedShape(op, inputs[0].shape(), axes));
  return CheckTypeIn(inputs[0], kTypes);
}

absl::Status InferArgExtreme(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), x.rank()));
  outputs[0] = Placeholder(DType::kInt64, ReducedShape(op, x.shape(), {axis}));
  OCTET_REQUIRE(x.size() > 0 || outputs[0].size() == 0, "axis ", axis, " of ", Describe(x),
                " is empty");
  return CheckTypeIn(x, kNumberTypes);
}

constexpr OpDefinition Reduction(std::string_view type,
                                 ShapeRule rule = InferReduce<kNumberTypes>) {
  return {type, 1, 2, 1, rule, "keepdims:int noop_with_empty_axes:int", 0b10};
}

}  // namespace

absl::StatusOr<Shape> ParseReduceAxes(const Operator& op, Inputs inputs) {
  const int rank = inputs[0].rank();
  OCTET_ASSIGN_OR_RETURN(Shape axes, ReadIntList(inputs[1], "axes"));
  if (axes.empty() && op.Int("noop_with_empty_axes") == 0) return AllAxes(rank);
  for (int64_t& axis : axes) {
    OCTET_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, rank));
  }
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Definitions ReduceDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"ArgMax", 1, 1, 1, InferArgExtreme, "axis:int keepdims:int select_last_index:int"},
      {"ArgMin", 1, 1, 1, InferArgExtreme, "axis:int keepdims:int select_last_index:int"},
      Reduction("ReduceL1"),
      Reduction("ReduceL2"),
      Reduction("ReduceLogSum"),
      Reduction("ReduceLogSumExp"),
      Reduction("ReduceMax", InferReduce<kAllTypes>),
      Reduction("ReduceMean"),
      Reduction("ReduceMin", InferReduce<kAllTypes>),
      Reduction("ReduceProd"),
      Reduction("ReduceSum"),
      Reduction("ReduceSumSquare"),
  };
  return kTable;
}

}  // namespace octet::internal
