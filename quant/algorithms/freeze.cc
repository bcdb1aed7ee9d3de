#include "quant/algorithms/freeze.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "quant/algorithms/error_feedback.h"
#include "quant/calibration/range.h"
#include "quant/qdq/weights.h"

namespace octet::internal {
namespace {

float Saturate(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value, -kLargest, kLargest));
}

struct WeightError {
  double signal = 0;
  double noise = 0;

  double sqnr_db() const {
    return noise > 0 ? 10 * std::log10(signal / noise) : std::numeric_limits<double>::infinity();
  }
};

// Adds one row's error to `total`, and returns its sum weighted by `inputs`, if there are any.
double RowError(const WeightMatrix& matrix, const WeightGrid& grid,
                const std::vector<int8_t>& levels, int64_t row, const float* inputs,
                WeightError& total) {
  const std::span<const float> weights = matrix.row(row);
  const int8_t* rounded = &levels[row * matrix.columns];
  const double scale = grid.scales[row];
  const int32_t zero_point = grid.zero_points[row];
  WeightError own;
  double sum = 0;
  for (int64_t k = 0; k < matrix.columns; ++k) {
    const double error = weights[k] - scale * (rounded[k] - zero_point);
    own.signal += static_cast<double>(weights[k]) * weights[k];
    own.noise += error * error;
    if (inputs != nullptr) sum += error * inputs[k];
  }
  total = {total.signal + own.signal, total.noise + own.noise};
  return sum;
}

// As ChooseGrid, but with the scales and zero points of `trained` if it is not null.
WeightGrid GridFor(const WeightMatrix& matrix, const TensorPlan& settings,
                   std::vector<WeightGroup> groups, const FrozenTensor* trained,
                   std::span<const float> least_scales = {}) {
  if (trained == nullptr) return ChooseGrid(matrix, settings, std::move(groups), least_scales);
  WeightGrid grid = EmptyGrid(settings, std::move(groups));
  grid.scales = trained->scales;
  grid.zero_points = trained->zero_points;
  for (size_t row = 0; row < least_scales.size(); ++row)
    grid.scales[row] = std::max(grid.scales[row], least_scales[row]);
  if (settings.granularity == Granularity::kPerTensor)
    std::ranges::fill(grid.scales, std::ranges::max(grid.scales));
  return grid;
}

// A table, or the W and R of a recurrent layer, whose directions share their scales.
FreezeResult FreezeWeightsOnly(const Layer& layer, const Graph& graph, const QuantPlan& plan,
                               const FrozenTensor* trained) {
  std::vector<Tensor> tensors = {layer.weights};
  if (layer.kind == Layer::kRecurrent) tensors.push_back(*graph.Constant(layer.node().input(2)));
  FreezeResult result;
  WeightError error;
  for (const Tensor& tensor : tensors) {
    const WeightMatrix matrix(tensor, OutputAxis(layer));
    const int64_t depth = tensor.shape().back();
    std::vector<WeightGroup> groups;
    for (int64_t first = 0; first < matrix.columns; first += depth) {
      for (WeightGroup& group :
           SaturationGroups({.input_channels = depth}, plan.Of(layer).safe_group)) {
        for (int32_t& column : group) column += first;
        groups.push_back(std::move(group));
      }
    }
    const WeightGrid grid = GridFor(matrix, plan.Of(layer).weight, std::move(groups), trained);
    const std::vector<int8_t> levels = RoundToNearest(matrix, grid);
    for (int64_t row = 0; row < matrix.rows; ++row)
      RowError(matrix, grid, levels, row, nullptr, error);
    result.frozen.weights.push_back(
        {LevelsToTensor(levels, tensor.shape(), OutputAxis(layer), plan.weight_type()), grid.scales,
         grid.zero_points});
  }
  result.weight_sqnr_db = error.sqnr_db();
  return result;
}

// One entry for each input channel becomes one for each tap of each channel.
std::vector<float> ForEachTap(const std::vector<float>& of_channels, const Layer& layer) {
  std::vector<float> entries;
  for (const float entry : of_channels) entries.insert(entries.end(), layer.taps(), entry);
  return entries;
}

// The mean of what each weight multiplies, after scaling; empty for zeros.
std::vector<float> ExpectedInputs(const Layer& layer, const FloatModel& model,
                                  const QuantPlan& plan, const LayerScaling& scaling,
                                  const InputMoments* moments) {
  const TensorStatistics* input = model.InputChannelsOf(layer);
  if (!plan.algorithms.correct_bias || input == nullptr || layer.kind == Layer::kConvTranspose)
    return {};
  std::vector<float> means = ForEachTap(scaling.input_shifts, layer);
  const int64_t taps = layer.taps();
  means.resize(layer.input_channels() * taps);
  for (int64_t c = 0; c < layer.input_channels(); ++c) {
    const double multiplier = scaling.input_multipliers.empty() ? 1 : scaling.input_multipliers[c];
    const double mean = moments == nullptr ? Distribution(input->channels[c]).mean() : 0;
    for (int64_t k = c * taps; k < (c + 1) * taps; ++k)
      means[k] = Saturate(means[k] + multiplier * (moments == nullptr ? mean : moments->means[k]));
  }
  return means;
}

// Takes out of the bias the mean error that quantizing the input adds to each output channel.
void CorrectForInputRounding(const Layer& layer, const TensorStatistics& input,
                             const LayerScaling& scaling, const WeightMatrix& matrix,
                             std::vector<double>& bias) {
  const Quantizer& quantizer = *scaling.input_quantizer;
  std::vector<float> errors;
  for (size_t c = 0; c < input.channels.size(); ++c) {
    const double multiplier = scaling.input_multipliers.empty() ? 1 : scaling.input_multipliers[c];
    const double shift = scaling.input_shifts.empty() ? 0 : scaling.input_shifts[c];
    const int32_t zero_point =
        quantizer.zero_points.empty() ? quantizer.zero_point : quantizer.zero_points[c];
    const double step = quantizer.scale / multiplier;
    const double first_level = (quantizer.low - zero_point) * step - shift / multiplier;
    const int count = quantizer.high - quantizer.low + 1;
    errors.insert(errors.end(), layer.taps(),
                  multiplier * Distribution(input.channels[c]).MeanError(first_level, step, count));
  }
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const std::span<const float> weights = matrix.row(row);
    const auto first = errors.begin() + row / layer.geometry.output_channels * matrix.columns;
    bias[row] -= std::transform_reduce(weights.begin(), weights.end(), first, 0.0);
  }
}

// Makes the weights and the bias take the scaled input and give the scaled output.
void ApplyScaling(const Layer& layer, const LayerScaling& scaling, WeightMatrix& matrix,
                  std::vector<double>& bias) {
  const std::vector<float> multipliers = ForEachTap(scaling.input_multipliers, layer);
  const std::vector<float> shifts = ForEachTap(scaling.input_shifts, layer);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const int64_t first = row / layer.geometry.output_channels * matrix.columns;
    const double gain = scaling.output_multipliers.empty() ? 1 : scaling.output_multipliers[row];
    const double factor = gain * layer.node().op.Float("alpha", 1);
    const std::span<float> weights = matrix.row(row);
    bias[row] *= gain;
    if (factor == 1 && multipliers.empty() && shifts.empty()) continue;
    for (int64_t k = 0; k < matrix.columns; ++k) {
      weights[k] =
          Saturate(weights[k] * factor / (multipliers.empty() ? 1 : multipliers[first + k]));
      if (!shifts.empty()) bias[row] -= static_cast<double>(weights[k]) * shifts[first + k];
    }
  }
}

}  // namespace

FreezeResult FreezeLayer(const Layer& layer, const FloatModel& model, const QuantPlan& plan,
                         const LayerScaling& scaling, const InputMoments* moments,
                         const FrozenTensor* trained) {
  if (layer.kind == Layer::kEmbedding || layer.kind == Layer::kRecurrent)
    return FreezeWeightsOnly(layer, *layer.graph, plan, trained);
  const LayerPlan& settings = plan.Of(layer);
  if (!plan.algorithms.error_feedback || (moments != nullptr && moments->patches == 0))
    moments = nullptr;
  WeightMatrix matrix(layer.weights, OutputAxis(layer));
  std::vector<double> bias = layer.Bias();
  ApplyScaling(layer, scaling, matrix, bias);
  if (const TensorStatistics* input = model.InputChannelsOf(layer);
      input != nullptr && plan.algorithms.correct_bias && scaling.input_quantizer != nullptr &&
      layer.kind != Layer::kConvTranspose)
    CorrectForInputRounding(layer, *input, scaling, matrix, bias);

  // A bias is counted in steps of the two scales' product, and must leave the sums room in int32.
  constexpr double kMostBiasSteps = 1 << 29;
  std::vector<float> least_scales;
  for (size_t c = 0; c < bias.size() && scaling.input_scale > 0; ++c)
    least_scales.push_back(Saturate(std::abs(bias[c]) / scaling.input_scale / kMostBiasSteps));
  WeightGrid grid =
      GridFor(matrix, settings.weight, SaturationGroups(layer.geometry, settings.safe_group),
              trained, least_scales);
  const std::vector<float> gains = layer.geometry.is_depthwise()
                                       ? std::vector<float>{}
                                       : ForEachTap(scaling.input_multipliers, layer);
  const std::vector<int8_t> levels =
      moments != nullptr
          ? RoundWithFeedback(matrix, *moments, gains,
                              trained == nullptr && WorthFittingScales(settings.weight), grid)
          : RoundToNearest(matrix, grid);

  FreezeResult result;
  WeightError error;
  // Training takes the shifts out again before the rounded weights, so those must undo them here.
  const std::vector<float> means = trained != nullptr
                                       ? ForEachTap(scaling.input_shifts, layer)
                                       : ExpectedInputs(layer, model, plan, scaling, moments);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const float* inputs =
        means.empty() ? nullptr : &means[row / layer.geometry.output_channels * matrix.columns];
    result.frozen.bias.push_back(
        Saturate(bias[row] + RowError(matrix, grid, levels, row, inputs, error)));
  }
  if (std::ranges::count(result.frozen.bias, 0) == matrix.rows) result.frozen.bias.clear();
  const Tensor stored =
      settings.is_static()
          ? LevelsToTensor(levels, layer.weights.shape(), OutputAxis(layer), plan.weight_type())
          : LevelsToTensor(levels, {matrix.columns, matrix.rows}, 1, plan.weight_type());
  result.frozen.weights.push_back({stored, grid.scales, grid.zero_points});
  result.weight_sqnr_db = error.sqnr_db();
  return result;
}

}  // namespace octet::internal
