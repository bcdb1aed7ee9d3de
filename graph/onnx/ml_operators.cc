#include "graph/onnx/ml_operators.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "graph/ops/layer_checks.h"
#include "graph/passes/casts.h"

namespace octet::internal {
namespace {

std::string AsFloat32(Conversion& c, const std::string& value) {
  return c.Add(CastTo(DType::kFloat32), {value});
}

// One value for all features, or one for each.
std::string PerFeature(Conversion& c, const Tensor& values) {
  return c.AddConstant(values.size() == 1 ? values.Reshaped({}) : values);
}

// float64 features are centered before they are rounded, so that a large offset costs no precision.
absl::Status ConvertScaler(Conversion& c) {
  const Node node = c.node;
  const auto parameter = [&](const char* name, float neutral) {
    const std::vector<float> values = node.op.Floats(name);
    return PerFeature(c, MakeVector(values.empty() ? std::vector{neutral} : values));
  };
  const bool doubles =
      std::ranges::count(c.builder().graph().inputs, DType::kFloat64, &Port::dtype) > 0;
  const auto wide = [&](const std::string& value) {
    return c.Add(CastTo(doubles ? DType::kFloat64 : DType::kFloat32), {value});
  };
  const std::string centered = c.Add("Sub", {wide(node.input(0)), wide(parameter("offset", 0))});
  c.Become("Mul", {AsFloat32(c, centered), parameter("scale", 1)});
  return absl::OkStatus();
}

// A row whose divisor is 0 stays as it is.
absl::Status ConvertNormalizer(Conversion& c) {
  OCTET_ASSIGN_OR_RETURN(const int p, ParseChoice(c.node.op, "norm", {"MAX", "L1", "L2"}));
  const std::string x = AsFloat32(c, c.node.input(0));
  if (p > 0) {
    c.Become({"LpNormalization", {{"axis", -1}, {"p", p}}}, {x});
    return absl::OkStatus();
  }
  const std::string largest = c.Add("ReduceMax", {x, c.AddInts({-1})});
  const std::string is_zero = c.Add("Equal", {largest, c.AddConstant(MakeScalar(0.0F))});
  c.Become("Div", {x, c.Add("Where", {is_zero, c.AddConstant(MakeScalar(1.0F)), largest})});
  return absl::OkStatus();
}

// The features of a vector come as a matrix of one row.
absl::Status ConvertFeatureExtractor(Conversion& c) {
  const std::string indices = c.Add("Reshape", {c.node.input(1), c.AddInts({-1})});
  c.Become({"Gather", {{"axis", -1}}}, {c.node.input(0), indices});
  c.Then("Expand", {c.AddInts({1, 1})});
  return absl::OkStatus();
}

absl::Status ConvertBinarizer(Conversion& c) {
  const std::string x = c.node.input(0);
  const std::string threshold = c.AddScalarLike(c.node.op.Float("threshold"), x);
  c.Become("CastLike", {c.Add("Greater", {x, threshold}), x});
  return absl::OkStatus();
}

absl::Status ConvertImputer(Conversion& c) {
  const Operator op = c.node.op;
  const std::string x = c.node.input(0);
  const bool integers = op.Floats("imputed_value_floats").empty();
  const Tensor imputed = integers ? MakeVector(op.Ints("imputed_value_int64s"))
                                  : MakeVector(op.Floats("imputed_value_floats"));
  OCTET_REQUIRE(imputed.size() > 0, "its imputed values are missing");
  const float replaced = op.Float("replaced_value_float");
  const auto like_x = [&](const Tensor& values) {
    return c.Add("CastLike", {PerFeature(c, values), x});
  };
  const Tensor marker =
      integers ? MakeScalar(op.Int("replaced_value_int64")) : MakeScalar(replaced);
  const std::string missing =
      !integers && std::isnan(replaced) ? c.Add("IsNaN", {x}) : c.Add("Equal", {x, like_x(marker)});
  c.Become("Where", {missing, like_x(imputed), x});
  return absl::OkStatus();
}

}  // namespace

std::span<const Converter> MlOperators() {
  static constexpr Converter kTable[] = {
      {"ai.onnx.ml.ArrayFeatureExtractor", ConvertFeatureExtractor},
      {"ai.onnx.ml.Binarizer", ConvertBinarizer},
      {"ai.onnx.ml.Imputer", ConvertImputer},
      {"ai.onnx.ml.Normalizer", ConvertNormalizer},
      {"ai.onnx.ml.Scaler", ConvertScaler},
  };
  return kTable;
}

}  // namespace octet::internal
