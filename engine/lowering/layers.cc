// Convolutions and linear layers: each fusion group becomes one kernel.
#include <algorithm>
#include <cmath>

#include "engine/lowering/one_dimension.h"
#include "engine/lowering/rules.h"
#include "engine/lowering/weights.h"
#include "graph/ops/conv.h"

namespace octet::internal {
namespace {

bool IsConvolution(const Node& node) { return node.Is("Conv") || node.Is("ConvTranspose"); }

// One value per channel, from a constant that has those or a single one.
std::vector<float> PerChannel(const Tensor& constant, int64_t channels) {
  std::vector<float> values = ToFloats(constant);
  if (values.size() == 1) values.resize(channels, values[0]);
  return values;
}

template <typename T>
void RepeatForGroups(std::vector<T>& values, int64_t channels) {
  const size_t period = values.size();
  for (int64_t i = static_cast<int64_t>(period); period > 1 && i < channels; ++i)
    values.push_back(T{values[i - period]});
}

// Whether the output of a ConvTranspose reaches a stride or more past what its input touches.
bool OverhangsInput(const Window& window) {
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t touched = (window.input[i] - 1) * window.strides[i] +
                            (window.kernel[i] - 1) * window.dilations[i] + 1;
    if (window.pads_begin[i] + window.output[i] >= touched + window.strides[i]) return true;
  }
  return false;
}

bool CanLower(const Lowering& lowering, const FusionGroup& group) {
  const Node& layer = group.layer();
  const Tensor& input = lowering.Type(layer.input(0));
  const Tensor& bias = lowering.Type(layer.input(2));
  if (input.dtype() != DType::kFloat32 || input.size() == 0 ||
      lowering.Type(layer.output()).size() == 0)
    return false;
  for (const std::string* constant : {&group.bias, &group.post_scale, &group.post_shift}) {
    if (!constant->empty() && !HasData(lowering.Type(*constant))) return false;
  }
  const bool constant_weights = IsConstant(lowering, layer.input(1));
  if (IsConvolution(layer)) {
    if (layer.Is("ConvTranspose") &&
        OverhangsInput(*ParseConvWindow(layer.op, lowering.InputTypes(layer))))
      return false;
    const bool runtime_bias = bias.defined() && !HasData(bias);
    return input.rank() <= 5 && (!runtime_bias || (!constant_weights && group.bias.empty()));
  }
  if (layer.Is("DynamicLinear")) {
    const Tensor& zero_point = lowering.Type(layer.input(3));
    return constant_weights && HasData(bias) && (!zero_point.defined() || HasData(zero_point));
  }
  const bool bias_per_column =
      !bias.defined() ||
      (HasData(bias) && (bias.size() == 1 || bias.shape().back() == bias.size()));
  return constant_weights && bias_per_column && layer.op.Float("alpha", 1) == 1;
}

class LayerLowering {
 public:
  LayerLowering(Lowering& lowering, const FusionGroup& group)
      : lowering_(lowering),
        builder_(lowering.builder()),
        group_(group),
        layer_(group.layer()),
        linear_(!IsConvolution(layer_)),
        channel_axis_(linear_ ? lowering.Type(layer_.output()).rank() - 1 : 1),
        channels_(lowering.ShapeOf(layer_.output())[channel_axis_]) {}

  void Lower() {
    SetGeometry();
    View input = lowering_.Get(layer_.input(0));
    if (layer_.op.Int("transA") != 0) input = input.Transposed({1, 0});
    SetWeights(input);
    if (!spec_.is_int8() || spec_.dynamic != ConvSpec::Dynamic::kNo) input = Dequantized(input);
    input = AsImage(input);
    SetEpilogue();
    View residual = lowering_.Get(group_.residual);
    if (!residual.format.quantization.per_tensor()) residual = Dequantized(residual);
    if (residual.defined()) residual = AsImage(residual);

    const Destination destination = lowering_.DestinationOf(group_.output(), channel_axis_);
    const View output = Allocate(destination);
    spec_.input = input.format;
    spec_.residual = residual.format;
    spec_.output = AsImage(output).format;
    if (linear_)
      spec_.window = {
          {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, {input.shape()[2], 1}, {input.shape()[2], 1}};
    std::vector<View> operands = {input, residual};
    if (!HasData(spec_.weights)) {
      operands.push_back(
          lowering_.Plain(layer_.input(1), RowMajorOrder(lowering_.Type(layer_.input(1)).rank())));
      operands.push_back(spec_.runtime_bias ? lowering_.Plain(layer_.input(2), {0}) : View());
    }
    if (!builder_.status().ok()) return;
    builder_.AddStep(MakeKernel(spec_, builder_.context()), operands, {output},
                     spec_.multiply_adds(), spec_.is_int8());
    lowering_.Define(destination, output);
  }

 private:
  Shape StoredOrder(int rank) const {
    return linear_ ? RowMajorOrder(rank) : ChannelsLastOrder(rank);
  }

  View Dequantized(const View& view) {
    return view.format.quantized()
               ? builder_.Convert(view, StoredOrder(view.format.rank()), DType::kFloat32)
               : view;
  }

  View Allocate(const Destination& destination) {
    const Shape& shape = lowering_.ShapeOf(destination.value);
    if (!linear_)
      return lowering_.Allocate(destination, ChannelsLastOrder(static_cast<int>(shape.size())));
    return builder_.Allocate(Format::RowMajor(destination.dtype, shape))
        .WithQuantization(destination.quantization);
  }

  // The channels-last image of 2 or 3 spatial axes that ConvSpec describes.
  View AsImage(const View& view) {
    if (!linear_) return WithHeight(builder_.AsPixels(view));
    const Shape& shape = view.shape();
    const Shape rows = {1, Product(shape, 0, shape.size() - 1), 1, shape.back()};
    const Shape to_image = {0, 3, 1, 2};
    std::optional<View> matrix = view.Reshaped(rows);
    if (!matrix || matrix->Transposed(to_image).format.PixelStride() == 0)
      matrix = builder_.InOrder(view, RowMajorOrder(view.format.rank())).Reshaped(rows);
    return matrix->Transposed(to_image);
  }

  void SetGeometry() {
    spec_.weights_input_major = linear_ && layer_.op.Int("transB") == 0;
    if (linear_) return;
    spec_.groups = layer_.op.Int("group", 1);
    spec_.transposed = layer_.Is("ConvTranspose");
    spec_.window = WithHeight(*ParseConvWindow(layer_.op, lowering_.InputTypes(layer_)));
  }

  bool CanRunInInt8(const View& input) const {
    const Quantization& quantization = input.format.quantization;
    const bool depthwise = layer_.Is("Conv") && spec_.groups > 1 && spec_.groups == channels_ &&
                           input.shape()[1] == channels_;
    return input.format.quantized() &&
           (quantization.per_tensor() || (depthwise && quantization.axis == 1)) &&
           lowering_.Type(layer_.input(1)).size() / channels_ <= kMaxExactDepth;
  }

  void SetWeights(const View& input) {
    const std::string& name = layer_.input(1);
    const int axis = spec_.transposed || spec_.weights_input_major ? 1 : 0;
    std::optional<QuantizedWeights> quantized =
        CanRunInInt8(input) ? FindQuantizedWeights(lowering_, name, axis) : std::nullopt;
    if (layer_.Is("DynamicLinear")) {
      spec_.dynamic = layer_.op.Int("per_row", 1) != 0 ? ConvSpec::Dynamic::kPerRow
                                                       : ConvSpec::Dynamic::kPerTensor;
      const std::vector<int64_t> zero_point = ToInts(lowering_.Type(layer_.input(3)));
      quantized = {
          lowering_.Type(name),
          {ToFloats(lowering_.Type(layer_.input(2))), {zero_point.begin(), zero_point.end()}}};
      if (zero_point.empty()) quantized->quantization.zero_point = {0};
    }
    if (quantized) {
      spec_.weights = quantized->levels;
      spec_.weight_quantization = quantized->quantization;
      RepeatForGroups(spec_.weight_quantization.scale, channels_);
      RepeatForGroups(spec_.weight_quantization.zero_point, channels_);
    } else {
      spec_.weights = DecodedConstant(lowering_, name);
      spec_.bfloat16 = IsFromBFloat16(name) && IsFromBFloat16(layer_.input(0));
    }
    if (spec_.weights.rank() == 3) {
      const Shape shape = spec_.weights.shape();
      spec_.weights = spec_.weights.Reshaped({shape[0], shape[1], 1, shape[2]});
    }
  }

  bool IsFromBFloat16(const std::string& value) const {
    const Node* cast = lowering_.index().Producer(value, "Cast");
    return cast != nullptr && lowering_.Type(cast->input(0)).dtype() == DType::kBFloat16;
  }

  void SetEpilogue() {
    const auto per_channel = [&](const std::string& name) {
      return PerChannel(lowering_.Type(name), channels_);
    };
    const Tensor& own_bias = lowering_.Type(layer_.Is("DynamicLinear") ? "" : layer_.input(2));
    spec_.runtime_bias = own_bias.defined() && !HasData(own_bias);
    if (HasData(own_bias)) spec_.bias = PerChannel(own_bias, channels_);
    for (float& value : spec_.bias) value *= layer_.op.Float("beta", 1);
    const std::vector<float> added = per_channel(group_.bias);
    spec_.bias.resize(std::max(spec_.bias.size(), added.size()));
    for (size_t i = 0; i < added.size(); ++i) spec_.bias[i] += added[i];
    spec_.activation = group_.activation;
    spec_.post_scale = per_channel(group_.post_scale);
    spec_.post_shift = per_channel(group_.post_shift);
    spec_.residual_last = group_.residual_last;
  }

  Lowering& lowering_;
  PlanBuilder& builder_;
  const FusionGroup& group_;
  const Node& layer_;
  const bool linear_;
  const int channel_axis_;
  const int64_t channels_;
  ConvSpec spec_;
};

}  // namespace

std::vector<Pattern> FindLayers(const Lowering& lowering) {
  const auto shape_of = [&](const std::string& value) { return &lowering.ShapeOf(value); };
  std::vector<Pattern> patterns;
  for (const FusionGroup& group : FindFusionGroups(lowering.index(), shape_of)) {
    if (!CanLower(lowering, group)) continue;
    patterns.push_back(
        {group.nodes, [group](Lowering& target) { LayerLowering(target, group).Lower(); }});
  }
  return patterns;
}

}  // namespace octet::internal
