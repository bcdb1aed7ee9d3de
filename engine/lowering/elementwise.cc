// Quantization and elementwise operators, which run in whatever layout their inputs have.
#include <unordered_map>

#include "engine/lowering/rules.h"
#include "graph/ops/activation.h"

namespace octet::internal {
namespace {

// The layout of the first input that is as large as the output and not a constant.
Shape LeadingOrder(Lowering& lowering, const Node& node) {
  const Shape& shape = lowering.ShapeOf(node.output());
  for (const std::string& input : node.inputs) {
    if (!input.empty() && !HasData(lowering.Type(input)) && lowering.ShapeOf(input) == shape)
      return lowering.Get(input).format.Order();
  }
  const int rank = static_cast<int>(shape.size());
  return lowering.WantsChannelsLast(node.output()) ? ChannelsLastOrder(rank) : RowMajorOrder(rank);
}

// An operand of the output's shape. Reordering first is faster than reading across the grain.
View AlignedOperand(Lowering& lowering, const std::string& value, const Shape& shape,
                    const Shape& order) {
  const View& view = lowering.Get(value);
  if (view.shape() == shape && !view.format.IsDense(order) &&
      !Format::Dense(view.dtype(), shape, view.format.Order()).IsDense(order))
    return lowering.builder().InOrder(view, order).BroadcastTo(shape);
  return view.BroadcastTo(shape);
}

bool LowerArithmetic(Lowering& lowering, const Node& node) {
  static const std::unordered_map<std::string_view, ElementwiseSpec::Op> binary = {
      {"Add", ElementwiseSpec::kAdd},
      {"Sub", ElementwiseSpec::kSub},
      {"Mul", ElementwiseSpec::kMul},
      {"Div", ElementwiseSpec::kDiv}};
  if (lowering.Type(node.output()).dtype() != DType::kFloat32) return false;
  ElementwiseSpec spec;
  const Node* last = &node;
  if (const auto found = binary.find(node.op.type); found != binary.end()) {
    spec.op = found->second;
    const Node* next = lowering.index().SoleConsumer(node.output());
    const auto activation =
        next == nullptr || lowering.IsClaimed(*next) || next->Is("QuantizeLinear")
            ? std::nullopt
            : AsActivation(next->op, lowering.InputTypes(*next));
    if (activation) {
      spec.activation = *activation;
      last = next;
      lowering.Claim({next});
      lowering.builder().SetLabel(node.name, absl::StrCat(node.op.type, "+", next->op.type));
    }
  } else if (const auto activation = AsActivation(node.op, lowering.InputTypes(node))) {
    spec.activation = *activation;
  } else {
    return false;
  }
  const Shape& shape = lowering.ShapeOf(node.output());
  const Shape order = LeadingOrder(lowering, node);
  View a = AlignedOperand(lowering, node.input(0), shape, order);
  View b = spec.op == ElementwiseSpec::kFirst
               ? View()
               : AlignedOperand(lowering, node.input(1), shape, order);
  const Destination& destination = lowering.DestinationOf(last->output(), Lowering::kAnyAxis);
  View output = lowering.Allocate(destination, order);
  const Operands inputs = {a, b};
  spec.a = std::move(a.format);
  spec.b = std::move(b.format);
  spec.output = output.format;
  lowering.builder().Add(spec, inputs, {output});
  lowering.Define(destination, std::move(output));
  return true;
}

// Runs the portable kernel on the tensors as they lie in memory.
bool LowerInStoredOrder(Lowering& lowering, const Node& node) {
  const Shape order = LeadingOrder(lowering, node);
  const size_t rank = order.size();
  if (node.outputs.size() != 1 || order == RowMajorOrder(static_cast<int>(rank))) return false;
  std::vector<View> inputs;
  for (const std::string& input : node.inputs) {
    if (lowering.Type(input).size() == 0 && !input.empty()) return false;
    View view = lowering.Plain(input);
    if (view.defined() && Product(view.shape()) > 1) {
      Shape extended = view.shape();
      if (extended.size() > rank) return false;
      extended.insert(extended.begin(), rank - extended.size(), 1);
      view = view.BroadcastTo(extended).Transposed(order);
    }
    inputs.push_back(view);
  }
  const View output = lowering.builder().AddPortable(node.op, inputs)[0];
  if (lowering.builder().status().ok())
    lowering.Define(node.output(), output.Transposed(InversePermutation(order)));
  return true;
}

}  // namespace

bool LowerQuantize(Lowering& lowering, const Node& node) {
  const QuantizerChain* quantizer = lowering.QuantizerAt(node);
  if (quantizer == nullptr) return false;
  const Destination& destination = quantizer->destination;
  const View& view = lowering.Get(quantizer->source);
  if (view.format.quantization == destination.quantization) {
    lowering.Define(destination, view);
    return true;
  }
  const bool channels_last = lowering.WantsChannelsLast(destination.value);
  View output = lowering.Allocate(
      destination, channels_last ? ChannelsLastOrder(view.format.rank()) : view.format.Order());
  lowering.builder().SetLabel(node.name, "Quantize");
  lowering.builder().Copy(view, output);
  lowering.Define(destination, std::move(output));
  return true;
}

bool LowerDequantize(Lowering& lowering, const Node& node) {
  const Quantization* quantization = lowering.DequantizerAt(node);
  if (quantization == nullptr) return false;
  lowering.Define(
      node.output(),
      lowering.builder().AsUnsigned(lowering.Get(node.input(0))).WithQuantization(*quantization));
  return true;
}

bool LowerElementwise(Lowering& lowering, const Node& node) {
  if (LowerArithmetic(lowering, node)) return true;
  return (FindDefinition(node.op.type)->traits & OpDefinition::kElementwise) != 0 &&
         LowerInStoredOrder(lowering, node);
}

}  // namespace octet::internal
