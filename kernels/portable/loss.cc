// The losses of classification.
#include <string>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

absl::Status NegativeLogLikelihood(const Operator& op, Inputs inputs, Outputs outputs) {
  const int64_t classes = inputs[0].shape()[1];
  const int64_t plane = Product(inputs[0].shape(), 2);
  const std::string reduction = op.String("reduction", "mean");
  const Shape labels = ToInts(inputs[1]);
  const bool ignores = op.Has("ignore_index");
  const int64_t ignored = op.Int("ignore_index");
  auto* y = outputs[0].data<float>();
  double total = 0;
  double total_weight = 0;
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    const int64_t label = labels[i];
    float loss = 0;
    if (!ignores || label != ignored) {
      OCTET_REQUIRE(label >= 0 && label < classes, "label ", label, " is outside the ", classes,
                    " classes");
      const float weight = inputs[2].defined() ? inputs[2].data<float>()[label] : 1;
      loss = -weight * inputs[0].data<float>()[(i / plane * classes + label) * plane + i % plane];
      total += loss;
      total_weight += weight;
    }
    if (reduction == "none") y[i] = loss;
  }
  if (reduction != "none")
    *y = static_cast<float>(reduction == "sum" ? total : total / total_weight);
  return absl::OkStatus();
}

absl::Status SoftmaxCrossEntropy(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Tensor logs,
                         Apply(Operator("LogSoftmax").Set("axis", 1), {inputs[0]}));
  if (outputs.size() > 1) CastInto(logs, outputs[1]);
  return NegativeLogLikelihood(op, std::vector{logs, inputs[1], inputs[2]}, outputs);
}

}  // namespace

PortableEntries LossKernels() {
  static constexpr PortableEntry kTable[] = {
      {"NegativeLogLikelihoodLoss", InFloat32<NegativeLogLikelihood>},
      {"SoftmaxCrossEntropyLoss", InFloat32<SoftmaxCrossEntropy>},
  };
  return kTable;
}

}  // namespace octet::internal
