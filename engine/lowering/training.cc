// The operators of a training step, which keep the layout that the forward pass chose.
#include "graph/ops/training.h"

#include <algorithm>

#include "engine/lowering/rules.h"
#include "graph/ops/reduce.h"
#include "kernels/onednn/conv_gradient.h"

namespace octet::internal {

bool LowerAlongAxis(Lowering& lowering, const Node& node) {
  const int rank = lowering.Type(node.input(0)).rank();
  if (rank < 2) return false;
  const Shape order = lowering.Get(node.input(0)).format.Order();
  const Shape back = InversePermutation(order);
  std::vector<View> inputs;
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

bool LowerReduceSum(Lowering& lowering, const Node& node) {
  if (node.op.Int("keepdims", 1) == 0) return false;
  Shape axes = *ParseReduceAxes(node.op, lowering.InputTypes(node));
  if (axes.empty()) return false;
  const View input = lowering.Plain(node.input(0));
  const Shape order = input.format.Order();
  const Shape back = InversePermutation(order);
  for (int64_t& axis : axes) axis = back[axis];
  const std::vector<Tensor> known = {Tensor(), MakeVector(axes)};
  PlanBuilder& builder = lowering.builder();
  const View sums = builder.AddPortable(
      node.op, {input.Transposed(order), builder.AddConstant(known[1])}, 1, known)[0];
  if (builder.status().ok()) lowering.Define(node.output(), sums.Transposed(back));
  return true;
}

bool LowerConvWeightGradient(Lowering& lowering, const Node& node) {
  const int rank = lowering.Type(node.input(0)).rank();
  if (rank > 5) return false;
  const View input = lowering.Plain(node.input(0), ChannelsLastOrder(rank));
  const View gradient = lowering.Plain(node.input(1), ChannelsLastOrder(rank));
  const Window window = *ParseConvWeightGradientWindow(node.op, lowering.InputTypes(node));
  KernelOr kernel = MakeOneDnnConvWeightGradient(
      {input.format, gradient.format, window, node.op.Int("group", 1)});
  if (kernel.ok() && *kernel == nullptr) return false;
  const Shape& shape = lowering.ShapeOf(node.output());
  const View output = lowering.builder().Allocate(Format::RowMajor(DType::kFloat32, shape));
  lowering.builder().AddStep(std::move(kernel), {input, gradient}, {output},
                             input.shape()[0] * Product(window.output) * Product(shape));
  lowering.Define(node.output(), output);
  return true;
}

}  // namespace octet::internal
