#include "graph/onnx/fused_operators.h"

#include <algorithm>
#include <string>
#include <utility>

namespace octet::internal {
namespace {

// An activation, and the attributes that take its parameters.
struct FusedActivation {
  std::string_view type;
  std::string_view parameters[2] = {};
};

constexpr FusedActivation kActivations[] = {
    {"Elu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"HardSwish"},
    {"LeakyRelu", {"alpha"}},
    {"Relu"},
    {"Selu", {"alpha", "gamma"}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", {"alpha"}},
};

// Makes the node an operator of `type`, and returns its attributes that concern the activation.
Operator SplitOffActivation(Operator& op, const char* type) {
  Operator fused = op;
  std::erase_if(op.attributes,
                [](const auto& entry) { return entry.first.starts_with("activation"); });
  op.type = type;
  return fused;
}

// FusedConv lists the activation's parameters, and FusedGemm names them. `like` has its type.
absl::Status AppendActivation(Conversion& c, const Operator& fused, const std::string& like) {
  Operator op = fused.String("activation");
  if (op.type.empty()) return absl::OkStatus();
  const std::vector<float> listed = fused.Floats("activation_params");
  if (op.type == "Clip") {
    OCTET_REQUIRE(listed.size() == 2, "activation_params must hold the two bounds of Clip");
    c.Then("Clip", {c.AddScalarLike(listed[0], like), c.AddScalarLike(listed[1], like)});
    return absl::OkStatus();
  }
  const auto* known = std::ranges::find(kActivations, op.type, &FusedActivation::type);
  if (known == std::end(kActivations))
    return Unsupported("activation '", op.type, "' is not supported");
  for (size_t i = 0; i < 2 && !known->parameters[i].empty(); ++i) {
    const std::string named = absl::StrCat("activation_", known->parameters[i]);
    if (i < listed.size()) op.Set(known->parameters[i], listed[i]);
    if (fused.Has(named)) op.Set(known->parameters[i], fused.Float(named));
  }
  c.Then(std::move(op));
  return absl::OkStatus();
}

absl::Status ConvertConv(Conversion& c) {
  const Operator fused = SplitOffActivation(c.node.op, "Conv");
  const std::string residual = c.node.input(3);
  const std::string weights = c.node.input(1);
  c.node.inputs.resize(c.node.input(2).empty() ? 2 : 3);
  if (!residual.empty()) c.Then("Add", {residual});
  return AppendActivation(c, fused, weights);
}

absl::Status ConvertGemm(Conversion& c) {
  const std::string weights = c.node.input(1);
  return AppendActivation(c, SplitOffActivation(c.node.op, "Gemm"), weights);
}

// The rank is not known yet, so an Einsum stands for the Transpose that Simplify makes of it.
std::string MatMulOperand(Conversion& c, size_t index, const char* side) {
  std::string value = c.node.input(index);
  const Tensor* constant = c.Constant(value);
  const bool transposed = c.node.op.Int(absl::StrCat("trans", side)) != 0;
  const bool batch_second = c.node.op.Int(absl::StrCat("transBatch", side)) != 0;
  if ((!transposed && !batch_second) || (constant != nullptr && constant->rank() < 2)) return value;
  const std::string equation =
      absl::StrCat(batch_second ? "i...j" : "...ij", "->...", transposed ? "ji" : "ij");
  return c.Add({"Einsum", {{"equation", equation}}}, {value});
}

absl::Status ConvertMatMul(Conversion& c) {
  const float alpha = c.node.op.Float("alpha", 1);
  const std::string like = c.node.input(1);
  c.Become("MatMul", {MatMulOperand(c, 0, "A"), MatMulOperand(c, 1, "B")});
  if (alpha != 1) c.Then("Mul", {c.AddScalarLike(alpha, like)});
  return absl::OkStatus();
}

absl::Status ConvertSimplifiedNorm(Conversion& c) {
  c.node.op.type = "RMSNormalization";
  return absl::OkStatus();
}

// Normalizes input + skip + bias, which sum is also output 3.
absl::Status ConvertSkipNorm(Conversion& c) {
  const Node node = c.node;
  const bool simplified = node.op.type.ends_with("SimplifiedLayerNormalization");
  const std::string& bias = node.input(simplified ? 3 : 4);
  // The bias belongs to the layer before, so it comes first and fuses into that.
  std::string sum = bias.empty() ? node.input(0) : c.Add("Add", {node.input(0), bias});
  sum = c.Add("Add", {sum, node.input(1)});
  if (node.outputs.size() == 4) {
    c.builder().AddWriting("Identity", {sum}, {node.outputs[3]});
    c.node.outputs.pop_back();
    while (!c.node.outputs.empty() && c.node.outputs.back().empty()) c.node.outputs.pop_back();
    if (c.node.outputs.empty()) c.node.outputs = {c.builder().names().Take(node.name + "/unused")};
  }
  c.Become({simplified ? "RMSNormalization" : "LayerNormalization",
            {{"epsilon", node.op.Float("epsilon", 1e-12F)}}},
           {sum, node.input(2), simplified ? "" : node.input(3)});
  return absl::OkStatus();
}

// Gelu, BiasGelu and FastGelu.
absl::Status ConvertGelu(Conversion& c) {
  Operator op = "Gelu";
  if (c.node.op.type.ends_with("FastGelu")) op.Set("approximate", "tanh");
  c.Become(std::move(op),
           {c.node.input(1).empty() ? c.node.input(0) : c.Add("Add", c.node.inputs)});
  return absl::OkStatus();
}

absl::Status ConvertQuickGelu(Conversion& c) {
  c.node.op = {"Swish", {{"alpha", c.node.op.Float("alpha", 1.702F)}}};
  return absl::OkStatus();
}

}  // namespace

std::span<const Converter> FusedOperators() {
  static constexpr Converter kTable[] = {
      {"SimplifiedLayerNormalization", ConvertSimplifiedNorm},
      {"com.microsoft.BiasGelu", ConvertGelu},
      {"com.microsoft.FastGelu", ConvertGelu},
      {"com.microsoft.FusedConv", ConvertConv},
      {"com.microsoft.FusedGemm", ConvertGemm},
      {"com.microsoft.FusedMatMul", ConvertMatMul},
      {"com.microsoft.Gelu", ConvertGelu},
      {"com.microsoft.QuickGelu", ConvertQuickGelu},
      {.type = "com.microsoft.SkipLayerNormalization", .convert = ConvertSkipNorm, .outputs = 4},
      {.type = "com.microsoft.SkipSimplifiedLayerNormalization",
       .convert = ConvertSkipNorm,
       .outputs = 4},
      {"com.microsoft.TransposeMatMul", ConvertMatMul},
  };
  return kTable;
}

}  // namespace octet::internal
