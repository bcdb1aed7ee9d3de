#include "graph/ops/recurrent.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

struct NamedFunction {
  std::string_view name;
  int parameters;     // How many of alpha and beta it takes from the attributes.
  GateFunction gate;  // With their defaults.
};

constexpr NamedFunction kFunctions[] = {
    {"Sigmoid", 0, {{Activation::kSigmoid}}},
    {"Tanh", 0, {{Activation::kTanh}}},
    {"Relu", 0, {{Activation::kClip, 0, std::numeric_limits<float>::infinity()}}},
    {"LeakyRelu", 1, {{Activation::kLeakyRelu, 0.01F}}},
    {"HardSigmoid", 2, {{Activation::kHardSigmoid, 0.2F, 0.5F}}},
    {"Softsign", 0, {{}, [](double x, double, double) { return x / (1 + std::abs(x)); }}},
    {"Softplus",
     0,
     {{}, [](double x, double, double) { return x > 40 ? x : std::log1p(std::exp(x)); }}},
    {"ThresholdedRelu",
     1,
     {{.alpha = 1}, [](double x, double a, double) { return x > a ? x : 0; }}},
    {"Elu",
     1,
     {{.alpha = 1}, [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }}},
    {"Affine", 2, {{.alpha = 1}, [](double x, double a, double b) { return a * x + b; }}},
    {"ScaledTanh",
     2,
     {{.alpha = 1, .beta = 1}, [](double x, double a, double b) { return a * std::tanh(b * x); }}},
};

absl::Status ParseFunctions(const Operator& op, Recurrent& layer) {
  std::vector<std::string> defaults;
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    if (layer.cell != Recurrent::kRnn) defaults.emplace_back("Sigmoid");
    defaults.insert(defaults.end(), layer.cell == Recurrent::kLstm ? 2 : 1, "Tanh");
  }
  std::vector<std::string> names = op.Strings("activations");
  if (names.empty()) names = defaults;
  // RNN's documented default lists two functions, whatever the direction.
  if (layer.cell == Recurrent::kRnn && names.size() == 2) names.resize(layer.directions);
  OCTET_REQUIRE(names.size() == defaults.size(), "activations has ", names.size(),
                " entries where ", defaults.size(), " are needed");
  const std::vector<float> alphas = op.Floats("activation_alpha");
  const std::vector<float> betas = op.Floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (const std::string& name : names) {
    const auto* found = std::ranges::find_if(
        kFunctions, [&](const NamedFunction& f) { return absl::EqualsIgnoreCase(f.name, name); });
    OCTET_REQUIRE(found != std::end(kFunctions), "unknown activation '", name, "'");
    Activation& gate = layer.functions.emplace_back(found->gate).activation;
    if (found->parameters > 0 && alpha != alphas.end()) gate.alpha = *alpha++;
    if (found->parameters > 1 && beta != betas.end()) gate.beta = *beta++;
  }
  return absl::OkStatus();
}

Shape StateShape(const Recurrent& layer) {
  if (layer.batch_major) return {layer.batch, layer.directions, layer.hidden};
  return {layer.directions, layer.batch, layer.hidden};
}

absl::Status CheckOperands(const Recurrent& layer, Inputs inputs) {
  const std::pair<const char*, Shape> expected[] = {
      {"W", {layer.directions, layer.gate_width(), layer.features}},
      {"R", {layer.directions, layer.gate_width(), layer.hidden}},
      {"B", {layer.directions, 2 * layer.gate_width()}},
      {"sequence_lens", {layer.batch}},
      {"initial_h", StateShape(layer)},
      {"initial_c", StateShape(layer)},
      {"P", {layer.directions, 3 * layer.hidden}},
  };
  const Tensor& lengths = inputs[kRecurrentLengths];
  OCTET_REQUIRE(!lengths.defined() || lengths.dtype() == DType::kInt32, "sequence_lens is ",
                Describe(lengths), " where int32 is needed");
  size_t index = kRecurrentW;
  for (const auto& [name, shape] : expected)
    OCTET_RETURN_IF_ERROR(RequireShape(inputs[index++], shape, name));
  return CheckShape(DType::kFloat32, {layer.steps, layer.batch, layer.gate_width()});
}

absl::Status InferRecurrent(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Recurrent layer, ParseRecurrent(op, inputs));
  Shape sequence = StateShape(layer);
  sequence.insert(sequence.begin() + (layer.batch_major ? 1 : 0), layer.steps);
  const Tensor state = Placeholder(inputs[0].dtype(), StateShape(layer));
  return SetOutputs(outputs, {Placeholder(state.dtype(), sequence), state, state});
}

}  // namespace

double GateFunction::operator()(double x) const {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  if (other != nullptr) return other(x, alpha, beta);
  switch (activation.kind) {
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case Activation::kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    default:
      return std::clamp(x, alpha, beta);
  }
}

absl::StatusOr<Recurrent> ParseRecurrent(const Operator& op, Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3,
                                      {kRecurrentW, kRecurrentR, kRecurrentBias, kRecurrentHidden,
                                       kRecurrentCell, kRecurrentPeepholes}));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[kRecurrentX], 3, "X"));
  OCTET_RETURN_IF_ERROR(RequireRank(inputs[kRecurrentR], 3, "R"));
  OCTET_ASSIGN_OR_RETURN(const int direction,
                         ParseChoice(op, "direction", {"forward", "reverse", "bidirectional"}));
  const Shape& x = inputs[kRecurrentX].shape();
  Recurrent layer;
  if (op.type != "RNN") layer.cell = op.type == "GRU" ? Recurrent::kGru : Recurrent::kLstm;
  layer.batch_major = op.Int("layout") != 0;
  layer.steps = x[layer.batch_major ? 1 : 0];
  layer.batch = x[layer.batch_major ? 0 : 1];
  layer.features = x[2];
  layer.hidden = inputs[kRecurrentR].shape()[2];
  layer.directions = direction == 2 ? 2 : 1;
  layer.reverse = direction != 0;
  layer.input_forget = op.Int("input_forget") != 0;
  layer.linear_before_reset = op.Int("linear_before_reset") != 0;
  layer.clip = op.Float("clip", layer.clip);
  OCTET_REQUIRE(layer.clip > 0, "clip must be positive");
  OCTET_REQUIRE(op.Int("hidden_size", layer.hidden) == layer.hidden, "hidden_size ",
                op.Int("hidden_size"), " does not match R, ", Describe(inputs[kRecurrentR]));
  OCTET_RETURN_IF_ERROR(ParseFunctions(op, layer));
  OCTET_RETURN_IF_ERROR(CheckOperands(layer, inputs));
  return layer;
}

absl::Status CheckSequenceLengths(const Recurrent& layer, const int32_t* lengths) {
  for (int64_t i = 0; lengths != nullptr && i < layer.batch; ++i) {
    OCTET_REQUIRE(lengths[i] >= 0 && lengths[i] <= layer.steps, "sequence_lens holds ", lengths[i],
                  ", outside 0 to ", layer.steps);
  }
  return absl::OkStatus();
}

#define OCTET_RECURRENT_ATTRIBUTES                                                 \
  "activation_alpha:floats activation_beta:floats activations:strings clip:float " \
  "direction:string hidden_size:int layout:int"

Definitions RecurrentDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"GRU", 3, 6, 2, InferRecurrent, OCTET_RECURRENT_ATTRIBUTES " linear_before_reset:int"},
      {"LSTM", 3, 8, 3, InferRecurrent, OCTET_RECURRENT_ATTRIBUTES " input_forget:int"},
      {"RNN", 3, 6, 2, InferRecurrent, OCTET_RECURRENT_ATTRIBUTES},
  };
  return kTable;
}

}  // namespace octet::internal
