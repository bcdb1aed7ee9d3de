// The operators of a training step, which keep the layout that the forward pass chose.

#include "engine/lowering/rules.h"
#include "graph/ops/layer_checks.h"
#include "toolkit/train/operators/conv_gradient.h"
#include "toolkit/train/operators/tables.h"

namespace octet::internal {
namespace {

bool LowerAlongAxis(Lowering& lowering, const Node& node) {
  const int rank = lowering.Type(node.input(0)).rank();
  if (rank < 2) return false;
  const Shape order = lowering.Get(node.input(0)).format.Order();
  const Shape back = InversePermutation(order);
  std::vector<View> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& input : node.inputs) {
    inputs.push_back(lowering.Type(input).rank() == rank
                         ? lowering.Plain(input, order).Transposed(order)
                         : lowering.Plain(input));
  }
  Operator op = node.op;
  op.Set("axis", back[(node.op.Int("axis") % rank + rank) % rank]);
  const std::vector<View> outputs = lowering.builder().AddPortable(op, inputs, node.outputs.size());
  if (!lowering.builder().status().ok()) return true;
  for (size_t i = 0; i < outputs.size(); ++i)
    lowering.Define(node.outputs[i], i == 0 ? outputs[i].Transposed(back) : outputs[i]);
  return true;
}

bool LowerConvGradient(Lowering& lowering, const Node& node) {
  const int rank = lowering.Type(node.input(0)).rank();
  if (rank > 5) return false;
  const bool of_weights = node.Is("ConvWeightGradient");
  const Shape& image = lowering.ShapeOf(of_weights ? node.input(0) : node.output());
  const Shape& weights = lowering.ShapeOf(of_weights ? node.output() : node.input(1));
  const Shape& gradient = lowering.ShapeOf(node.input(of_weights ? 1 : 0));
  const ConvGradientSpec spec{of_weights,
                              image,
                              weights,
                              gradient,
                              *ParseWindow(node.op, SpatialExtents(image), SpatialExtents(weights)),
                              node.op.Int("group", 1)};
  KernelOr kernel = MakeOneDnnConvGradient(spec);
  if (kernel.ok() && *kernel == nullptr) {
    if (!of_weights) return false;
    const KernelContext& context = lowering.builder().context();
    kernel = MakeWeightGradient(spec, RowOpsFor(context), context.threads);
  }
  const Shape pixels = ChannelsLastOrder(rank);
  const std::vector<View> inputs = {
      lowering.Plain(node.input(0), pixels),
      lowering.Plain(node.input(1), of_weights ? pixels : RowMajorOrder(rank))};
  const View output =
      lowering.builder().Allocate(of_weights ? Format::RowMajor(DType::kFloat32, weights)
                                             : Format::ChannelsLast(DType::kFloat32, image));
  lowering.builder().AddStep(std::move(kernel), inputs, {output},
                             gradient[0] * Product(gradient, 2) * Product(weights));
  lowering.Define(node.output(), output);
  return true;
}

// Before any thread can read the tables.
[[gnu::constructor]] void AddTrainingOperators() {
  AddDefinitions(TrainingDefinitions());
  AddPortableKernels(TrainingKernels());
  AddPortableKernels(TrainingChannelKernels());
  for (const char* type : {"ConvInputGradient", "ConvWeightGradient"})
    AddRule(type, LowerConvGradient);
  for (const char* type :
       {"FakeQuantize", "FakeQuantizeGradient", "NormalizeChannels", "NormalizeChannelsGradient"})
    AddRule(type, LowerAlongAxis);
}

}  // namespace
}  // namespace octet::internal
