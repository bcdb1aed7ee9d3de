#include "toolkit/train/weight_quantizer.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/evaluate.h"
#include "kernels/portable/strided.h"
#include "toolkit/train/batch_norm.h"

namespace octet::internal {
namespace {

constexpr float kLeastGain = 1e-12F;
// How far from a level, in steps, a weight is put so that it safely rounds to it.
constexpr float kReach = 0.45F;

double WidthOf(const Summary& summary) {
  return std::max<double>(std::max(summary.max, 0.0) - std::min(summary.min, 0.0), kLeastGain);
}

Tensor MultipliersFor(const Layer& layer, const std::vector<float>& of_inputs) {
  if (of_inputs.empty()) return {};
  Shape shape(layer.weights.rank(), 1);
  shape[1 - OutputAxis(layer)] = layer.geometry.input_channels;
  if (layer.geometry.groups == 1) return MakeTensor(shape, of_inputs);
  shape[0] = layer.output_channels();
  std::vector<float> values;
  for (int64_t row = 0; row < shape[0]; ++row) {
    const auto first = of_inputs.begin() + row / layer.geometry.output_channels * shape[1];
    values.insert(values.end(), first, first + shape[1]);
  }
  return MakeTensor(shape, values);
}

}  // namespace

WeightQuantizer::WeightQuantizer(const Layer& layer, const LayerPlan& plan,
                                 const LayerScaling& scaling, const FrozenTensor& calibrated,
                                 const Node* norm, Variable& weight, NamePool& names,
                                 Variables& variables)
    : weight_(weight),
      variables_(variables),
      input_(layer.kind == Layer::kEmbedding ? 0 : 1),
      axis_(OutputAxis(layer)),
      per_channel_(plan.weight.granularity == Granularity::kPerChannel),
      norm_(norm == nullptr ? std::nullopt : std::optional(*norm)),
      fixed_gains_(scaling.output_multipliers),
      multipliers_(MultipliersFor(layer, scaling.input_multipliers)) {
  const int64_t rows = weight.value.shape()[axis_];
  fixed_gains_.resize(rows, 1);
  for (float& gain : fixed_gains_) gain *= layer.node().op.Float("alpha", 1);
  const WeightGrid range =
      EmptyGrid(plan.weight, input_ == 0 ? std::vector<WeightGroup>{}
                                         : SaturationGroups(layer.geometry, plan.safe_group));
  if (plan.safe_group * -range.low > kSafeWeightSum) groups_ = range.groups;

  const std::vector<float> gains = Gains(Snapshot::kLatest);
  std::vector<float> scales = calibrated.scales;
  std::vector<int32_t> zero_points = calibrated.zero_points;
  for (int64_t row = 0; row < rows; ++row) scales[row] /= FactorFor(gains[row]) * gains[row];
  scales.resize(per_channel_ ? rows : 1);
  zero_points.resize(scales.size());
  const std::string name = layer.name() + "/weight";
  fake_.emplace(
      name, FakeQuantizer::Levels{range.low, range.high, plan.weight.scheme == Scheme::kSymmetric},
      scales, zero_points, ObserverKind::kMovingAverage, names, variables);
  fake_->KeepValid();
  factors_ = &variables.Add({.name = names.Take(name + "/factors"),
                             .role = Variable::kDerived,
                             .value = Tensor(DType::kFloat32, {rows})});
  Refresh();
}

std::vector<float> WeightQuantizer::Gains(Snapshot snapshot) const {
  std::vector<float> gains = norm_ ? FoldingGains(*norm_, variables_, snapshot)
                                   : std::vector<float>(fixed_gains_.size(), 1);
  for (size_t row = 0; row < gains.size(); ++row) {
    const float gain = gains[row] * fixed_gains_[row];
    gains[row] = std::copysign(std::max(std::abs(gain), kLeastGain), gain);
  }
  return gains;
}

void WeightQuantizer::Refresh() {
  std::ranges::transform(Gains(Snapshot::kLatest), factors_->value.data<float>(),
                         [this](float gain) { return FactorFor(gain); });
}

std::string WeightQuantizer::Append(GraphBuilder& builder) const {
  const auto quantize = [&](const std::string& input) {
    const std::string rounded =
        fake_->Append(input, axis_, factors_->name, factors_->value.size(), builder);
    return stretch_ == nullptr ? rounded : builder.Add("Mul", {rounded, stretch_->name});
  };
  if (!multipliers_.defined()) return quantize(weight_.name);
  const std::string multipliers = builder.Constant(weight_.name + "/multipliers", multipliers_);
  return builder.Add("Mul",
                     {quantize(builder.Add("Div", {weight_.name, multipliers})), multipliers});
}

Tensor WeightQuantizer::AlongOutputs(const Tensor& vector) const {
  Shape shape(weight_.value.rank(), 1);
  shape[axis_] = vector.size();
  return vector.Reshaped(shape);
}

absl::StatusOr<Tensor> WeightQuantizer::Unit(bool times_scale) const {
  OCTET_ASSIGN_OR_RETURN(
      const Tensor rows,
      Apply("Mul", {factors_->value, times_scale ? fake_->scale().value : MakeScalar(1.0F)}));
  return multipliers_.defined() ? Apply("Mul", {AlongOutputs(rows), multipliers_})
                                : AlongOutputs(rows);
}

WeightGrid WeightQuantizer::Grid() const {
  const int64_t rows = factors_->value.size();
  WeightGrid grid{std::vector<float>(rows, 1), fake_->RoundedZeroPoints(Snapshot::kLatest),
                  fake_->levels().low, fake_->levels().high, groups_};
  grid.zero_points.resize(rows, grid.zero_points[0]);
  return grid;
}

absl::StatusOr<std::vector<Summary>> WeightQuantizer::Measure(bool with_sums,
                                                              bool room_for_bound) const {
  OCTET_ASSIGN_OR_RETURN(const Tensor unit, Unit(/*times_scale=*/false));
  OCTET_ASSIGN_OR_RETURN(const Tensor values, Apply("Div", {weight_.value, unit}));
  OCTET_ASSIGN_OR_RETURN(std::vector<Summary> summaries,
                         Summarize(values, per_channel_ ? axis_ : -1, with_sums));
  if (!room_for_bound || groups_.empty()) return summaries;
  const TensorPlan unclipped{
      Scheme::kSymmetric, per_channel_ ? Granularity::kPerChannel : Granularity::kPerTensor,
      RangeMethod::kMinMax, std::bit_width(static_cast<unsigned>(fake_->levels().high)) + 1};
  const WeightGrid safe = ChooseGrid(WeightMatrix(values, axis_), unclipped, groups_);
  for (size_t c = 0; c < summaries.size(); ++c)
    summaries[c].max = std::max(summaries[c].max, static_cast<double>(safe.scales[c]) * safe.high);
  return summaries;
}

absl::Status WeightQuantizer::MoveTo(const Tensor& levels) {
  OCTET_ASSIGN_OR_RETURN(const Tensor unit, Unit(/*times_scale=*/true));
  const WeightGrid grid = Grid();
  const Shape& shape = weight_.value.shape();
  const int32_t stored_offset = levels.dtype() == DType::kUint8 ? 128 : 0;
  const Tensor zero_points = AlongOutputs(MakeVector(grid.zero_points));
  ForEachRun(shape, {DenseStrides(shape), StridesAs(unit, shape), StridesAs(zero_points, shape)}, 2,
             [&](const StridedRun& run) {
               for (int64_t i = 0; i < run.count; ++i) {
                 const int64_t at = run.offset[0] + i * run.step[0];
                 float& weight = weight_.value.data<float>()[at];
                 const float step = unit.data<float>()[run.offset[1] + i * run.step[1]];
                 const int32_t level =
                     static_cast<int8_t>(levels.data<uint8_t>()[at] - stored_offset);
                 const auto wanted = static_cast<float>(
                     level - zero_points.data<int32_t>()[run.offset[2] + i * run.step[2]]);
                 const float excess = weight / step - wanted;
                 if (std::abs(excess) <= 0.5F || level == (excess > 0 ? grid.high : grid.low))
                   continue;
                 weight = (wanted + std::copysign(kReach, excess)) * step;
               }
             });
  return absl::OkStatus();
}

absl::StatusOr<Tensor> WeightQuantizer::Levels() const {
  OCTET_ASSIGN_OR_RETURN(const Tensor unit, Unit(/*times_scale=*/true));
  OCTET_ASSIGN_OR_RETURN(const Tensor steps, Apply("Div", {weight_.value, unit}));
  return LevelsToTensor(RoundToNearest(WeightMatrix(steps, axis_), Grid()), steps.shape(), axis_,
                        DType::kInt8);
}

absl::Status WeightQuantizer::KeepBound() {
  if (groups_.empty()) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const Tensor levels, Levels());
  return MoveTo(levels);
}

absl::Status WeightQuantizer::HoldGrid() {
  OCTET_ASSIGN_OR_RETURN(held_, Measure(/*with_sums=*/false, /*room_for_bound=*/false));
  const std::vector<int32_t> zero_points = fake_->RoundedZeroPoints(Snapshot::kLatest);
  for (size_t c = 0; c < held_.size(); ++c) {
    const double step = fake_->scale().value.data<float>()[c] / WidthOf(held_[c]);
    held_[c].min = step * (fake_->levels().low - zero_points[c]);
    held_[c].max = step * (fake_->levels().high - zero_points[c]);
  }
  return absl::OkStatus();
}

absl::Status WeightQuantizer::Observe() {
  OCTET_ASSIGN_OR_RETURN(std::vector<Summary> seen,
                         Measure(/*with_sums=*/false, /*room_for_bound=*/held_.empty()));
  for (size_t c = 0; c < held_.size(); ++c) seen[c] = held_[c].Mapped(WidthOf(seen[c]), 0);
  fake_->observer().Observe(seen);
  fake_->FollowObserver();
  return absl::OkStatus();
}

void WeightQuantizer::LearnStretch(NamePool& names, Variables& variables) {
  // A normalization's own scale does the same.
  if (!per_channel_ || norm_) return;
  fake_->scale().learned = false;
  stretch_ = &variables.Add(
      {.name = names.Take(weight_.name + "/stretch"),
       .role = Variable::kDerived,
       .value = AlongOutputs(MakeVector(std::vector<float>(factors_->value.size(), 1))),
       .learned = true});
}

void WeightQuantizer::ApplyStretch() {
  if (stretch_ == nullptr) return;
  const std::span<float> factors = stretch_->value.values<float>();
  ApplyGains(factors, axis_, weight_.value);
  for (auto* scale = fake_->scale().value.data<float>(); float& factor : factors)
    *scale++ *= std::exchange(factor, 1);
}

FrozenTensor WeightQuantizer::TrainedGrid(Snapshot snapshot) const {
  const std::vector<float> gains = Gains(snapshot);
  FrozenTensor grid{.scales = ToFloats(ValueOf(fake_->scale(), snapshot)),
                    .zero_points = fake_->RoundedZeroPoints(snapshot)};
  for (size_t row = 0; per_channel_ && row < gains.size(); ++row)
    grid.scales[row] *= std::abs(gains[row]);
  grid.scales.resize(gains.size(), float{grid.scales[0]});
  grid.zero_points.resize(gains.size(), int32_t{grid.zero_points[0]});
  return grid;
}

}  // namespace octet::internal
