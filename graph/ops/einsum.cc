#include "graph/ops/einsum.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "graph/base/limits.h"
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

constexpr std::string_view kEllipsis = "...";

// Counted from the last axis, so that ellipses of different lengths broadcast.
std::string EllipsisLabels(int count) {
  std::string labels;
  for (int i = count; i > 0; --i) labels += static_cast<char>(kMaxRank + 1 - i);
  return labels;
}

absl::StatusOr<std::string> ExpandTerm(std::string term, int ellipsis_rank) {
  const size_t dots = term.find(kEllipsis);
  if (dots != std::string::npos) term.erase(dots, kEllipsis.size());
  OCTET_REQUIRE(std::ranges::all_of(term, absl::ascii_isalpha),
                "a term of the equation may hold only letters and one ellipsis");
  if (dots != std::string::npos) term.insert(dots, EllipsisLabels(ellipsis_rank));
  return term;
}

absl::Status AddOperand(const std::string& term, const Tensor& operand, Einsum& einsum) {
  const int unnamed = operand.rank() - static_cast<int>(term.size() - kEllipsis.size());
  OCTET_ASSIGN_OR_RETURN(const std::string labels, ExpandTerm(term, unnamed));
  OCTET_REQUIRE(operand.defined() && std::ssize(labels) == operand.rank(), "term '", term,
                "' does not suit ", Describe(operand));
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const int64_t extent = operand.shape()[axis];
    int64_t& known = einsum.extents.try_emplace(labels[axis], 1).first->second;
    if (known == 1) known = extent;
    OCTET_REQUIRE(extent == known || extent == 1, "axis ", axis, " of ", Describe(operand),
                  " should have extent ", known, " under term '", term, "'");
  }
  einsum.inputs.push_back(labels);
  return absl::OkStatus();
}

absl::Status InferEinsum(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Einsum einsum, ParseEinsum(op, inputs));
  for (const Tensor& input : inputs) {
    OCTET_REQUIRE(input.dtype() == inputs[0].dtype() && input.dtype() != DType::kBool,
                  "the operands must have one numeric type");
  }
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), einsum.ShapeOf(einsum.output))});
}

}  // namespace

Shape Einsum::ShapeOf(std::string_view labels) const {
  Shape shape;
  for (char label : labels) shape.push_back(extents.at(label));
  return shape;
}

absl::StatusOr<Einsum> ParseEinsum(const Operator& op, Inputs inputs) {
  std::string equation = op.String("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const std::vector<std::string> terms = absl::StrSplit(left, ',');
  OCTET_REQUIRE(terms.size() == inputs.size(), "the equation has ", terms.size(), " terms for ",
                inputs.size(), " inputs");
  Einsum einsum;
  for (size_t i = 0; i < terms.size(); ++i)
    OCTET_RETURN_IF_ERROR(AddOperand(terms[i], inputs[i], einsum));
  int ellipsis_rank = 0;
  for (const auto& [label, extent] : einsum.extents) {
    if (label <= kMaxRank) ++ellipsis_rank;
    if (label <= kMaxRank || std::ranges::count(left, label) == 1) einsum.output += label;
  }
  if (arrow == std::string::npos) return einsum;
  OCTET_ASSIGN_OR_RETURN(einsum.output, ExpandTerm(equation.substr(arrow + 2), ellipsis_rank));
  for (char label : einsum.output) {
    OCTET_REQUIRE(einsum.extents.contains(label) && std::ranges::count(einsum.output, label) == 1,
                  "output label '", std::string(1, label), "' is repeated, or in no input");
  }
  return einsum;
}

std::string SelectLabels(std::string_view all, std::string_view set, bool inside) {
  std::string selected;
  for (char label : all) {
    if ((set.find(label) != std::string::npos) == inside &&
        selected.find(label) == std::string::npos)
      selected += label;
  }
  return selected;
}

ProductLabels SortLabels(const std::string& a, const std::string& b, std::string_view needed) {
  return {.batch = SelectLabels(SelectLabels(a, b, true), needed, true),
          .rows = SelectLabels(SelectLabels(a, b, false), needed, true),
          .columns = SelectLabels(SelectLabels(b, a, false), needed, true),
          .depth = SelectLabels(a + b, needed, false)};
}

Definitions EinsumDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Einsum", 1, kAnyCount, 1, InferEinsum, "equation:string!"},
  };
  return kTable;
}

}  // namespace octet::internal
