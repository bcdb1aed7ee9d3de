// Normalizations, and Softmax with its relatives.
#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::Status SameAsInput(Inputs inputs, Outputs outputs) {
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), inputs[0].shape())});
}

absl::Status RequireChannelParameters(Inputs inputs, int64_t channels) {
  for (size_t i = 1; i < inputs.size(); ++i) {
    OCTET_REQUIRE(IsFloat(inputs[i].dtype()), "input ", i, " must have a float type");
    OCTET_RETURN_IF_ERROR(RequireShape(inputs[i], {channels}, absl::StrCat("input ", i)));
  }
  return absl::OkStatus();
}

absl::Status InferBatchNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 1));
  const Tensor& x = inputs[0];
  OCTET_RETURN_IF_ERROR(RequireChannelParameters(inputs, Product(x.shape(), 1, 2)));
  OCTET_REQUIRE(outputs.size() == 1 || op.Int("training_mode") != 0,
                "the running statistics are outputs only with training_mode");
  const Tensor statistic = Placeholder(inputs[3].dtype(), inputs[3].shape());
  return SetOutputs(outputs, {Placeholder(x.dtype(), x.shape()), statistic, statistic});
}

absl::Status InferInstanceNormalization(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2));
  OCTET_RETURN_IF_ERROR(RequireChannelParameters(inputs, inputs[0].shape()[1]));
  return SameAsInput(inputs, outputs);
}

// Before opset 21, scale and bias have a value for each group instead of each channel.
absl::Status InferGroupNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2));
  const int64_t channels = inputs[0].shape()[1];
  const int64_t groups = op.Int("num_groups");
  OCTET_REQUIRE(groups > 0 && channels % groups == 0, "num_groups ", groups, " does not divide ",
                channels, " channels");
  OCTET_RETURN_IF_ERROR(
      RequireChannelParameters(inputs, inputs[1].size() == groups ? groups : channels));
  return SameAsInput(inputs, outputs);
}

absl::Status InferLayerNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 1));
  const Tensor& x = inputs[0];
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), x.rank()));
  for (const Tensor& input : inputs) {
    OCTET_REQUIRE(!input.defined() || IsFloat(input.dtype()), Describe(input), " is not float");
    OCTET_RETURN_IF_ERROR(RequireBroadcastsTo(input, x.shape(), "the scale or bias"));
  }
  Shape reduced = x.shape();
  std::fill(reduced.begin() + axis, reduced.end(), 1);
  const Tensor statistic = Placeholder(DType::kFloat32, reduced);
  const DType dtype = inputs[op.type == "RMSNormalization" ? 1 : 0].dtype();
  return SetOutputs(outputs, {Placeholder(dtype, x.shape()), statistic, statistic});
}

absl::Status InferAlongAxis(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 1));
  OCTET_RETURN_IF_ERROR(NormalizeAxis(op.Int("axis", -1), inputs[0].rank()).status());
  OCTET_REQUIRE(op.Int("p", 2) == 1 || op.Int("p", 2) == 2, "p must be 1 or 2");
  return SameAsInput(inputs, outputs);
}

absl::Status InferLrn(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2));
  OCTET_REQUIRE(op.Int("size") > 0, "size must be positive");
  return SameAsInput(inputs, outputs);
}

absl::Status InferMeanVarianceNormalization(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 1));
  for (int64_t axis : op.Ints("axes", {0, 2, 3}))
    OCTET_RETURN_IF_ERROR(NormalizeAxis(axis, inputs[0].rank()).status());
  return SameAsInput(inputs, outputs);
}

}  // namespace

Definitions NormalizationDefinitions() {
  static constexpr std::string_view kLayerAttributes = "axis:int epsilon:float stash_type:int";
  static constexpr OpDefinition kTable[] = {
      {"BatchNormalization", 5, 5, 3, InferBatchNormalization,
       "epsilon:float momentum:float training_mode:int"},
      {"GroupNormalization", 3, 3, 1, InferGroupNormalization,
       "epsilon:float num_groups:int! stash_type:int"},
      {"Hardmax", 1, 1, 1, InferAlongAxis, "axis:int"},
      {"InstanceNormalization", 3, 3, 1, InferInstanceNormalization, "epsilon:float"},
      {"LRN", 1, 1, 1, InferLrn, "alpha:float beta:float bias:float size:int!"},
      {"LayerNormalization", 2, 3, 3, InferLayerNormalization, kLayerAttributes},
      {"LogSoftmax", 1, 1, 1, InferAlongAxis, "axis:int"},
      {"LpNormalization", 1, 1, 1, InferAlongAxis, "axis:int p:int"},
      {"MeanVarianceNormalization", 1, 1, 1, InferMeanVarianceNormalization,
       "axes:ints epsilon:float"},
      {"RMSNormalization", 2, 2, 1, InferLayerNormalization, kLayerAttributes},
      {"Softmax", 1, 1, 1, InferAlongAxis, "axis:int"},
  };
  return kTable;
}

}  // namespace octet::internal
