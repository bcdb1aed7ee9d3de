#include "toolkit/train/bias_correction.h"

#include <cmath>

#include "quant/qdq/weights.h"
#include "toolkit/train/batch_norm.h"

namespace octet::internal {

float OutputMultiplier(const LayerScaling& scaling, size_t channel) {
  return scaling.output_multipliers.empty() ? 1 : scaling.output_multipliers[channel];
}

std::vector<double> ResponseToShifts(const LayerGeometry& geometry, int output_axis,
                                     const std::vector<float>& shifts,
                                     const FrozenTensor& weights) {
  std::vector<double> responses(geometry.output_channels * geometry.groups);
  if (shifts.empty()) return responses;
  const WeightMatrix levels(Cast(weights.levels, DType::kFloat32), output_axis);
  const int32_t stored_offset = weights.levels.dtype() == DType::kUint8 ? 128 : 0;
  const int64_t taps = Product(geometry.kernel);
  for (int64_t row = 0; row < levels.rows; ++row) {
    const int64_t first = row / geometry.output_channels * geometry.input_channels;
    const double zero = weights.zero_points[row] + stored_offset;
    for (int64_t k = 0; k < levels.columns; ++k)
      responses[row] += (levels.row(row)[k] - zero) * shifts[first + k / taps];
    responses[row] *= weights.scales[row];
  }
  return responses;
}

std::vector<float> BiasCorrection(const Layer& layer, const LayerScaling& scaling,
                                  const FrozenLayer& frozen) {
  // The written layer reads a shifted input, and its bias takes the shifts out. Training does not.
  const std::vector<double> shifted =
      ResponseToShifts(layer.geometry, OutputAxis(layer), scaling.input_shifts, frozen.weights[0]);
  const std::vector<double> before = layer.Bias();
  std::vector<float> correction(before.size());
  for (size_t c = 0; c < before.size(); ++c) {
    const double bias = (frozen.bias.empty() ? 0 : frozen.bias[c]) + shifted[c];
    correction[c] = static_cast<float>(bias / OutputMultiplier(scaling, c) - before[c]);
  }
  return correction;
}

bool AbsorbCorrection(const std::vector<float>& correction, const Layer& layer, const Node* norm,
                      Variables& variables) {
  if (norm != nullptr) {
    // Batch statistics correct the mean by themselves, so the shift must stay as it is.
    const std::vector<float> gains = FoldingGains(*norm, variables, Snapshot::kLatest);
    auto* mean = variables.Find(norm->input(3))->value.data<float>();
    for (size_t c = 0; c < correction.size(); ++c) {
      if (const float move = correction[c] / gains[c]; std::isfinite(move)) mean[c] -= move;
    }
    return true;
  }
  Variable* bias =
      variables.Find(layer.group.bias.empty() ? layer.node().input(2) : layer.group.bias);
  if (bias == nullptr || !bias->learned || bias->readers != 1 ||
      bias->value.size() != std::ssize(correction) || layer.node().op.Float("beta", 1) != 1)
    return false;
  for (size_t c = 0; c < correction.size(); ++c) bias->value.data<float>()[c] += correction[c];
  return true;
}

FixedCorrection::FixedCorrection(const std::vector<float>& correction, const Layer& layer) {
  Shape shape(layer.weights.rank() - 1, 1);
  shape[0] = std::ssize(correction);
  values_ = MakeTensor(shape, correction);
}

void FixedCorrection::Append(Node layer, GraphBuilder& builder) const {
  Node sum(builder.names().Take(layer.name + "/correct"), "Add",
           {builder.names().Take(layer.output() + "/uncorrected"),
            builder.Constant(layer.name + "/correction", values_)},
           layer.outputs);
  layer.outputs = {sum.input(0)};
  builder.graph().nodes.push_back(std::move(layer));
  builder.graph().nodes.push_back(std::move(sum));
}

void FixedCorrection::AddTo(FrozenLayer& frozen, const LayerScaling& scaling) const {
  frozen.bias.resize(values_.size());
  for (size_t c = 0; c < frozen.bias.size(); ++c)
    frozen.bias[c] += values_.data<float>()[c] * OutputMultiplier(scaling, c);
}

}  // namespace octet::internal
