#include "graph/ops/grid.h"

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::Status InferGridSample(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(ParseGridSampling(op).status());
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3));
  const Shape& x = inputs[0].shape();
  const Shape& grid = inputs[1].shape();
  if (x.size() > 5) return Unsupported("GridSample supports up to three spatial axes");
  OCTET_REQUIRE(IsFloat(inputs[1].dtype()) && grid.size() == x.size() && grid[0] == x[0] &&
                    grid.back() == inputs[0].rank() - 2 && Product(x, 2) > 0,
                "grid ", Describe(inputs[1]), " cannot sample ", Describe(inputs[0]));
  const Shape shape = WithBatchAndChannels(x[0], x[1], {grid.begin() + 1, grid.end() - 1});
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

absl::Status InferAffineGrid(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3));
  Shape shape = ToInts(inputs[1]);
  const int64_t axes = std::ssize(shape) - 2;
  OCTET_REQUIRE(axes == 2 || axes == 3, "size must have 4 or 5 entries");
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[0], {shape[0], axes, axes + 1}, "theta"));
  shape.erase(shape.begin() + 1);
  shape.push_back(axes);
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

}  // namespace

absl::StatusOr<GridSampling> ParseGridSampling(const Operator& op) {
  OCTET_ASSIGN_OR_RETURN(const int mode, ParseChoice(op, "mode", {"linear", "nearest", "cubic"}));
  OCTET_ASSIGN_OR_RETURN(const int padding,
                         ParseChoice(op, "padding_mode", {"zeros", "border", "reflection"}));
  return GridSampling{static_cast<GridSampling::Mode>(mode),
                      static_cast<GridSampling::Padding>(padding), op.Int("align_corners") != 0};
}

Definitions GridDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"AffineGrid", 2, 2, 1, InferAffineGrid, "align_corners:int", 0b10},
      {"GridSample", 2, 2, 1, InferGridSample, "align_corners:int mode:string padding_mode:string"},
  };
  return kTable;
}

}  // namespace octet::internal
