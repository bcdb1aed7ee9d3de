// Steps that scale and shift each channel of an image, in one pass instead of several.
#include "engine/lowering/rules.h"
#include "graph/ops/activation.h"
#include "kernels/glue/group_norm.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastPlane = 64;
constexpr int64_t kLeastChannels = 8;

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

// Takes into `spec` what follows a normalization: reshapes of the pixels, scales and shifts for
// each channel, and last an activation. Returns the node that ends them.
const Node& AbsorbFollowers(Lowering& lowering, const Node& norm, GroupNormSpec& spec) {
  const Node* last = &norm;
  std::string label = norm.op.type;
  while (spec.activation.kind == Activation::kNone) {
    const Node* next = lowering.index().SoleConsumer(last->output());
    if (next == nullptr || lowering.IsClaimed(*next) || next->input(0) != last->output() ||
        lowering.QuantizerAt(*next) != nullptr || next->Is("QuantizeLinear"))
      break;
    const Shape& shape = lowering.ShapeOf(last->output());
    if (next->Is("Reshape")) {
      const Shape& reshaped = lowering.ShapeOf(next->output());
      if (reshaped.size() < 3 || reshaped[0] != shape[0] || reshaped[1] != shape[1]) break;
    } else if (next->Is("Mul") || next->Is("Add")) {
      if (!IsPerChannel(lowering.Type(next->input(1)), shape)) break;
      const std::vector<float> values = ToFloats(lowering.Type(next->input(1)));
      const bool multiplies = next->Is("Mul");
      for (size_t c = 0; c < values.size(); ++c) {
        if (multiplies) spec.scale[c] *= values[c];
        spec.shift[c] = multiplies ? spec.shift[c] * values[c] : spec.shift[c] + values[c];
      }
    } else if (const auto activation = AsActivation(next->op, lowering.InputTypes(*next))) {
      spec.activation = *activation;
    } else {
      break;
    }
    if (!next->Is("Reshape")) absl::StrAppend(&label, "+", next->op.type);
    lowering.Claim({next});
    last = next;
  }
  lowering.builder().SetLabel(norm.name, label);
  return *last;
}

}  // namespace

// A row-major input is left to the portable kernel, which then needs no copy either.
bool LowerGroupNorm(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  if (type.dtype() != DType::kFloat32 || type.rank() < 3) return false;
  const int64_t channels = type.shape()[1];
  const auto is_per_channel = [&](const std::string& value) {
    return HasData(lowering.Type(value)) && lowering.Type(value).size() == channels;
  };
  if (channels < kLeastChannels || !is_per_channel(node.input(1)) ||
      !is_per_channel(node.input(2)) || lowering.Get(node.input(0)).format.PixelStride() == 0)
    return false;
  PlanBuilder& builder = lowering.builder();
  const View input = builder.AsPixels(lowering.Plain(node.input(0)));
  GroupNormSpec spec{.input = input.format,
                     .groups = node.op.Int("num_groups", channels),
                     .epsilon = node.op.Float("epsilon", 1e-5F),
                     .scale = ToFloats(lowering.Type(node.input(1))),
                     .shift = ToFloats(lowering.Type(node.input(2)))};
  const std::string& result = AbsorbFollowers(lowering, node, spec).output();
  const Destination& destination = lowering.DestinationOf(result, 1);
  View output = lowering.Allocate(destination, ChannelsLastOrder(lowering.Type(result).rank()));
  spec.output = output.format;
  const KernelContext& context = builder.context();
  builder.AddStep(MakeGroupNorm(std::move(spec), RowOpsFor(context), context.threads), {input},
                  {output});
  lowering.Define(destination, std::move(output));
  return true;
}

bool LowerMul(Lowering& lowering, const Node& node) {
  return LowerScaleAndShift(lowering, node) || LowerElementwise(lowering, node);
}

}  // namespace octet::internal
