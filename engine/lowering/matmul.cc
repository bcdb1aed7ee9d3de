#include "engine/lowering/rules.h"

namespace octet::internal {
namespace {

View WithRank(const View& view, size_t rank) {
  Shape shape = view.shape();
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return view.BroadcastTo(shape);
}

}  // namespace

bool LowerMatMul(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.output());
  if (type.dtype() != DType::kFloat32 || lowering.Type(node.input(0)).rank() < 2 ||
      lowering.Type(node.input(1)).rank() < 2)
    return false;
  if (node.op.Float("alpha", 1) != 1 || node.op.Float("beta", 1) != 1) return false;
  View a = WithRank(lowering.Plain(node.input(0)), type.rank());
  View b = WithRank(lowering.Plain(node.input(1)), type.rank());
  if (node.op.Int("transA") != 0) a = a.Transposed({1, 0});
  if (node.op.Int("transB") != 0) b = b.Transposed({1, 0});

  PlanBuilder& builder = lowering.builder();
  const Format format = Format::RowMajor(DType::kFloat32, type.shape());
  View result = builder.Allocate(format);
  builder.Add(MatMulSpec{a.format, b.format, format}, {a, b}, {result},
              type.size() * a.shape().back());
  if (!node.input(2).empty()) {
    const View bias = lowering.Get(node.input(2)).BroadcastTo(type.shape());
    const View sum = builder.Allocate(format);
    builder.Add(
        ElementwiseSpec{
            .op = ElementwiseSpec::kAdd, .a = format, .b = bias.format, .output = format},
        {result, bias}, {sum});
    result = sum;
  }
  lowering.Define(node.output(), result);
  return true;
}

}  // namespace octet::internal
