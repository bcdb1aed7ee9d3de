#include "toolkit/train/bias_quantizer.h"

#include <cmath>

#include "toolkit/train/batch_norm.h"

namespace octet::internal {

BiasQuantizer::BiasQuantizer(const Layer& layer, const LayerScaling& scaling, const Node& node,
                             const Node* norm, const ActivationQuantizer& input,
                             const WeightQuantizer& weights, const FixedCorrection* fixed,
                             NamePool& names, Variables& variables)
    : node_(node),
      norm_(norm),
      input_(input),
      weights_(weights),
      fixed_(fixed),
      variables_(variables),
      geometry_(layer.geometry),
      output_axis_(OutputAxis(layer)),
      scaling_{.input_shifts = scaling.input_shifts,
               .output_multipliers = scaling.output_multipliers},
      added_bias_(layer.group.bias),
      errors_(variables.Add({.name = names.Take(layer.name() + "/bias_rounding"),
                             .role = Variable::kDerived,
                             .value = Tensor(DType::kFloat32, {layer.output_channels()})})) {}

void BiasQuantizer::AddTo(Node& node, GraphBuilder& builder) const {
  node.inputs.resize(std::max<size_t>(node.inputs.size(), 3));
  node.inputs[2] =
      node.inputs[2].empty() ? errors_.name : builder.Add("Add", {node.inputs[2], errors_.name});
}

std::vector<double> BiasQuantizer::FoldedBias(const Graph& graph) const {
  std::vector<double> bias(errors_.value.size());
  const auto add = [&](const std::string& name, double factor) {
    if (name.empty()) return;
    const Variable* variable = variables_.Find(name);
    const std::vector<float> values =
        ToFloats(variable != nullptr ? variable->value : *graph.Constant(name));
    for (size_t c = 0; c < bias.size(); ++c) bias[c] += factor * values[c % values.size()];
  };
  add(node_.input(2), node_.op.Float("beta", 1));
  if (norm_ != nullptr) {
    add(norm_->input(3), -1);
    std::ranges::transform(bias, FoldingGains(*norm_, variables_, Snapshot::kLatest), bias.begin(),
                           std::multiplies());
    add(norm_->input(2), 1);
  }
  add(added_bias_, 1);
  if (fixed_ != nullptr) std::ranges::transform(bias, fixed_->values(), bias.begin(), std::plus());
  return bias;
}

absl::Status BiasQuantizer::Refresh(const Graph& graph) {
  FrozenTensor grid = weights_.TrainedGrid(Snapshot::kLatest);
  if (!scaling_.input_shifts.empty()) {
    OCTET_ASSIGN_OR_RETURN(grid.levels, weights_.Levels());
  }
  const std::vector<double> shifted =
      ResponseToShifts(geometry_, output_axis_, scaling_.input_shifts, grid);
  const std::vector<double> bias = FoldedBias(graph);
  const double input_scale = input_.Trained(Snapshot::kLatest).scale;
  const double beta = norm_ != nullptr ? 1 : node_.op.Float("beta", 1);
  for (size_t c = 0; c < bias.size(); ++c) {
    const double gain = OutputMultiplier(scaling_, c);
    const double error =
        -std::remainder(gain * bias[c] - shifted[c], input_scale * grid.scales[c]) / gain / beta;
    errors_.value.data<float>()[c] = std::isfinite(error) ? static_cast<float>(error) : 0;
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
