// A scale and a shift for each channel of a row-major image, in one pass instead of two.
#include "engine/lowering/rules.h"
#include "graph/ops/activation.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastPlane = 64;

bool IsPerChannel(const Tensor& constant, const Shape& image) {
  const int channel_axis = constant.rank() + 1 - static_cast<int>(image.size());
  return HasData(constant) && (channel_axis == 0 || channel_axis == 1) &&
         constant.size() == image[1] && constant.shape()[channel_axis] == image[1];
}

bool LowerScaleAndShift(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  const Node* add = lowering.index().SoleConsumer(node.output(), "Add");
  if (add == nullptr || lowering.IsClaimed(*add) || type.dtype() != DType::kFloat32 ||
      type.rank() < 3 || Product(type.shape(), 2) < kLeastPlane ||
      !IsPerChannel(lowering.Type(node.input(1)), type.shape()) ||
      !IsPerChannel(lowering.Type(add->input(1)), type.shape()))
    return false;
  // The Add's own kernel would take over an activation or a quantizer.
  const Node* next = lowering.index().SoleConsumer(add->output());
  if ((next != nullptr && AsActivation(next->op, lowering.InputTypes(*next))) ||
      !lowering.DestinationOf(add->output(), Lowering::kAnyAxis).nodes.empty())
    return false;
  const View input = lowering.Get(node.input(0));
  if (input.format.quantized() || !input.format.IsDense(RowMajorOrder(type.rank()))) return false;
  PlanBuilder& builder = lowering.builder();
  const int64_t channels = type.shape()[1];
  const auto per_channel = [&](const Tensor& values) {
    return builder.AddConstant(values.Reshaped({channels}));
  };
  lowering.Claim({add});
  builder.SetLabel(node.name, "Mul+Add");
  // With a mean of 0 and a deviation of 1, it gives the same bits.
  const View output = builder.AddPortable(
      {"BatchNormalization", {{"epsilon", 0.0F}}},
      {input, per_channel(lowering.Type(node.input(1))), per_channel(lowering.Type(add->input(1))),
       per_channel(Tensor(DType::kFloat32, {channels})),
       per_channel(MakeVector(std::vector<float>(channels, 1)))})[0];
  if (builder.status().ok()) lowering.Define(add->output(), output);
  return true;
}

}  // namespace

bool LowerMul(Lowering& lowering, const Node& node) {
  return LowerScaleAndShift(lowering, node) || LowerElementwise(lowering, node);
}

}  // namespace octet::internal
