// Einsum as a chain of batched matrix products, from left to right.
#include "graph/ops/einsum.h"

#include <string>

#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

struct Term {
  Tensor values;
  std::string labels;  // One for each axis.
};

// Reorders the axes; a repeated label takes the diagonal, and a missing one broadcasts.
Tensor Arrange(const Einsum& einsum, const Term& term, const std::string& labels) {
  if (labels == term.labels) return term.values;
  const Shape dense = DenseStrides(term.values.shape());
  Shape strides(labels.size());
  for (size_t axis = 0; axis < term.labels.size(); ++axis) {
    if (term.values.shape()[axis] != 1) strides[labels.find(term.labels[axis])] += dense[axis];
  }
  return CopyStrided(term.values, einsum.ShapeOf(labels), strides);
}

// Multiplies two terms and sums over the labels that are not `needed`.
absl::StatusOr<Term> Contract(const Einsum& einsum, const Term& a, const Term& b,
                              const std::string& needed) {
  const ProductLabels parts = SortLabels(a.labels, b.labels, needed);
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    return Arrange(einsum, term, parts.batch + down + across)
        .Reshaped({Product(einsum.ShapeOf(parts.batch)), Product(einsum.ShapeOf(down)),
                   Product(einsum.ShapeOf(across))});
  };
  OCTET_ASSIGN_OR_RETURN(const Tensor product,
                         Apply("MatMul", {matrices(a, parts.rows, parts.depth),
                                          matrices(b, parts.depth, parts.columns)}));
  const std::string labels = parts.batch + parts.rows + parts.columns;
  return Term{product.Reshaped(einsum.ShapeOf(labels)), labels};
}

absl::StatusOr<Term> SumAllBut(const Einsum& einsum, const Term& term, const std::string& needed) {
  if (SelectLabels(term.labels, needed, false).empty()) return term;
  return Contract(einsum, term, {Cast(MakeScalar(1), term.values.dtype())}, needed);
}

// Leaves out the axes that broadcast.
Term MakeTerm(const Einsum& einsum, const Tensor& operand, const std::string& labels) {
  std::string kept;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand.shape()[axis] == einsum.extents.at(labels[axis])) kept += labels[axis];
  }
  return {operand.Reshaped(einsum.ShapeOf(kept)), kept};
}

absl::Status RunEinsum(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Einsum einsum, ParseEinsum(op, inputs));
  std::vector<std::string> needed_after(inputs.size(), einsum.output);
  for (size_t i = inputs.size() - 1; i > 0; --i)
    needed_after[i - 1] = SelectLabels(needed_after[i] + einsum.inputs[i], "", false);
  Term result = MakeTerm(einsum, inputs[0], einsum.inputs[0]);
  for (size_t i = 1; i < inputs.size(); ++i) {
    Term next = MakeTerm(einsum, inputs[i], einsum.inputs[i]);
    OCTET_ASSIGN_OR_RETURN(result, SumAllBut(einsum, result, needed_after[i] + next.labels));
    OCTET_ASSIGN_OR_RETURN(next, SumAllBut(einsum, next, needed_after[i] + result.labels));
    OCTET_ASSIGN_OR_RETURN(result, Contract(einsum, result, next, needed_after[i]));
  }
  OCTET_ASSIGN_OR_RETURN(result, SumAllBut(einsum, result, einsum.output));
  CastInto(Arrange(einsum, result, einsum.output), outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries EinsumKernels() {
  static constexpr PortableEntry kTable[] = {{"Einsum", RunEinsum}};
  return kTable;
}

}  // namespace octet::internal
