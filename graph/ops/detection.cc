// Operators on boxes and regions of interest.
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::Status InferRegions(Inputs inputs, int64_t columns, const Shape& bins, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 4, {1}));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[0], 4, "the input"));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[1], 2, "rois"));
  OCTET_REQUIRE(Product(inputs[0].shape(), 2) > 0, "the input has no pixels");
  OCTET_REQUIRE(bins.size() == 2, "pooled_shape must have 2 entries");
  const int64_t regions = inputs[1].shape()[0];
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[1], {regions, columns}, "rois"));
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], {regions}, "batch_indices"));
  return SetOutputs(
      outputs,
      {Placeholder(inputs[0].dtype(), WithBatchAndChannels(regions, inputs[0].shape()[1], bins))});
}

absl::Status InferRoiAlign(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "mode", {"avg", "max"}).status());
  OCTET_RETURN_IF_ERROR(
      ParseChoice(op, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"})
          .status());
  return InferRegions(inputs, 4, {op.Int("output_height", 1), op.Int("output_width", 1)}, outputs);
}

absl::Status InferMaxRoiPool(const Operator& op, Inputs inputs, Outputs outputs) {
  return InferRegions(inputs, 5, op.Ints("pooled_shape"), outputs);
}

}  // namespace

Definitions DetectionDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"MaxRoiPool", 2, 2, 1, InferMaxRoiPool, "pooled_shape:ints! spatial_scale:float"},
      {"NonMaxSuppression", 2, 5, 1, nullptr, "center_point_box:int"},
      {"RoiAlign", 3, 3, 1, InferRoiAlign,
       "coordinate_transformation_mode:string mode:string output_height:int output_width:int "
       "sampling_ratio:int spatial_scale:float"},
  };
  return kTable;
}

}  // namespace octet::internal
