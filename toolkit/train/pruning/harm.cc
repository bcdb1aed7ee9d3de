#include "toolkit/train/pruning/harm.h"

#include <numeric>
#include <random>

#include "toolkit/train/batch_norm.h"
#include "toolkit/train/step_program.h"

namespace octet::internal {
namespace {

constexpr int64_t kProbes = 64;

int64_t HeldOutOf(const Samples& all) {
  constexpr int64_t kFewest = 8;
  return all.size() / 6 < kFewest ? 0 : std::min(all.size() / 6, kProbes);
}

// One layer's trial, as changes to the variables whose gradients tell its effect.
struct Change {
  Tensor weights;
  std::vector<float> bias;
};

class Prober {
 public:
  Prober(const PruneSubject& subject, std::span<const PrunableLayer> layers,
         std::vector<Change> changes, Objective objective)
      : subject_(subject),
        layers_(layers),
        changes_(std::move(changes)),
        objective_(std::move(objective)),
        variables_(subject.variables) {
    for (Variable& variable : variables_) {
      variable.learned = false;
      variable.gradient = {};
    }
    for (const PrunableLayer& layer : layers) {
      for (const Variable* used : {layer.weight, layer.bias}) {
        if (used != nullptr) variables_.Find(used->name)->learned = true;
      }
    }
  }

  // For each layer, what each row's change adds to one random sum of the outputs.
  absl::Status Probe(const Batch& call, uint64_t seed, Parcel& effects) {
    const StepProgram::Options options{.batch_statistics = false,
                                       .threads = subject_.workspace.threads};
    if (program_ == nullptr || !program_->Serves(call, options)) {
      program_.reset();
      OCTET_ASSIGN_OR_RETURN(
          program_, StepProgram::Create(subject_.graph, variables_, objective_, call, options));
    }
    OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> targets,
                           objective_.Targets(program_->scored_types(), call, 1));
    std::mt19937_64 random(seed);
    for (size_t i = 0; i < targets.size(); i += 2) {
      const float size = 0.5F / std::sqrt(*targets[i + 1].data<float>());
      for (float& target : targets[i].values<float>()) target += random() % 2 == 0 ? size : -size;
    }
    OCTET_RETURN_IF_ERROR(program_->Run(call, targets, {}, {}).status());
    for (size_t i = 0; i < layers_.size(); ++i)
      effects.push_back(EffectOf(layers_[i], changes_[i]));
    return absl::OkStatus();
  }

 private:
  Tensor EffectOf(const PrunableLayer& layer, const Change& change) const {
    const Tensor& gradient = variables_.Find(layer.weight->name)->gradient;
    Tensor effect(DType::kFloat32, {layer.rows});
    if (!gradient.defined()) return effect;
    const Tensor rows = layer.ToRows(gradient);
    const int64_t columns = layer.columns();
    for (int64_t row = 0; row < layer.rows; ++row) {
      const float* slopes = rows.data<float>() + row * columns;
      const float* steps = change.weights.data<float>() + row * columns;
      float sum =
          layer.bias == nullptr
              ? 0
              : change.bias[row] * variables_.Find(layer.bias->name)->gradient.data<float>()[row];
#pragma omp simd reduction(+ : sum)
      for (int64_t k = 0; k < columns; ++k) sum += slopes[k] * steps[k];
      effect.data<float>()[row] = std::isfinite(sum) ? sum : 0;
    }
    return effect;
  }

  const PruneSubject& subject_;
  std::span<const PrunableLayer> layers_;
  std::vector<Change> changes_;
  Objective objective_;
  Variables variables_;  // They share their values with the subject's.
  std::unique_ptr<StepProgram> program_;
};

Change ChangeOf(const PrunableLayer& layer, const Tensor& trial, std::span<const float> means,
                const Variables& variables) {
  Change change{Clone(trial)};
  const Tensor before = layer.ToRows(layer.weight->value);
  for (int64_t i = 0; i < trial.size(); ++i)
    change.weights.data<float>()[i] -= before.data<float>()[i];
  change.bias = layer.MeanResponse(change.weights, means);
  const std::vector<float> gains = layer.norm
                                       ? FoldingGains(*layer.norm, variables, Snapshot::kLatest)
                                       : std::vector<float>(layer.rows, 1);
  for (int64_t row = 0; row < layer.rows; ++row) change.bias[row] *= -gains[row];
  return change;
}

absl::StatusOr<Objective> MatchingOutputs(const PruneSubject& subject, const Samples& samples) {
  absl::StatusOr<Objective> objective;
  OCTET_RETURN_IF_ERROR(
      samples.Subset(0, 1).ForEachInFileOrder([&](const Batch& call, const Sample&) {
        objective =
            Objective::Create(WithVariables(subject.graph, subject.variables, Snapshot::kLatest),
                              call, {.loss = Loss::kDistill, .threads = subject.workspace.threads});
        return objective.status();
      }));
  if (objective->scored().size() > 1) OCTET_RETURN_IF_ERROR(objective->Balance(samples));
  return objective;
}

// Sums of squares over the probes.
struct LayerHarm {
  std::vector<double> rows;
  double together = 0;

  // A row that seldom fires may have been missed, so each bears a part of the layer's harm.
  std::vector<float> Over(std::span<const double> costs) const {
    constexpr double kEvenShare = 0.25;
    const double apart = std::reduce(rows.begin(), rows.end());
    const double even = apart / static_cast<double>(rows.size());
    const double gain = apart > 0 ? (apart + together) / 2 / apart : 1;
    // A row that the trial left as it was gets the layer's rate.
    const double total_cost = std::reduce(costs.begin(), costs.end());
    std::vector<float> rates;
    for (size_t row = 0; row < rows.size(); ++row) {
      const double rate = costs[row] > 0   ? std::lerp(rows[row], even, kEvenShare) / costs[row]
                          : total_cost > 0 ? apart / total_cost
                                           : 1;
      rates.push_back(static_cast<float>(std::clamp(gain * rate, 1e-30, 1e30)));
    }
    return rates;
  }
};

}  // namespace

Samples SamplesToFit(const Samples& all) { return all.Subset(HeldOutOf(all), all.size()); }

absl::StatusOr<std::vector<std::vector<float>>> MeasureHarm(const PruneSubject& subject,
                                                            std::span<const PrunableLayer> layers,
                                                            std::span<const InputMoments> moments,
                                                            std::span<const TrialChange> trials) {
  std::vector<Change> changes;
  std::vector<LayerHarm> harms;
  for (size_t i = 0; i < layers.size(); ++i) {
    changes.push_back(ChangeOf(layers[i], trials[i].weights, moments[i].means, subject.variables));
    harms.push_back({std::vector<double>(layers[i].rows)});
  }
  const Samples samples = subject.samples.Subset(
      0, HeldOutOf(subject.samples) > 0 ? HeldOutOf(subject.samples) : kProbes);
  OCTET_ASSIGN_OR_RETURN(Objective objective, MatchingOutputs(subject, samples));
  Prober prober(subject, layers, std::move(changes), std::move(objective));
  int64_t done = 0;
  const auto probe = [&](const Batch& call, const Sample& sample) -> absl::StatusOr<Parcel> {
    OCTET_RETURN_IF_ERROR(subject.workspace.Report("Weighing layers", done, samples.size()));
    Parcel effects;
    for (int64_t turn = 0; turn < kProbes / samples.size(); ++turn)
      OCTET_RETURN_IF_ERROR(
          WithContext(prober.Probe(call, sample.hash + turn, effects), Describe(call)));
    return effects;
  };
  OCTET_RETURN_IF_ERROR(
      samples.Share(probe, [&](const Batch&, const Sample&, const Parcel& effects) {
        ++done;
        for (size_t i = 0; i < effects.size(); ++i) {
          LayerHarm& harm = harms[i % harms.size()];
          double sum = 0;
          for (size_t row = 0; row < harm.rows.size(); ++row) {
            const double effect = effects[i].data<float>()[row];
            harm.rows[row] += effect * effect;
            sum += effect;
          }
          harm.together += sum * sum;
        }
      }));
  std::vector<std::vector<float>> rates(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) rates[i] = harms[i].Over(trials[i].costs);
  return rates;
}

}  // namespace octet::internal
