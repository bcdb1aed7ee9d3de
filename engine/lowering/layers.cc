#include "engine/lowering/layers.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "engine/lowering/lowering.h"
#include "engine/lowering/one_dimension.h"
#include "graph/ops/conv.h"
#include "graph/passes/trace.h"
#include "kernels/float/conv.h"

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

int ChannelAxis(const TypedStage& stage, const Node& layer) {
  return IsConvolution(layer) ? 1 : stage.Type(layer.output()).rank() - 1;
}

Window WindowOf(const TypedStage& stage, const Node& layer) {
  return WithHeight(*ParseConvWindow(layer.op, stage.InputTypes(layer)));
}

bool IsFromBFloat16(const TypedStage& stage, const std::string& value) {
  const Node* cast = stage.index().Producer(value, "Cast");
  return cast != nullptr && stage.Type(cast->input(0)).dtype() == DType::kBFloat16;
}

void SetUpWeights(const TypedStage& stage, const Node& layer, int64_t channels, LayerSetup& setup) {
  ConvSpec& spec = setup.spec;
  const std::string& name = layer.input(1);
  if (layer.Is("DynamicLinear")) {
    spec.dynamic = layer.op.Int("per_row", 1) != 0 ? ConvSpec::Dynamic::kPerRow
                                                   : ConvSpec::Dynamic::kPerTensor;
    const std::vector<int64_t> zero_point = ToInts(stage.Type(layer.input(3)));
    setup.quantized = {
        stage.Type(name),
        {ToFloats(stage.Type(layer.input(2))), {zero_point.begin(), zero_point.end()}}};
    if (zero_point.empty()) setup.quantized->quantization.zero_point = {0};
  } else if (stage.Type(name).size() / channels <= kMaxExactDepth) {
    setup.quantized =
        FindQuantizedWeights(stage, name, spec.transposed || spec.weights_input_major ? 1 : 0);
  }
  if (setup.quantized) {
    RepeatForGroups(setup.quantized->quantization.scale, channels);
    RepeatForGroups(setup.quantized->quantization.zero_point, channels);
  }
  spec.bfloat16 = IsFromBFloat16(stage, name) && IsFromBFloat16(stage, layer.input(0));
}

void SetUpEpilogue(const TypedStage& stage, const FusionGroup& group, int64_t channels,
                   ConvSpec& spec) {
  const Node& layer = group.layer();
  const auto per_channel = [&](const std::string& name) {
    return PerChannel(stage.Type(name), channels);
  };
  const Tensor& own_bias = stage.Type(layer.Is("DynamicLinear") ? "" : layer.input(2));
  spec.runtime_bias = own_bias.defined() && !HasData(own_bias);
  if (HasData(own_bias)) spec.bias = PerChannel(own_bias, channels);
  const float beta = layer.op.Float("beta", 1);
  for (float& value : spec.bias) value *= beta;
  const std::vector<float> added = per_channel(group.bias);
  spec.bias.resize(std::max(spec.bias.size(), added.size()));
  for (size_t i = 0; i < added.size(); ++i) spec.bias[i] += added[i];
  spec.activation = group.activation;
  spec.post_scale = per_channel(group.post_scale);
  spec.post_shift = per_channel(group.post_shift);
  spec.residual_last = group.residual_last;
}

// For a layer that CanLower.
LayerSetup SetUp(const TypedStage& stage, const FusionGroup& group) {
  const Node& layer = group.layer();
  LayerSetup setup;
  ConvSpec& spec = setup.spec;
  if (IsConvolution(layer)) {
    spec.groups = layer.op.Int("group", 1);
    spec.transposed = layer.Is("ConvTranspose");
    spec.window = WindowOf(stage, layer);
    setup.padding_varies = spec.transposed || layer.op.String("auto_pad").starts_with("SAME");
  } else {
    spec.weights_input_major = layer.op.Int("transB") == 0;
    spec.window = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, {1, 1}, {1, 1}};
  }
  const int64_t channels = stage.ShapeOf(layer.output())[ChannelAxis(stage, layer)];
  const auto all_are = [](const Shape& values, int64_t value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  const Window& window = spec.window;
  setup.pointwise = !setup.padding_varies && layer.op.Int("transA") == 0 &&
                    all_are(window.kernel, 1) && all_are(window.strides, 1) &&
                    all_are(window.pads_begin, 0) && all_are(window.pads_end, 0);
  SetUpWeights(stage, layer, channels, setup);
  SetUpEpilogue(stage, group, channels, spec);
  return setup;
}

View AllocateOutput(Lowering& lowering, const Destination& destination, bool linear) {
  const Shape& shape = lowering.ShapeOf(destination.value);
  if (!linear)
    return lowering.Allocate(destination, ChannelsLastOrder(static_cast<int>(shape.size())));
  return lowering.builder().Allocate(Format::RowMajor(destination.dtype, shape));
}

// 0 if the rows are not evenly spaced, and for a linear layer also if they have gaps.
int64_t RowStride(const Format& format, bool linear) {
  if (!linear || !format.defined()) return format.PixelStride();
  return format.IsDense(RowMajorOrder(format.rank())) ? format.shape.back() : 0;
}

// False if the layer has no prototype, or its operands now lie otherwise.
bool LowerLikePrototype(Lowering& lowering, const FusionGroup& group) {
  const Node& layer = group.layer();
  const Prototype* prototype = lowering.PrototypeAt(layer).Get();
  if (prototype == nullptr) return false;
  const bool linear = !IsConvolution(layer);
  const int axis = ChannelAxis(lowering, layer);
  const View& input = lowering.Get(layer.input(0));
  const View& residual = lowering.Get(group.residual);
  const Destination& destination = lowering.DestinationOf(group.output(), axis);
  if (&destination != prototype->destination ||
      !prototype->input.Fits(input.format, RowStride(input.format, linear)) ||
      !prototype->residual.Fits(residual.format, RowStride(residual.format, linear)))
    return false;
  View output = AllocateOutput(lowering, destination, linear);
  if (!linear && output.format.PixelStride() != prototype->output_stride) return false;
  const int64_t rows = Product(output.shape()) / output.shape()[axis];
  lowering.builder().AddStep(prototype->kernel->WithRows(rows), {input, residual}, {output},
                             rows * prototype->multiply_adds_per_row, prototype->int8);
  lowering.Define(destination, std::move(output));
  return true;
}

class LayerLowering {
 public:
  LayerLowering(Lowering& lowering, const FusionGroup& group, const LayerSetup& setup)
      : lowering_(lowering),
        builder_(lowering.builder()),
        group_(group),
        setup_(setup),
        layer_(group.layer()),
        linear_(!IsConvolution(layer_)),
        spec_(setup.spec) {}

  // `reusable`: the setup and the weights are those of every shape.
  void Lower(bool reusable) {
    View input = lowering_.Get(layer_.input(0));
    if (linear_ && layer_.op.Int("transA") != 0) input = input.Transposed({1, 0});
    SetWeights(input);
    if (!spec_.is_int8() || spec_.dynamic != ConvSpec::Dynamic::kNo) Dequantize(input);
    input = AsImage(std::move(input));
    View residual = lowering_.Get(group_.residual);
    if (!residual.format.quantization.per_tensor()) Dequantize(residual);
    if (residual.defined()) residual = AsImage(std::move(residual));

    const Destination& destination =
        lowering_.DestinationOf(group_.output(), ChannelAxis(lowering_, layer_));
    View output =
        AllocateOutput(lowering_, destination, linear_).WithQuantization(destination.quantization);
    Operands operands = {input, residual};
    spec_.input = std::move(input.format);
    spec_.residual = std::move(residual.format);
    spec_.output = AsImage(output).format;
    SetExtents();
    KernelOr kernel = TakePanels();
    if (kernel.ok() && *kernel == nullptr && !HasData(spec_.weights)) {
      operands.Add(
          lowering_.Plain(layer_.input(1), RowMajorOrder(lowering_.Type(layer_.input(1)).rank())));
      operands.Add(spec_.runtime_bias ? lowering_.Plain(layer_.input(2), {0}) : View());
    }
    if (!builder_.status().ok()) return;
    if (kernel.ok() && *kernel == nullptr) kernel = MakeKernel(spec_, builder_.context());
    if (reusable && setup_.pointwise && !ChoosesBackEndByShape(spec_, builder_.context()))
      lowering_.PrototypeAt(layer_).Offer(kernel, [&] { return DescribePrototype(destination); });
    builder_.AddStep(std::move(kernel), operands, {output}, spec_.multiply_adds(), spec_.is_int8());
    lowering_.Define(destination, std::move(output));
  }

 private:
  void Dequantize(View& view) {
    if (!view.format.quantized()) return;
    const int rank = view.format.rank();
    view = builder_.Convert(view, linear_ ? RowMajorOrder(rank) : ChannelsLastOrder(rank),
                            DType::kFloat32);
  }

  // It has the formats that the kernel reads, which an operand that needs a copy does not fit.
  Prototype DescribePrototype(const Destination& destination) const {
    const auto rows_of = [](const Format& format) {
      return RowFormat{format.dtype, format.PixelStride(), format.quantization};
    };
    return {&destination,         spec_.output.PixelStride(),
            rows_of(spec_.input), rows_of(spec_.residual),
            spec_.is_int8(),      spec_.weights.size()};
  }

  // The channels-last image of 2 or 3 spatial axes that ConvSpec describes.
  View AsImage(View view) {
    if (!linear_) return WithHeight(builder_.AsPixels(std::move(view)));
    static const Shape to_image = {0, 3, 1, 2};
    const Shape& shape = view.shape();
    const Shape rows = {1, Product(shape, 0, shape.size() - 1), 1, shape.back()};
    if (const std::optional<View> matrix = view.Reshaped(rows)) {
      View image = matrix->Transposed(to_image);
      if (image.format.PixelStride() > 0) return image;
    }
    return builder_.InOrder(view, RowMajorOrder(view.format.rank()))
        .Reshaped(rows)
        ->Transposed(to_image);
  }

  void SetExtents() {
    if (setup_.padding_varies) {
      spec_.window = WindowOf(lowering_, layer_);
      return;
    }
    spec_.window.input.assign(spec_.input.shape.begin() + 2, spec_.input.shape.end());
    spec_.window.output.assign(spec_.output.shape.begin() + 2, spec_.output.shape.end());
  }

  bool CanRunInInt8(const View& input) const {
    const Quantization& quantization = input.format.quantization;
    if (quantization.per_tensor()) return input.format.quantized();
    return layer_.Is("Conv") && spec_.groups > 1 && quantization.axis == 1 &&
           spec_.groups == input.shape()[1] &&
           spec_.groups == lowering_.ShapeOf(layer_.output())[1];
  }

  const Node* Unpacker() const {
    const Node* const decoder = FindDecoder(lowering_, layer_.input(1));
    return decoder != nullptr && decoder->Is("FromPanels") ? decoder : nullptr;
  }

  // The kernel for weights that are in panels already. If there is none, it unpacks them.
  KernelOr TakePanels() {
    const Node* const unpacker = Unpacker();
    if (unpacker == nullptr) return nullptr;
    KernelOr kernel =
        MakeFloatGemmOnPanels(spec_, lowering_.Type(unpacker->input(0)), builder_.context());
    if (kernel.ok() && *kernel == nullptr)
      spec_.weights = DecodedConstant(lowering_, layer_.input(1));
    return kernel;
  }

  void SetWeights(const View& input) {
    if (setup_.quantized && (spec_.dynamic != ConvSpec::Dynamic::kNo || CanRunInInt8(input))) {
      spec_.weights = setup_.quantized->levels;
      spec_.weight_quantization = setup_.quantized->quantization;
    } else if (Unpacker() != nullptr) {
      spec_.weights = lowering_.Type(layer_.input(1));
    } else {
      spec_.weights = DecodedConstant(lowering_, layer_.input(1));
    }
    if (spec_.weights.rank() == 3) {
      const Shape& shape = spec_.weights.shape();
      spec_.weights = spec_.weights.Reshaped({shape[0], shape[1], 1, shape[2]});
    }
  }

  Lowering& lowering_;
  PlanBuilder& builder_;
  const FusionGroup& group_;
  const LayerSetup& setup_;
  const Node& layer_;
  const bool linear_;
  ConvSpec spec_;
};

}  // namespace

bool CanLower(const TypedStage& stage, const FusedLayer& fused) {
  const FusionGroup& group = fused.group;
  const Node& layer = group.layer();
  const Tensor& input = stage.Type(layer.input(0));
  if (input.dtype() != DType::kFloat32 || input.size() == 0 ||
      stage.Type(layer.output()).size() == 0)
    return false;
  if (fused.setup && !fused.setup->padding_varies) return true;
  for (const std::string* constant : {&group.bias, &group.post_scale, &group.post_shift}) {
    if (!constant->empty() && !HasData(stage.Type(*constant))) return false;
  }
  const Tensor& bias = stage.Type(layer.input(2));
  const bool constant_weights = IsConstant(stage, layer.input(1));
  if (IsConvolution(layer)) {
    if (layer.Is("ConvTranspose") &&
        OverhangsInput(*ParseConvWindow(layer.op, stage.InputTypes(layer))))
      return false;
    const bool runtime_bias = bias.defined() && !HasData(bias);
    return input.rank() <= 5 && (!runtime_bias || (!constant_weights && group.bias.empty()));
  }
  if (layer.Is("DynamicLinear")) {
    const Tensor& zero_point = stage.Type(layer.input(3));
    return constant_weights && HasData(bias) && (!zero_point.defined() || HasData(zero_point));
  }
  const bool bias_per_column =
      !bias.defined() ||
      (HasData(bias) && (bias.size() == 1 || bias.shape().back() == bias.size()));
  return constant_weights && bias_per_column && layer.op.Float("alpha", 1) == 1;
}

std::vector<FusedLayer> FindFusedLayers(const TypedStage& stage) {
  // A matrix whose extents vary is no layer's weights, and must not shape the outline.
  const auto is_right_factor = [&](const std::string& value) {
    return std::ranges::any_of(stage.index().Consumers(value), [&](const Node* reader) {
      return (reader->Is("MatMul") || reader->Is("Gemm") || reader->Is("DynamicLinear")) &&
             reader->input(1) == value;
    });
  };
  const auto shape_of = [&](const std::string& value) -> const Shape* {
    const Shape& shape = stage.ShapeOf(value);
    return shape.size() == 2 && !stage.IsFixed(value) && is_right_factor(value) ? nullptr : &shape;
  };
  const auto is_settled = [&](const std::string& value) {
    return stage.IsFixed(value) || !HasData(stage.Type(value));
  };
  const auto append_type = [](std::string* text, const Node* node) { *text += node->op.type; };
  GraphIndex index(stage.graph());
  for (const std::string& value : stage.stage().taps) index.Pin(value);
  std::vector<FusedLayer> layers;
  std::vector<FusionGroup> groups = FindFusionGroups(index, shape_of);
  DumpFusion(index, groups, shape_of);
  for (FusionGroup& group : groups) {
    FusedLayer& layer = layers.emplace_back(FusedLayer{std::move(group)});
    layer.label = absl::StrJoin(layer.group.nodes, "+", append_type);
    const std::vector<std::string>& inputs = layer.group.layer().inputs;
    if (std::all_of(inputs.begin() + 1, inputs.end(), is_settled) && CanLower(stage, layer))
      layer.setup = SetUp(stage, layer.group);
  }
  return layers;
}

void LowerLayer(Lowering& lowering, const FusedLayer& layer) {
  const FusionGroup& group = layer.group;
  lowering.builder().SetLabel(group.layer().name, layer.label);
  if (!layer.setup) {
    LayerLowering(lowering, group, SetUp(lowering, group)).Lower(false);
  } else if (!LowerLikePrototype(lowering, group)) {
    LayerLowering(lowering, group, *layer.setup).Lower(lowering.IsFixed(group.layer().input(1)));
  }
  lowering.Release(group.layer().input(0));
  lowering.Release(group.residual);
}

}  // namespace octet::internal
