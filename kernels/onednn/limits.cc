#include "kernels/onednn/limits.h"

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "kernels/conv_layout.h"
#include "kernels/onednn/onednn.h"
#include "kernels/saturation.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace octet::internal {
namespace {

bool Uses(dnnl::cpu_isa isa) {
  const auto needed = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

bool TakesInt8(const ConvSpec& spec) {
  const std::vector<int32_t>& zero_points = spec.input.quantization.zero_point;
  const auto is_zero = [](int32_t level) { return level == 0; };
  return spec.dynamic == ConvSpec::Dynamic::kNo && !spec.transposed &&
         spec.weights.dtype() == DType::kInt8 && HasData(spec.weights) &&
         spec.output.dtype != DType::kInt32 && !zero_points.empty() &&
         std::ranges::adjacent_find(zero_points, std::not_equal_to()) == zero_points.end() &&
         std::ranges::all_of(spec.weight_quantization.zero_point, is_zero);
}

bool HasZeroPoint(const ConvSpec& spec) { return ZeroPointOrZero(spec.input.quantization, 0) != 0; }

bool HasSafePairs(const ConvSpec& spec) {
  const WeightLayout layout(spec);
  const auto pairs =
      SaturationGroups({layout.inputs, layout.outputs, spec.groups, spec.window.kernel}, 2);
  std::vector<int8_t> channel(layout.inputs * layout.taps);
  for (int64_t output = 0; output < spec.output_channels(); ++output) {
    const int8_t* const first =
        spec.weights.data<int8_t>() +
        layout.Index(output / layout.outputs, output % layout.outputs, 0, 0);
    for (int64_t input = 0; input < layout.inputs; ++input)
      std::copy_n(first + input * layout.input_stride, layout.taps, &channel[input * layout.taps]);
    if (!AreSafe(channel, pairs)) return false;
  }
  return true;
}

// oneDNN clamps the argument of the others, which turns NaN into a number.
bool KeepsNan(const Activation& activation) {
  switch (activation.kind) {
    case Activation::kNone:
    case Activation::kSwish:
    case Activation::kHardSwish:
    case Activation::kGelu:
    case Activation::kGeluTanh:
      return true;
    case Activation::kLeakyRelu:
      return activation.alpha != 0;
    default:
      return false;
  }
}

}  // namespace

bool HasNativeBFloat16() { return Uses(dnnl::cpu_isa::avx512_core_bf16); }

bool OneDnnTakesOperands(const ConvSpec& spec, OneDnnCode code) {
  switch (code) {
    case OneDnnCode::kAmxInt8:
      return spec.is_int8() && !spec.is_depthwise() && Uses(dnnl::cpu_isa::avx512_core_amx) &&
             TakesInt8(spec);
    case OneDnnCode::kBFloat16:
      return spec.bfloat16 && HasNativeBFloat16();
    case OneDnnCode::kFast:
      break;
  }
  return !spec.is_int8() || TakesInt8(spec);
}

bool OneDnnTakesPadding(const ConvSpec& spec) {
  if (spec.transposed) return true;
  return std::ranges::all_of(WindowAxes(spec), [&](const WindowAxis& axis) {
    const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
    // Negative if the last window ends before the input does, which oneDNN counts as padding too.
    const int64_t pad_end = (axis.output - 1) * axis.stride + reach - axis.pad - axis.input;
    if (HasZeroPoint(spec)) return axis.pad == 0 && pad_end == 0;
    return reach <= axis.input && std::max(axis.pad, pad_end) <= reach / 2;
  });
}

bool TakesEpilogue(const ConvSpec& spec) {
  if (!spec.is_int8() && spec.output.quantized()) return false;
  if (spec.transposed) {
    return spec.activation.kind == Activation::kNone && !spec.residual.defined() &&
           spec.post_scale.empty() && spec.post_shift.empty();
  }
  const bool may_see_nan = !spec.is_int8() || spec.residual.dtype == DType::kFloat32;
  return !may_see_nan || spec.output.quantized() || KeepsNan(spec.activation);
}

bool HasExactSums(const ConvSpec& spec, std::string_view implementation) {
  // The "brg" kernels may store a group's corrections for the zero point in blocks of 16 channels,
  // and look for them in wider blocks.
  const WeightLayout layout(spec);
  const bool may_repack = layout.taps > 1 && absl::StrContains(implementation, "brg");
  if (may_repack && spec.groups > 1 && layout.outputs > 16 && HasZeroPoint(spec)) return false;
  // Even a CPU with VNNI may get code without it, so the name decides.
  for (const std::string_view wide : {"vnni", "amx", "avx10"}) {
    if (absl::StrContains(implementation, wide)) return true;
  }
  // Other code adds pairs of products in 16 bits. With one input channel, the "brg" kernels may
  // pair the taps of a column, which the weight bound does not cover.
  if (may_repack && layout.inputs == 1) return false;
  // Only kernels made for depthwise layers widen the bytes first.
  if (spec.is_depthwise()) return !CopiesWindows(implementation);
  return HasSafePairs(spec);
}

bool CopiesWindows(std::string_view implementation) {
  return implementation.starts_with("gemm:") || absl::StrContains(implementation, ":gemm:");
}

}  // namespace octet::internal
