// An Einsum of two operands that is a batched matrix product, whatever the order of their axes.
#include "graph/ops/einsum.h"

#include <algorithm>
#include <string>

#include "engine/lowering/rules.h"

namespace octet::internal {
namespace {

Shape Positions(const std::string& wanted, const std::string& labels) {
  Shape positions;
  for (char label : wanted) positions.push_back(static_cast<int64_t>(labels.find(label)));
  return positions;
}

}  // namespace

bool LowerEinsum(Lowering& lowering, const Node& node) {
  const std::vector<Tensor> types = lowering.InputTypes(node);
  if (types.size() != 2 || types[0].dtype() != DType::kFloat32) return false;
  const Einsum einsum = *ParseEinsum(node.op, types);
  const ProductLabels labels = SortLabels(einsum.inputs[0], einsum.inputs[1], einsum.output);
  const std::string arranged[] = {labels.batch + labels.rows + labels.depth,
                                  labels.batch + labels.depth + labels.columns};
  for (int i : {0, 1}) {  // No diagonal, no sum within one operand, and no broadcast.
    if (!std::ranges::is_permutation(arranged[i], einsum.inputs[i]) ||
        types[i].shape() != einsum.ShapeOf(einsum.inputs[i]))
      return false;
  }

  PlanBuilder& builder = lowering.builder();
  const auto count = [&](const std::string& group) { return Product(einsum.ShapeOf(group)); };
  const auto matrices = [&](int i, const std::string& down, const std::string& across) {
    const View view =
        lowering.Plain(node.input(i)).Transposed(Positions(arranged[i], einsum.inputs[i]));
    const Shape shape = {count(labels.batch), count(down), count(across)};
    const std::optional<View> direct = view.Reshaped(shape);
    return direct ? *direct
                  : *builder.InOrder(view, RowMajorOrder(view.format.rank())).Reshaped(shape);
  };
  const View a = matrices(0, labels.rows, labels.depth);
  const View b = matrices(1, labels.depth, labels.columns);
  const View product = builder.Allocate(
      Format::RowMajor(DType::kFloat32, {a.shape()[0], a.shape()[1], b.shape()[2]}));
  builder.Add(MatMulSpec{a.format, b.format, product.format}, {a, b}, {product},
              Product(product.shape()) * a.shape()[2]);
  const std::string result = labels.batch + labels.rows + labels.columns;
  lowering.Define(
      node.output(),
      product.Reshaped(einsum.ShapeOf(result))->Transposed(Positions(einsum.output, result)));
  return true;
}

}  // namespace octet::internal
