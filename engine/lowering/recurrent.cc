// LSTM, GRU and RNN with constant weights. Weights that are stored in 8 bits run in dynamic int8.
#include <algorithm>
#include <optional>

#include "engine/lowering/rules.h"
#include "engine/lowering/weights.h"
#include "graph/ops/quantize_linear.h"
#include "graph/ops/work.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

// A DequantizeLinear's scale or zero point for each row of [directions, rows, depth] weights.
Tensor ForEachRow(const Tensor& parameter, int axis, const Shape& weights) {
  Shape shape = parameter.shape();
  if (parameter.rank() != 3) shape = {1, 1, 1};
  if (parameter.rank() != 3 && axis >= 0) shape[axis] = parameter.size();
  return BroadcastCopy(parameter.Reshaped(shape), {weights[0], weights[1], 1});
}

std::optional<RecurrentSpec::Weights> FindEightBitWeights(const Lowering& lowering,
                                                          const std::string& value) {
  const Node* decoder = FindDecoder(lowering, value);
  if (decoder == nullptr || !decoder->Is("DequantizeLinear")) return std::nullopt;
  const std::vector<Tensor> types = lowering.InputTypes(*decoder);
  const Inputs inputs = types;
  const Shape& shape = inputs[0].shape();
  const ScaleGroups groups = *ParseScaleGroups(decoder->op, inputs);
  const bool one_per_row =
      inputs[1].size() == 1 ||
      (groups.block_size == 0 ? groups.axis < 2
                              : groups.axis == 2 && groups.block_size >= shape[2]);
  if (!IsByte(inputs[0].dtype()) || !one_per_row || shape[2] > kMaxExactDepth) return std::nullopt;
  const Shape zero_points =
      ToInts(ForEachRow(inputs[2].defined() ? inputs[2] : MakeScalar(0), groups.axis, shape));
  return RecurrentSpec::Weights{inputs[0],
                                {ToFloats(ForEachRow(inputs[1], groups.axis, shape)),
                                 {zero_points.begin(), zero_points.end()}}};
}

// ONNX Runtime's DynamicQuantizeLSTM arrives with its input quantized so.
bool IsQuantizedAsAWhole(const Lowering& lowering, const std::string& value) {
  const Node* decoder = lowering.index().Producer(value, "DequantizeLinear");
  return decoder != nullptr &&
         lowering.index().Producer(decoder->input(0), "DynamicQuantizeLinear") != nullptr;
}

bool CanFuse(const Lowering& lowering, const Node& node, const Recurrent& layer) {
  const auto is_activation = [](const GateFunction& function) { return function.other == nullptr; };
  return lowering.Type(node.input(kRecurrentX)).dtype() == DType::kFloat32 &&
         IsConstant(lowering, node.input(kRecurrentW)) &&
         IsConstant(lowering, node.input(kRecurrentR)) && node.input(kRecurrentPeepholes).empty() &&
         !layer.input_forget && std::ranges::all_of(layer.functions, is_activation);
}

}  // namespace

bool LowerRecurrent(Lowering& lowering, const Node& node) {
  const std::vector<Tensor> types = lowering.InputTypes(node);
  RecurrentSpec spec{*ParseRecurrent(node.op, types)};
  if (!CanFuse(lowering, node, spec.layer)) return false;
  const auto input_levels = FindEightBitWeights(lowering, node.input(kRecurrentW));
  const auto state_levels = FindEightBitWeights(lowering, node.input(kRecurrentR));
  const bool int8 = input_levels && state_levels;
  if (int8) {
    spec.input_weights = *input_levels;
    spec.state_weights = *state_levels;
    spec.per_tensor = IsQuantizedAsAWhole(lowering, node.input(kRecurrentX));
  } else {
    spec.input_weights.values = DecodedConstant(lowering, node.input(kRecurrentW));
    spec.state_weights.values = DecodedConstant(lowering, node.input(kRecurrentR));
  }

  PlanBuilder& builder = lowering.builder();
  std::vector<View> inputs(kRecurrentCell + 1);
  for (int i : {kRecurrentX, kRecurrentBias, kRecurrentLengths, kRecurrentHidden, kRecurrentCell}) {
    if (!node.input(i).empty())
      inputs[i] = lowering.Plain(node.input(i), RowMajorOrder(types[i].rank()));
  }
  std::vector<View> outputs(3);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    outputs[i] =
        builder.Allocate(Format::RowMajor(DType::kFloat32, lowering.ShapeOf(node.outputs[i])));
  }
  if (builder.status().ok()) {
    builder.AddStep(MakeKernel(spec, builder.context()), inputs, outputs,
                    CountMultiplyAdds(node.op, types, {}), int8);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (outputs[i].defined()) lowering.Define(node.outputs[i], outputs[i]);
  }
  return true;
}

}  // namespace octet::internal
