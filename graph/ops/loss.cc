// The losses of classification.
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::Status InferLoss(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2, {2}));
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "reduction", {"mean", "sum", "none"}).status());
  const Tensor& scores = inputs[0];
  Shape labels = scores.shape();
  labels.erase(labels.begin() + 1);
  OCTET_REQUIRE(!IsFloat(inputs[1].dtype()), "the labels must be integers");
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[1], labels, "the target"));
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], {scores.shape()[1]}, "the weight"));
  return SetOutputs(
      outputs, {Placeholder(scores.dtype(), op.String("reduction") == "none" ? labels : Shape{}),
                Placeholder(scores.dtype(), scores.shape())});
}

}  // namespace

Definitions LossDefinitions() {
  static constexpr std::string_view kAttributes = "ignore_index:int reduction:string";
  static constexpr OpDefinition kTable[] = {
      {"NegativeLogLikelihoodLoss", 2, 3, 1, InferLoss, kAttributes},
      {"SoftmaxCrossEntropyLoss", 2, 3, 2, InferLoss, kAttributes},
  };
  return kTable;
}

}  // namespace octet::internal
