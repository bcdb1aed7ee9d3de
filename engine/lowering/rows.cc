// Normalization and Softmax, over contiguous rows.
#include <algorithm>

#include "engine/lowering/rules.h"

namespace octet::internal {
namespace {

// Whether it is absent, or a constant with one value or one per element of a row of `row_shape`.
bool IsPerColumn(const Tensor& constant, const Shape& row_shape) {
  if (!constant.defined()) return true;
  if (!HasData(constant) || constant.size() == 0) return false;
  const size_t leading =
      constant.shape().size() - std::min(constant.shape().size(), row_shape.size());
  return constant.size() == 1 ||
         (constant.size() == Product(row_shape) && Product(constant.shape(), 0, leading) == 1);
}

std::vector<float> PerColumn(const Tensor& constant, int64_t width, float absent) {
  std::vector<float> values = ToFloats(constant);
  values.resize(width, values.empty() ? absent : values[0]);
  return values;
}

KernelOr MakeNorm(Lowering& lowering, const Node& node, int64_t rows, int64_t width,
                  bool float_output, const Destination* quantized) {
  const PrototypeSlot& slot = lowering.PrototypeAt(node);
  if (const Prototype* prototype = slot.Get(); prototype != nullptr &&
                                               prototype->destination == quantized &&
                                               prototype->output_stride == width)
    return prototype->kernel->WithRows(rows);
  NormSpec spec{.rows = rows,
                .width = width,
                .subtract_mean = node.Is("LayerNormalization"),
                .epsilon = node.op.Float("epsilon", 1e-5F),
                .scale = PerColumn(lowering.Type(node.input(1)), width, 1),
                .shift = PerColumn(lowering.Type(node.input(2)), width, 0),
                .float_output = float_output};
  if (quantized != nullptr) {
    spec.quantized_output = quantized->quantization;
    spec.quantized_output.axis = 1;
  }
  KernelOr kernel = MakeKernel(spec, lowering.builder().context());
  if (lowering.IsFixed(node.input(1)) && lowering.IsFixed(node.input(2)))
    slot.Offer(kernel, [&] { return Prototype{quantized, width}; });
  return kernel;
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
  if (!IsPerColumn(lowering.Type(node.input(1)), row_shape) ||
      !IsPerColumn(lowering.Type(node.input(2)), row_shape))
    return false;

  // One pass writes the next layer's quantized input, and the float residual stream if it is read.
  const Destination* quantized = nullptr;
  for (const Node* reader : lowering.index().Consumers(node.output())) {
    if (!quantized)
      quantized = lowering.MatchQuantizer(*reader, node.output(),
                                          axis == rank - 1 ? axis : Lowering::kPerTensor);
  }
  const bool float_output = !quantized || lowering.index().SoleConsumer(node.output()) == nullptr;
  PlanBuilder& builder = lowering.builder();
  const View input = lowering.Plain(node.input(0), RowMajorOrder(rank));
  View reals =
      float_output ? builder.Allocate(Format::RowMajor(DType::kFloat32, type.shape())) : View();
  View levels =
      quantized ? builder.Allocate(Format::RowMajor(DType::kUint8, type.shape())) : View();
  builder.AddStep(MakeNorm(lowering, node, Product(type.shape(), 0, axis), Product(row_shape),
                           float_output, quantized),
                  {input}, {reals, levels});
  if (float_output) lowering.Define(node.output(), std::move(reals));
  if (quantized) lowering.Define(*quantized, std::move(levels));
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
