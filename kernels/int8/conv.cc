#include "kernels/int8/conv.h"

#include <algorithm>

#include "kernels/int8/depthwise.h"
#include "kernels/int8/depthwise_3x3.h"
#include "kernels/int8/gemm_conv.h"
#include "kernels/int8/merged_columns.h"
#include "kernels/int8/merged_groups.h"
#include "kernels/int8/winograd.h"
#include "kernels/saturation.h"
#include "kernels/targets/targets.h"

namespace octet::internal {
namespace {

LayerGeometry GeometryOf(const ConvSpec& spec) {
  const auto is_one = [](int64_t step) { return step == 1; };
  return {.input_channels = spec.input_channels() / spec.groups,
          .output_channels = spec.output_channels() / spec.groups,
          .groups = spec.groups,
          .kernel = spec.window.kernel,
          .unit_steps = !spec.transposed && std::ranges::all_of(spec.window.strides, is_one) &&
                        std::ranges::all_of(spec.window.dilations, is_one),
          .output = Shape(spec.output.shape.begin() + 2, spec.output.shape.end())};
}

}  // namespace

KernelOr MakeInt8Conv(const ConvSpec& spec, const KernelContext& context) {
  const Target* const target = TargetOf(context.isa);
  if (target == nullptr || !spec.is_int8() || !HasData(spec.weights)) return nullptr;
  if (spec.weights.size() == 0 || spec.multiply_adds() == 0) return nullptr;
  if (const auto merged = MergeOutputColumns(spec, *context.weights))
    return MakeGemmConv(*merged, *target, context);
  std::unique_ptr<Kernel> kernel;
  if (spec.is_depthwise() && spec.input.rank() == 4) {
    kernel = MakeDepthwise3x3(spec, *target, context);
    if (!kernel) kernel = MakeDepthwiseConv(spec, *target, context);
  } else if (context.winograd &&
             SuitsWinograd(GeometryOf(spec), spec.input.shape[0], target->int8.winograd)) {
    kernel = MakeWinogradConv(spec, *target, context);
  }
  if (!kernel && spec.input.quantization.zero_point.size() <= 1) {
    const auto merged = MergeGroups(spec, target->int8.panel / 2, *context.weights);
    kernel = MakeGemmConv(merged ? *merged : spec, *target, context);
  }
  return kernel;
}

}  // namespace octet::internal
