#include "toolkit/train/operators/definitions.h"

#include "graph/ops/activation.h"
#include "graph/ops/layer_checks.h"
#include "toolkit/train/operators/tables.h"

namespace octet::internal {
namespace {

absl::Status RequireFloat32(Inputs inputs) {
  for (const Tensor& input : inputs) {
    OCTET_REQUIRE(!input.defined() || input.dtype() == DType::kFloat32,
                  "training needs float32, not ", Describe(input),
                  "; convert the model with `octet convert --precision fp32`");
  }
  return absl::OkStatus();
}

// For an operator whose first `full` inputs have one shape, and whose others are vectors.
absl::Status InferAlongAxis(const Operator& op, Inputs inputs, Outputs outputs, size_t full,
                            bool may_be_shared) {
  OCTET_RETURN_IF_ERROR(RequireFloat32(inputs));
  const Shape& shape = inputs[0].shape();
  Shape vector = {1};
  if (!may_be_shared || inputs[full].size() != 1) {
    OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), inputs[0].rank()));
    vector = {shape[axis]};
  }
  for (size_t i = 1; i < inputs.size(); ++i) {
    OCTET_RETURN_IF_ERROR(
        RequireShape(inputs[i], i < full ? shape : vector, absl::StrCat("input ", i)));
  }
  const Tensor per_channel = Placeholder(DType::kFloat32, vector);
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, shape), per_channel, per_channel});
}

template <size_t kFull>
absl::Status InferNormalize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_REQUIRE(kFull == 2 || inputs[3].defined() == inputs[4].defined(),
                "the mean and the variance go together");
  return InferAlongAxis(op, inputs, outputs, kFull, /*may_be_shared=*/false);
}

template <size_t kFull>
absl::Status InferFakeQuantize(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_REQUIRE(op.Int("low") < op.Int("high") && op.Int("high") > 0,
                "the range of levels is empty");
  return InferAlongAxis(op, inputs, outputs, kFull, /*may_be_shared=*/true);
}

absl::Status InferActivationGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloat32(inputs));
  OCTET_REQUIRE(op.Int("kind") > Activation::kNone && op.Int("kind") <= Activation::kGeluTanh,
                "unknown activation");
  OCTET_ASSIGN_OR_RETURN(const Shape shape, Broadcast(inputs[0].shape(), inputs[1].shape()));
  OCTET_REQUIRE(inputs[0].size() == Product(shape) && inputs[1].size() == Product(shape),
                "the inputs differ in size");
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, shape)});
}

absl::Status InferConvInputGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloat32(inputs));
  return FindDefinition("ConvTranspose")->infer({"ConvTranspose", op.attributes}, inputs, outputs);
}

absl::Status InferConvWeightGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWeightGradientWindow(op, inputs));
  const int64_t groups = op.Int("group", 1);
  const int64_t channels = inputs[0].shape()[1];
  const int64_t filters = inputs[1].shape()[1];
  OCTET_REQUIRE(groups > 0 && channels % groups == 0 && filters % groups == 0, "group ", groups,
                " does not divide the channels");
  return SetOutputs(outputs,
                    {Placeholder(DType::kFloat32,
                                 WithBatchAndChannels(filters, channels / groups, window.kernel))});
}

absl::Status InferPoolGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(ParsePoolGradientWindow(op, inputs).status());
  return SetOutputs(outputs, {Placeholder(DType::kFloat32, inputs[0].shape())});
}

}  // namespace

absl::StatusOr<Window> ParseConvWeightGradientWindow(const Operator& op, Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireFloat32(inputs));
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[1], inputs[0].rank(), "the gradient"));
  const Shape& x = inputs[0].shape();
  OCTET_ASSIGN_OR_RETURN(Window window,
                         ParseWindow(op, SpatialExtents(x), op.Ints("kernel_shape")));
  OCTET_RETURN_IF_ERROR(RequireShape(
      inputs[1], WithBatchAndChannels(x[0], inputs[1].shape()[1], window.output), "the gradient"));
  return window;
}

absl::StatusOr<Window> ParsePoolGradientWindow(const Operator& op, Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireFloat32(inputs));
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3));
  Shape shape = inputs[0].shape();
  OCTET_ASSIGN_OR_RETURN(Window window, ParseWindow(op, {shape.begin() + 1, shape.end() - 1},
                                                    op.Ints("kernel_shape")));
  std::ranges::copy(window.output, shape.begin() + 1);
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[1], shape, "the gradient"));
  return window;
}

Definitions TrainingDefinitions() {
  constexpr uint32_t kInternal = OpDefinition::kInternal;
  static constexpr std::string_view kLevels = "axis:int high:int! low:int!";
  static constexpr OpDefinition kTable[] = {
      {"ActivationGradient", 2, 2, 1, InferActivationGradient, "alpha:float beta:float kind:int!",
       0, kInternal | OpDefinition::kElementwise},
      {"ConvInputGradient", 2, 2, 1, InferConvInputGradient,
       "dilations:ints group:int kernel_shape:ints output_padding:ints pads:ints strides:ints", 0,
       kInternal},
      {"ConvWeightGradient", 2, 2, 1, InferConvWeightGradient,
       "dilations:ints group:int kernel_shape:ints! pads:ints strides:ints", 0, kInternal},
      {"FakeQuantize", 2, 3, 1, InferFakeQuantize<1>, kLevels, 0, kInternal},
      {"FakeQuantizeGradient", 3, 4, 3, InferFakeQuantize<2>, kLevels, 0, kInternal},
      {"NormalizeChannels", 1, 5, 3, InferNormalize<1>, "axis:int epsilon:float part:int", 0,
       kInternal},
      {"NormalizeChannelsGradient", 4, 5, 3, InferNormalize<2>,
       "axis:int epsilon:float fixed_moments:int part:int", 0, kInternal},
      {"PoolGradient", 2, 2, 1, InferPoolGradient,
       "auto_pad:string ceil_mode:int count_include_pad:int dilations:ints kernel_shape:ints! "
       "max:int pads:ints storage_order:int strides:ints",
       0, kInternal},
  };
  return kTable;
}

}  // namespace octet::internal
