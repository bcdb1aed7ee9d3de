#include "graph/ops/quantize_linear.h"

#include <algorithm>
#include <limits>

#include "graph/base/rounding.h"
#include "graph/base/vectorized.h"
#include "graph/ops/operands.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/rows.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// float32 scales and int32 zero points, in one shape that broadcasts to the input's.
struct Parameters {
  Tensor scales;
  Tensor zero_points;
};

absl::StatusOr<Parameters> ReadParameters(const Operator& op, Inputs inputs) {
  OCTET_ASSIGN_OR_RETURN(const ScaleGroups groups, ParseScaleGroups(op, inputs));
  const Shape& shape = inputs[0].shape();
  Parameters parameters{Cast(inputs[1], DType::kFloat32),
                        inputs[2].defined() ? Cast(inputs[2], DType::kInt32)
                                            : Tensor(DType::kInt32, inputs[1].shape())};
  for (Tensor* tensor : {&parameters.scales, &parameters.zero_points}) {
    if (groups.block_size == 0) {
      Shape aligned(shape.size(), 1);
      if (groups.axis >= 0) aligned[groups.axis] = shape[groups.axis];
      *tensor = tensor->Reshaped(aligned);
      continue;
    }
    std::vector<int64_t> blocks(shape[groups.axis]);
    for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = i / groups.block_size;
    OCTET_ASSIGN_OR_RETURN(*tensor, Apply({"Gather", {{"axis", int64_t{groups.axis}}}},
                                          {*tensor, MakeVector(blocks)}));
  }
  return parameters;
}

template <typename Visitor>
void VisitLevelType(DType dtype, const Visitor& visit) {
  if (dtype == DType::kUint8) return visit(uint8_t{});
  if (dtype == DType::kInt8) return visit(int8_t{});
  if (dtype == DType::kUint16) return visit(uint16_t{});
  if (dtype == DType::kInt16) return visit(int16_t{});
  return visit(int32_t{});
}

// Sets y[i] = function(x[i], scale, zero point).
template <typename In, typename Out, typename Function>
void MapWithParameters(const Tensor& input, const Parameters& parameters, Tensor& output,
                       double nanoseconds_each, Function function) {
  const Shape& shape = input.shape();
  ForEachRun(shape, {DenseStrides(shape), StridesAs(parameters.scales, shape)}, nanoseconds_each,
             [&](const StridedRun& run) {
               const In* x = input.data<In>() + run.offset[0];
               Out* y = output.data<Out>() + run.offset[0];
               const float* scales = parameters.scales.data<float>() + run.offset[1];
               const int32_t* zero_points = parameters.zero_points.data<int32_t>() + run.offset[1];
               const int64_t count = run.count;
               if (run.step[1] != 0) {
                 for (int64_t i = 0; i < count; ++i)
                   y[i] = function(x[i], scales[i], zero_points[i]);
                 return;
               }
               MapArray(x, y, count, [=, scale = *scales, zero_point = *zero_points](In value) {
                 return function(value, scale, zero_point);
               });
             });
}

// RoundAndSaturate without branches, in the default rounding mode.
template <typename T>
T ToLevel(float steps, int32_t zero_point) {
  constexpr int32_t kLow = std::numeric_limits<T>::min();
  constexpr int32_t kHigh = std::numeric_limits<T>::max();
  if constexpr (sizeof(T) == 4) {
    return RoundAndSaturate(steps, zero_point, kLow, kHigh);
  } else {
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves no bits for a fraction.
    const auto low = static_cast<float>(kLow - zero_point);
    const auto high = static_cast<float>(kHigh - zero_point);
    const float clamped = Choose(steps > high, high, Choose(steps > low, steps, low));
    return static_cast<T>(static_cast<int32_t>(clamped + kRounder - kRounder) + zero_point);
  }
}

void Quantize(const Tensor& x, const Parameters& parameters, Tensor& y) {
  VisitLevelType(y.dtype(), [&]<typename T>(T) {
    MapWithParameters<float, T>(x, parameters, y, 0.4,
                                [](float value, float scale, int32_t zero_point) {
                                  return ToLevel<T>(value / scale, zero_point);
                                });
  });
}

absl::Status RunQuantize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(Parameters parameters, ReadParameters(op, inputs));
  OCTET_ASSIGN_OR_RETURN(const DType precision,
                         ParseTypeAttribute(op, "precision", inputs[1].dtype()));
  Tensor x = inputs[0];
  if (IsFloat(precision) && precision != DType::kFloat32) {
    OCTET_ASSIGN_OR_RETURN(x,
                           Apply("Div", {Cast(x, precision), Cast(parameters.scales, precision)}));
    OCTET_ASSIGN_OR_RETURN(x, Apply("Round", {x}));
    parameters.scales = Tensor::Uninitialized(DType::kFloat32, parameters.scales.shape());
    FillWith(MakeScalar(1.0F), parameters.scales);
  }
  Quantize(Cast(x, DType::kFloat32), parameters, outputs[0]);
  return absl::OkStatus();
}

absl::Status RunDequantize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Parameters parameters, ReadParameters(op, inputs));
  ComputeAs(DType::kFloat32, outputs[0], [&](Tensor& y) {
    VisitLevelType(inputs[0].dtype(), [&]<typename T>(T) {
      using Difference = std::conditional_t<sizeof(T) == 4, int64_t, int32_t>;
      MapWithParameters<T, float>(inputs[0], parameters, y, 0.3,
                                  [](Difference level, float scale, int32_t zero_point) {
                                    return static_cast<float>(level - zero_point) * scale;
                                  });
    });
  });
  return absl::OkStatus();
}

// Of two floats from 0 to infinity, whose bits sort as they do.
struct LargerNumber {
  float operator()(float a, float b) const {
    return std::bit_cast<float>(std::max(std::bit_cast<int32_t>(a), std::bit_cast<int32_t>(b)));
  }
};

absl::Status RunDynamicQuantize(const Operator&, Inputs inputs, Outputs outputs) {
  const auto* x = inputs[0].data<float>();
  // The range holds 0, and leaves NaN out.
  const auto part = [x](float sign) {
    return [=](int64_t i) { return Choose(sign * x[i] > 0, sign * x[i], 0.0F); };
  };
  const float low = -FoldTerms<LargerNumber>(inputs[0].size(), 0.0F, part(-1));
  const float high = FoldTerms<LargerNumber>(inputs[0].size(), 0.0F, part(1));
  const float scale = high == low ? 1 : (high - low) / 255;
  const int32_t zero_point = RoundAndSaturate(-low / scale, 0, 0, 255);
  Quantize(inputs[0], {MakeScalar(scale), MakeScalar(zero_point)}, outputs[0]);
  if (outputs.size() > 1) *outputs[1].data<float>() = scale;
  if (outputs.size() > 2) *outputs[2].data<uint8_t>() = static_cast<uint8_t>(zero_point);
  return absl::OkStatus();
}

}  // namespace

PortableEntries QuantizeLinearKernels() {
  static constexpr PortableEntry kTable[] = {
      {"DequantizeLinear", RunDequantize},
      {"DynamicQuantizeLinear", RunDynamicQuantize},
      {"QuantizeLinear", RunQuantize},
  };
  return kTable;
}

}  // namespace octet::internal
