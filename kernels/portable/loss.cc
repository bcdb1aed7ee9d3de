// The losses of classification.
#include <string>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

template <typename Real>
absl::Status NegativeLogLikelihood(const Operator& op, Inputs inputs, Outputs outputs) {
  const int64_t classes = inputs[0].shape()[1];
  const int64_t plane = Product(inputs[0].shape(), 2);
  const std::string reduction = op.String("reduction", "mean");
  const Tensor wide = Cast(inputs[1], DType::kInt64);
  const std::span<const int64_t> labels = wide.values<int64_t>();
  const bool ignores = op.Has("ignore_index");
  const int64_t ignored = op.Int("ignore_index");
  auto* y = outputs[0].data<Real>();
  double total = 0;
  double total_weight = 0;
  const auto* x = inputs[0].data<Real>();
  const auto* weights = inputs[2].data<Real>();
  const bool each = reduction == "none";
  for (int64_t i = 0, place = 0; i < std::ssize(labels); ++i) {
    const int64_t label = labels[i];
    Real loss = 0;
    if (!ignores || label != ignored) {
      OCTET_REQUIRE(label >= 0 && label < classes, "label ", label, " is outside the ", classes,
                    " classes");
      const Real weight = weights != nullptr ? weights[label] : 1;
      loss = -weight * x[label * plane + place];
      total += loss;
      total_weight += weight;
    }
    if (each) y[i] = loss;
    if (++place < plane) continue;
    place = 0;
    x += classes * plane;
  }
  if (reduction != "none")
    *y = static_cast<Real>(reduction == "sum" ? total : total / total_weight);
  return absl::OkStatus();
}

template <typename Real>
absl::Status SoftmaxCrossEntropy(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Tensor logs,
                         Apply(Operator("LogSoftmax").Set("axis", 1), {inputs[0]}));
  if (outputs.size() > 1) CastInto(logs, outputs[1]);
  return NegativeLogLikelihood<Real>(op, std::vector{logs, inputs[1], inputs[2]}, outputs);
}

}  // namespace

PortableEntries LossKernels() {
  static constexpr PortableEntry kTable[] = {
      {"NegativeLogLikelihoodLoss",
       InReal<NegativeLogLikelihood<float>, NegativeLogLikelihood<double>>},
      {"SoftmaxCrossEntropyLoss", InReal<SoftmaxCrossEntropy<float>, SoftmaxCrossEntropy<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
