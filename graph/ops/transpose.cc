#include "graph/ops/transpose.h"

#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferTranspose(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Shape order, ParsePermutation(op, inputs[0].rank()));
  outputs[0] = Placeholder(inputs[0].dtype(), Permute(inputs[0].shape(), order));
  return absl::OkStatus();
}

absl::Status InferBlockMove(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const BlockMove move, ParseBlockMove(op, inputs[0].shape()));
  outputs[0] = Placeholder(inputs[0].dtype(), move.output);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Shape> ParsePermutation(const Operator& op, int rank) {
  Shape reversed = AllAxes(rank);
  std::ranges::reverse(reversed);
  const Shape order = op.Ints("perm", reversed);
  OCTET_REQUIRE(order.size() == rank, "perm lists ", order.size(), " axes for an input of rank ",
                rank);
  return NormalizeAxes(order, rank);
}

absl::StatusOr<BlockMove> ParseBlockMove(const Operator& op, const Shape& input) {
  constexpr int64_t kMaxBlock = 1 << 14;  // Keeps every product of extents within 64 bits.
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "mode", {"DCR", "CRD"}).status());
  OCTET_REQUIRE(input.size() == 4, "the input must have rank 4, not shape ", ToString(input));
  const int64_t b = op.Int("blocksize");
  OCTET_REQUIRE(b > 0 && b <= kMaxBlock, "blocksize ", b, " is not between 1 and ", kMaxBlock);
  const bool depth_first = op.String("mode", "DCR") == "DCR";
  const int64_t n = input[0], c = input[1], h = input[2], w = input[3];
  if (op.type == "SpaceToDepth") {
    OCTET_REQUIRE(h % b == 0 && w % b == 0, "blocksize ", b, " does not divide the image of ",
                  ToString(input));
    return BlockMove{{n, c, h / b, b, w / b, b},
                     depth_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4},
                     {n, c * b * b, h / b, w / b}};
  }
  OCTET_REQUIRE(c % (b * b) == 0, "the square of blocksize ", b, " does not divide ", c,
                " channels");
  const int64_t depth = c / (b * b);
  const Shape output = {n, depth, h * b, w * b};
  if (depth_first) return BlockMove{{n, b, b, depth, h, w}, {0, 3, 4, 1, 5, 2}, output};
  return BlockMove{{n, depth, b, b, h, w}, {0, 1, 4, 2, 5, 3}, output};
}

Definitions TransposeDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"DepthToSpace", 1, 1, 1, InferBlockMove, "blocksize:int! mode:string"},
      {"SpaceToDepth", 1, 1, 1, InferBlockMove, "blocksize:int! mode:string"},
      {"Transpose", 1, 1, 1, InferTranspose, "perm:ints"},
  };
  return kTable;
}

}  // namespace octet::internal
