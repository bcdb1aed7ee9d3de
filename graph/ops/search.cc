// Operators that pick elements by their values. Only TopK knows beforehand how many.
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferTopK(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), x.rank()));
  OCTET_ASSIGN_OR_RETURN(const int64_t k, ReadInt(inputs[1], "K"));
  Shape shape = x.shape();
  OCTET_REQUIRE(k >= 0 && k <= shape[axis], "cannot take ", k, " elements along axis ", axis,
                " of ", Describe(x));
  shape[axis] = k;
  outputs[0] = Placeholder(x.dtype(), shape);
  if (outputs.size() > 1) outputs[1] = Placeholder(DType::kInt64, shape);
  return CheckTypeIn(x, kNumberTypes);
}

}  // namespace

Definitions SearchDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Compress", 2, 2, 1, nullptr, "axis:int"},
      {"NonZero", 1, 1, 1, nullptr},
      {"TopK", 2, 2, 2, InferTopK, "axis:int largest:int sorted:int", 0b10},
      {"Unique", 1, 1, 4, nullptr, "axis:int sorted:int"},
  };
  return kTable;
}

}  // namespace octet::internal
