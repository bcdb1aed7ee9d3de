// Normalization and Softmax, over contiguous rows.
#include <algorithm>

#include "engine/lowering/rules.h"

namespace octet::internal {
namespace {

// A constant that has one value, or one per element of a row of `row_shape`.
std::optional<std::vector<float>> PerColumn(const Tensor& constant, const Shape& row_shape,
                                            float absent) {
  const int64_t width = Product(row_shape);
  if (!constant.defined()) return std::vector<float>(width, absent);
  if (!HasData(constant) || constant.size() == 0) return std::nullopt;
  if (constant.size() == 1) return std::vector<float>(width, ToFloats(constant)[0]);
  const size_t leading =
      constant.shape().size() - std::min(constant.shape().size(), row_shape.size());
  if (constant.size() != width || Product(constant.shape(), 0, leading) != 1) return std::nullopt;
  return ToFloats(constant);
}

}  // namespace

bool LowerNorm(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  const auto is_used = [](const std::string& output) { return !output.empty(); };
  if (type.dtype() != DType::kFloat32 || type.rank() == 0 || node.output().empty() ||
      std::ranges::count_if(node.outputs, is_used) != 1)
    return false;
  const int rank = type.rank();
  const int axis = static_cast<int>((node.op.Int("axis", -1) + rank) % rank);
  const Shape row_shape(type.shape().begin() + axis, type.shape().end());
  auto scale = PerColumn(lowering.Type(node.input(1)), row_shape, 1);
  auto shift = PerColumn(lowering.Type(node.input(2)), row_shape, 0);
  if (!scale || !shift) return false;
  NormSpec spec{.rows = Product(type.shape(), 0, axis),
                .width = Product(row_shape),
                .subtract_mean = node.Is("LayerNormalization"),
                .epsilon = node.op.Float("epsilon", 1e-5F),
                .scale = *std::move(scale),
                .shift = *std::move(shift)};

  // One pass writes the next layer's quantized input, and the float residual stream if it is read.
  const Destination* quantized = nullptr;
  for (const Node* reader : lowering.index().Consumers(node.output())) {
    if (!quantized)
      quantized = lowering.MatchQuantizer(*reader, node.output(),
                                          axis == rank - 1 ? axis : Lowering::kPerTensor);
  }
  spec.float_output = !quantized || lowering.index().SoleConsumer(node.output()) == nullptr;
  PlanBuilder& builder = lowering.builder();
  const View input = lowering.Plain(node.input(0), RowMajorOrder(rank));
  const View reals = spec.float_output
                         ? builder.Allocate(Format::RowMajor(DType::kFloat32, type.shape()))
                         : View();
  const View levels =
      quantized ? builder.Allocate(Format::RowMajor(DType::kUint8, type.shape())) : View();
  if (quantized) {
    spec.quantized_output = quantized->quantization;
    spec.quantized_output.axis = 1;
  }
  builder.Add(spec, {input}, {reals, levels});
  if (spec.float_output) lowering.Define(node.output(), reals);
  if (quantized) lowering.Define(*quantized, levels);
  return true;
}

bool LowerSoftmax(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  if (type.dtype() != DType::kFloat32 || type.rank() == 0) return false;
  const int64_t axis = (node.op.Int("axis", -1) + type.rank()) % type.rank();
  Shape order = lowering.Get(node.input(0)).format.Order();
  std::erase(order, axis);
  order.push_back(axis);
  const View input = lowering.Plain(node.input(0), order);
  const View output =
      lowering.builder().Allocate(Format::Dense(DType::kFloat32, type.shape(), order));
  const int64_t width = type.shape()[axis];
  lowering.builder().Add(SoftmaxSpec{type.size() / width, width}, {input}, {output});
  lowering.Define(node.output(), output);
  return true;
}

}  // namespace octet::internal
