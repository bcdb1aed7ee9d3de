#include "kernels/avx2/int8/conv.h"

#include <algorithm>

#include "kernels/avx2/int8/depthwise.h"
#include "kernels/avx2/int8/depthwise_3x3.h"
#include "kernels/avx2/int8/gemm_conv.h"
#include "kernels/avx2/int8/merged_columns.h"
#include "kernels/avx2/int8/winograd.h"
#include "kernels/saturation.h"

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

KernelOr MakeAvx2Int8Conv(const ConvSpec& spec, const KernelContext& context) {
  if (context.isa < Isa::kAvx2 || !spec.is_int8() || !HasData(spec.weights)) return nullptr;
  if (spec.weights.size() == 0 || spec.multiply_adds() == 0) return nullptr;
  if (const auto merged = MergeOutputColumns(spec, *context.weights))
    return MakeGemmConv(*merged, context);
  std::unique_ptr<Kernel> kernel;
  if (spec.is_depthwise() && !spec.transposed && spec.input.rank() == 4) {
    kernel = MakeDepthwise3x3(spec, context);
    if (!kernel) kernel = MakeDepthwiseConv(spec, context);
  } else if (context.winograd && SuitsWinograd(GeometryOf(spec), spec.input.shape[0])) {
    kernel = MakeWinogradConv(spec, context);
  }
  if (!kernel && spec.input.quantization.zero_point.size() <= 1)
    kernel = MakeGemmConv(spec, context);
  return kernel;
}

}  // namespace octet::internal
