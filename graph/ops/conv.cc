#include "graph/ops/conv.h"

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::StatusOr<Shape> OutputShape(const Operator& op, Inputs inputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWindow(op, inputs));
  const Shape& weight = inputs[1].shape();
  const int64_t channels = op.type == "ConvTranspose" ? weight[1] * op.Int("group", 1) : weight[0];
  return WithBatchAndChannels(inputs[0].shape()[0], channels, window.output);
}

absl::Status InferConv(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3, {1, 2}));
  OCTET_ASSIGN_OR_RETURN(const Shape shape, OutputShape(op, inputs));
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], {shape[1]}, "the bias"));
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

absl::Status InferConvInteger(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Shape shape, OutputShape(op, inputs));
  for (int i = 0; i < 2; ++i) {
    const Tensor& zero_point = inputs[i + 2];
    OCTET_REQUIRE(IsByte(inputs[i].dtype()), "input ", i, " is ", Describe(inputs[i]),
                  " where int8 or uint8 is needed");
    if (!zero_point.defined()) continue;
    const bool per_channel = i == 1 && zero_point.shape() == Shape{shape[1]};
    OCTET_REQUIRE(
        zero_point.dtype() == inputs[i].dtype() && (zero_point.size() == 1 || per_channel),
        "zero point ", Describe(zero_point), " does not suit ", Describe(inputs[i]));
  }
  return SetOutputs(outputs, {Placeholder(DType::kInt32, shape)});
}

absl::Status InferDeformConv(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3, {1, 2, 3, 4}));
  OCTET_ASSIGN_OR_RETURN(const Shape shape, OutputShape(op, inputs));
  const int64_t groups = op.Int("offset_group", 1);
  const int64_t channels = inputs[0].shape()[1];
  OCTET_REQUIRE(groups > 0 && groups <= channels && channels % groups == 0, "offset_group ", groups,
                " does not divide ", channels, " channels");
  const int64_t taps = Product({groups, Product(inputs[1].shape(), 2)});
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, {groups, Product(inputs[1].shape(), 2)}));
  Shape per_tap = shape;
  per_tap[1] = taps;
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[4], per_tap, "the mask"));
  per_tap[1] *= inputs[0].rank() - 2;
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], per_tap, "the offset"));
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[3], {shape[1]}, "the bias"));
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

absl::Status InferCol2Im(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[0], 3, "the input"));
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseCol2ImWindow(op, inputs));
  const Shape& x = inputs[0].shape();
  const int64_t taps = Product(window.kernel);
  OCTET_REQUIRE(x[1] % taps == 0 && x[2] == Product(window.output), "input ", ToString(x),
                " does not hold ", ToString(window.output), " blocks of ", ToString(window.kernel));
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(),
                                          WithBatchAndChannels(x[0], x[1] / taps, window.input))});
}

}  // namespace

absl::StatusOr<Window> ParseConvWindow(const Operator& op, Inputs inputs) {
  const Shape& x = inputs[0].shape();
  const Shape& weight = inputs[1].shape();
  OCTET_REQUIRE(x.size() >= 3 && weight.size() == x.size(), "input ", ToString(x), " and weight ",
                ToString(weight), " need the same rank, 3 or more");
  const bool transposed = op.type == "ConvTranspose";
  const int64_t groups = op.Int("group", 1);
  OCTET_REQUIRE(groups > 0 && groups <= std::max<int64_t>(weight[0], 1) &&
                    weight[0] % groups == 0 &&
                    x[1] == (transposed ? weight[0] : weight[1] * groups),
                "the channels of input ", ToString(x), " do not match weight ", ToString(weight),
                " with group ", groups);
  return (transposed ? ParseTransposedWindow : ParseWindow)(op, SpatialExtents(x),
                                                            SpatialExtents(weight));
}

absl::StatusOr<Window> ParseCol2ImWindow(const Operator& op, Inputs inputs) {
  const Shape image = ToInts(inputs[1]);
  const Shape block = ToInts(inputs[2]);
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, image));
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, block));
  OCTET_ASSIGN_OR_RETURN(Window window, ParseWindow(op, image, block));
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, window.output));
  return window;
}

Definitions ConvDefinitions() {
  static constexpr std::string_view kConvAttributes =
      "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints";
  static constexpr OpDefinition kTable[] = {
      {"Col2Im", 3, 3, 1, InferCol2Im, "dilations:ints pads:ints strides:ints", 0b110},
      {"Conv", 2, 3, 1, InferConv, kConvAttributes},
      {"ConvInteger", 2, 4, 1, InferConvInteger, kConvAttributes},
      {"ConvTranspose", 2, 3, 1, InferConv,
       "auto_pad:string dilations:ints group:int kernel_shape:ints output_padding:ints "
       "output_shape:ints pads:ints strides:ints"},
      {"DeformConv", 3, 5, 1, InferDeformConv,
       "dilations:ints group:int kernel_shape:ints offset_group:int pads:ints strides:ints"},
  };
  return kTable;
}

}  // namespace octet::internal
