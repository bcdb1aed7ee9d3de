#include <algorithm>

#include "graph/passes/arithmetic.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

// Import writes an old Softmax as Reshape(Softmax(Flatten(x)), Shape(x)). Where all flattened axes
// but the first have extent 1, that is a Softmax along the first.
bool Unflatten(Rewriter& r, Node& reshape) {
  const Node* softmax = r.SoleProducer(reshape.input(0));
  if (softmax == nullptr ||
      !(softmax->Is("Softmax") || softmax->Is("LogSoftmax") || softmax->Is("Hardmax")))
    return false;
  const Node* flatten = r.Producer(softmax->input(0), "Flatten");
  if (flatten == nullptr || softmax->op.Int("axis", -1) != -1) return false;
  const std::string& x = flatten->input(0);
  const ValueInfo info = r.Info(x);
  const Node* shape = r.Producer(reshape.input(1), "Shape");
  const bool restores = shape != nullptr
                            ? shape->input(0) == x && shape->op.attributes.empty()
                            : info.IsStatic() && info.shape == r.Info(reshape.output()).shape;
  const absl::StatusOr<int> axis =
      NormalizeAxis(flatten->op.Int("axis", 1), std::max(info.rank(), 0));
  if (!restores || !axis.ok() ||
      std::any_of(info.shape->begin() + *axis + 1, info.shape->end(),
                  [](int64_t extent) { return extent != 1; }))
    return false;
  r.TakeName(reshape, *softmax);
  return r.Replace(reshape, {softmax->op.type, {{"axis", *axis == info.rank() - 1 ? -1 : *axis}}},
                   {x});
}

// exp(x - max(x)) / sum(exp(x - max(x)))
bool RecognizeQuotient(Rewriter& r, Node& node) {
  const Node* exp = r.Producer(node.input(0), "Exp");
  const Node* shifted = exp != nullptr ? r.Producer(exp->input(0), "Sub") : nullptr;
  if (shifted == nullptr) return false;
  const std::string& x = shifted->input(0);
  const std::optional<Reduction> sum = ReadReduction(r, node.input(1), "ReduceSum");
  const std::optional<Reduction> max = ReadReduction(r, shifted->input(1), "ReduceMax");
  if (!sum || !max || sum->input != exp->output() || max->input != x || sum->axes != max->axes ||
      sum->axes.size() != 1 || sum->coefficient != 1 || max->coefficient != 1)
    return false;
  Parts parts = {exp, shifted};
  Append(parts, sum->parts);
  Append(parts, max->parts);
  return LinesUp(r, node.input(1), x, sum->axes) && LinesUp(r, shifted->input(1), x, sum->axes) &&
         LinesUpAfterReshapes(r, x, sum->axes, parts) &&
         r.Replace(node, {"Softmax", {{"axis", sum->axes[0]}}}, {x}, parts);
}

}  // namespace

bool RecognizeSoftmax(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    return node.Is("Reshape") ? Unflatten(r, node) : node.Is("Div") && RecognizeQuotient(r, node);
  });
}

}  // namespace octet::internal
