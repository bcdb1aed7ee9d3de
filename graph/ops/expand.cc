// Operators that repeat their input.
#include "graph/ops/families.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferExpand(const Operator&, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(Shape shape, ReadIntList(inputs[1], "the shape"));
  OCTET_ASSIGN_OR_RETURN(shape, Broadcast(inputs[0].shape(), shape));
  outputs[0] = Placeholder(inputs[0].dtype(), std::move(shape));
  return absl::OkStatus();
}

absl::Status InferTile(const Operator&, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const Shape repeats, ReadIntList(inputs[1], "repeats"));
  OCTET_REQUIRE(repeats.size() == x.rank(), "repeats lists ", repeats.size(), " axes for ",
                Describe(x));
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    OCTET_REQUIRE(
        repeats[axis] >= 0 && !__builtin_mul_overflow(shape[axis], repeats[axis], &shape[axis]),
        "cannot repeat axis ", axis, " of ", Describe(x), " ", repeats[axis], " times");
  }
  outputs[0] = Placeholder(x.dtype(), std::move(shape));
  return absl::OkStatus();
}

}  // namespace

Definitions ExpandDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Expand", 2, 2, 1, InferExpand, "", 0b10},
      {"Tile", 2, 2, 1, InferTile, "", 0b10},
  };
  return kTable;
}

}  // namespace octet::internal
