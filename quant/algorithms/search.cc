#include "quant/algorithms/search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "quant/algorithms/rescue.h"
#include "quant/qdq/cost_model.h"

namespace octet::internal {
namespace {

struct Policy {
  double good_enough_db;    // From this output SQNR on, nothing is tried.
  double dynamic_below_db;  // Below this one, linear layers may get ranges at run time.
  double least_gain_db;     // Less than this may be chance, on so few samples.
  double most_slowdown;     // From all fallbacks together, as a share of the int8 time.
  double db_per_slowdown;   // What a fallback must gain, in proportion to its slowdown.
  int64_t sensitivity_samples;
};

constexpr Policy kDefaultPolicy{30, 24, 1, 0.06, 40, 4};
constexpr Policy kBestPolicy{45, 30, 0.5, 0.10, 15, 16};

class Search {
 public:
  Search(const QuantSettings& settings, Trials& trials, QuantPlan& plan)
      : settings_(settings),
        policy_(settings.effort == Effort::kBest ? kBestPolicy : kDefaultPolicy),
        trials_(trials),
        model_(trials.model()),
        plan_(plan),
        budget_(trials.nanoseconds_left()) {
    // Layers that cannot be int8 must not use up the allowance of those that should not be.
    if (const double share = Int8Share(model_, plan); share < kLeastInt8Share)
      least_int8_share_ *= share;
    for (const Layer* layer : model_.layers())
      nanoseconds_ += FloatNanoseconds(*layer) -
                      (plan.Of(*layer).is_int8() ? std::max(SavedNanoseconds(*layer), 0.0) : 0);
  }

  absl::StatusOr<SearchResult> Run(bool rescue) {
    OCTET_ASSIGN_OR_RETURN(noise_, trials_.Measure(plan_, trials_.sample_count()));
    OCTET_RETURN_IF_ERROR(KeepLengths());
    if (!rescue) {
      OCTET_RETURN_IF_ERROR(TryDynamicRanges());
      OCTET_RETURN_IF_ERROR(TryModelWideVariants());
      OCTET_RETURN_IF_ERROR(MendHarmfulLayers());
    } else if (ToDecibels(noise_) < kLeastGoodSqnr) {
      OCTET_RETURN_IF_ERROR(RescueModel());
    }
    return SearchResult{noise_, std::move(sensitivities_)};
  }

 private:
  static constexpr double kLeastShare = 0.08;
  static constexpr int kRemedyTrials = 3;
  static constexpr double kWantedDb = 23;  // Of a rescued model.

  absl::StatusOr<std::vector<Sensitivity>> MeasureLayers(int64_t samples, double nanoseconds) {
    OCTET_ASSIGN_OR_RETURN(std::vector<Sensitivity> layers,
                           MeasureSensitivity(plan_, {samples, nanoseconds, kLeastShare}, trials_));
    sensitivities_.insert(sensitivities_.end(), layers.begin(), layers.end());
    return layers;
  }

  absl::Status MendHarmfulLayers() {
    if (IsGoodEnough() || trials_.nanoseconds_left() < LeastCostOfMending())
      return absl::OkStatus();
    const double allowance = trials_.nanoseconds_left() - kRemedyTrials * FullTrialCost();
    OCTET_ASSIGN_OR_RETURN(const std::vector<Sensitivity> layers,
                           MeasureLayers(policy_.sensitivity_samples, allowance));
    double total = 0;
    for (const Sensitivity& entry : layers) total += entry.noise_ratio;
    for (const Sensitivity& entry : layers) {
      if (!entry.is_measured || entry.noise_ratio <= kLeastShare * total || IsGoodEnough())
        continue;
      OCTET_ASSIGN_OR_RETURN(const bool mended, Mend(*entry.layer, entry.noise_ratio / total));
      if (mended) total -= entry.noise_ratio;
    }
    return absl::OkStatus();
  }

  // A duration that rounds the other way shifts all that follows it, so no error in it is small.
  absl::Status KeepLengths() {
    constexpr double kLeastGainDb = 3;
    if (IsGoodEnough()) return absl::OkStatus();
    QuantPlan variant = plan_;
    for (const std::string& name : LayersThatDecideLengths(model_.graph())) {
      LayerPlan& entry = variant.layers.at(name);
      if (entry.is_int8() && !entry.pinned) entry.KeepFloat("it decides the length of an output");
    }
    const double share = Int8Share(model_, plan_);
    const double kept = Int8Share(model_, variant);
    if (variant.layers == plan_.layers || kept < share / 2) return absl::OkStatus();
    const bool differed = trials_.lengths_differed();
    OCTET_ASSIGN_OR_RETURN(const double noise, trials_.Measure(variant, trials_.sample_count()));
    if ((!differed || trials_.lengths_differed()) &&
        ToDecibels(noise) - ToDecibels(noise_) < kLeastGainDb)
      return absl::OkStatus();
    plan_ = std::move(variant);
    noise_ = noise;
    least_int8_share_ *= kept / share;
    return absl::OkStatus();
  }

  // Finds by halving how many of `layers`, the least harmful first, can be as in `before` again.
  absl::Status TakeBack(std::span<const Layer* const> layers, const QuantPlan& before) {
    constexpr int kTrials = 3;
    constexpr double kLeastSpareDb = 3;
    for (int trial = 0;
         trial < kTrials && layers.size() > 1 && ToDecibels(noise_) > kWantedDb + kLeastSpareDb;
         ++trial) {
      const auto half = layers.first(layers.size() / 2);
      const auto edit = [&](QuantPlan& plan) {
        for (const Layer* layer : half) plan.layers[layer->name()] = before.Of(*layer);
      };
      trials_.Grant(2 * FullTrialCost());
      OCTET_ASSIGN_OR_RETURN(const bool kept, Try(edit, kWantedDb - ToDecibels(noise_)));
      layers = kept ? layers.subspan(half.size()) : half;
    }
    return absl::OkStatus();
  }

  // A ruined model is worth more trials than the budget has, and any share of its speed.
  absl::Status RescueModel() {
    constexpr double kCloseEnoughDb = 21;
    constexpr double kMarginDb = 4;
    constexpr int kRounds = 4;
    constexpr int64_t kSamples = 2;
    trials_.Grant(2 * FullTrialCost());
    OCTET_RETURN_IF_ERROR(TryDynamicRanges());
    if (ToDecibels(noise_) >= kLeastGoodSqnr + kMarginDb) return absl::OkStatus();
    const QuantPlan ruined = plan_;
    const double ruined_noise = noise_;
    for (int round = 0; round < kRounds && ToDecibels(noise_) < kCloseEnoughDb; ++round) {
      const double allowance = std::max(budget_, 2 * LeastCostOfMending());
      trials_.Grant(allowance + FullTrialCost());
      OCTET_ASSIGN_OR_RETURN(std::vector<Sensitivity> layers, MeasureLayers(kSamples, allowance));
      const std::vector<const Layer*> at_fault =
          LayersToRescue(plan_, std::move(layers), noise_, std::pow(10, -kWantedDb / 10));
      if (at_fault.empty()) break;
      // Nothing need be gained yet: each of several layers may ruin the model by itself.
      for (const Layer* layer : at_fault)
        plan_.layers[layer->name()].KeepFloat("in int8 it ruins the outputs");
      OCTET_ASSIGN_OR_RETURN(noise_, trials_.Measure(plan_, trials_.sample_count()));
      OCTET_RETURN_IF_ERROR(TakeBack(at_fault, ruined));
    }
    // If all layers are equally at fault, half the work in float gains only 3 dB.
    constexpr double kLeastConcentration = 2;
    if (ToDecibels(noise_) < kLeastGoodSqnr ||
        kLeastConcentration * noise_ * Int8Share(model_, ruined) >
            ruined_noise * std::max(Int8Share(model_, plan_), kLeastShare)) {
      plan_ = ruined;
      noise_ = ruined_noise;
      return absl::OkStatus();
    }
    least_int8_share_ = kLeastInt8Share * Int8Share(model_, plan_);
    trials_.Grant(budget_);
    return MendHarmfulLayers();
  }

  bool IsGoodEnough() const { return ToDecibels(noise_) >= policy_.good_enough_db; }
  double FullTrialCost() const { return trials_.CostOf(plan_, trials_.sample_count()); }

  // Of halving the layers down to one, and trying remedies for it.
  double LeastCostOfMending() const {
    unsigned int8_layers = 0;
    for (const auto& [name, entry] : plan_.layers) int8_layers += entry.is_int8() ? 1 : 0;
    const auto halvings = std::bit_width(int8_layers / 2);
    return 2 * halvings * trials_.CostOf(WithOnly(plan_, {}), policy_.sensitivity_samples) +
           kRemedyTrials * FullTrialCost();
  }

  // Keeps the edit if it gains that much.
  absl::StatusOr<bool> Try(const std::function<void(QuantPlan&)>& edit, double least_gain_db) {
    if (FullTrialCost() > trials_.nanoseconds_left()) return false;
    QuantPlan variant = plan_;
    edit(variant);
    OCTET_ASSIGN_OR_RETURN(const double noise, trials_.Measure(variant, trials_.sample_count()));
    if (ToDecibels(noise) - ToDecibels(noise_) < least_gain_db) return false;
    plan_ = std::move(variant);
    noise_ = noise;
    return true;
  }

  bool CanBecomeDynamic(const Layer& layer) const {
    const LayerPlan& entry = plan_.Of(layer);
    return entry.is_static() && !entry.pinned && layer.can_be_dynamic() &&
           entry.activation.bits == 8 && plan_.target != Target::kTensorRt &&
           plan_.format == ModelFormat::kQdq;
  }

  // In a transformer a few tokens are far larger than the rest, which no range for each channel
  // mends. That is worst after the activations, so the layers there go first.
  absl::Status TryDynamicRanges() {
    constexpr double kLeastGainDb = 3;
    std::set<std::string> activated;
    for (const Layer* layer : model_.layers()) {
      if (layer->group.activation.kind != Activation::kNone)
        activated.insert(layer->group.output());
    }
    for (const bool everywhere : {false, true}) {
      if (ToDecibels(noise_) >= policy_.dynamic_below_db - (everywhere ? kLeastGainDb : 0)) break;
      std::vector<const Layer*> layers = model_.layers();
      std::erase_if(layers, [&](const Layer* layer) {
        return !CanBecomeDynamic(*layer) || !(everywhere || activated.contains(layer->input()));
      });
      if (layers.empty()) continue;
      const auto edit = [&](QuantPlan& plan) {
        for (const Layer* layer : layers) {
          plan.layers[layer->name()].precision = Precision::kInt8Dynamic;
          plan.layers[layer->name()].reason = "a range for each row is much more accurate here";
        }
      };
      OCTET_RETURN_IF_ERROR(Try(edit, kLeastGainDb).status());
    }
    return absl::OkStatus();
  }

  absl::Status TryModelWideVariants() {
    std::vector<std::function<void(QuantPlan&)>> edits;
    if (settings_.method == RangeMethod::kAuto && settings_.approach != Approach::kDynamic) {
      edits.emplace_back([](QuantPlan& plan) { plan.clipping_weight *= 32; });
      edits.emplace_back([](QuantPlan& plan) { plan.clipping_weight /= 8; });
    }
    edits.emplace_back([](QuantPlan& plan) { plan.algorithms.balance_channels = false; });
    edits.emplace_back([](QuantPlan& plan) {
      plan.algorithms.error_feedback = plan.algorithms.correct_bias = false;
    });
    // Half of the budget is left for harmful layers, if there is enough to find one.
    const double left = trials_.nanoseconds_left();
    const double mending = LeastCostOfMending();
    const double reserve = mending <= left ? std::max(left / 2, mending) : 0;
    for (const auto& edit : edits) {
      if (IsGoodEnough() || trials_.nanoseconds_left() - FullTrialCost() < reserve) break;
      OCTET_RETURN_IF_ERROR(Try(edit, policy_.least_gain_db).status());
    }
    return absl::OkStatus();
  }

  // Tries a change to one layer that loses `lost_share` of what int8 saves it.
  absl::StatusOr<bool> TryRemedy(const Layer& layer, const LayerPlan& remedy, double lost_share,
                                 double noise_share) {
    const double slowdown = lost_share * std::max(SavedNanoseconds(layer), 0.0) / nanoseconds_;
    // A layer that ruins the outputs is worth any time that the share in int8 allows.
    constexpr double kRuinousShare = 0.8;
    const bool ruinous = noise_share > kRuinousShare && !remedy.is_int8();
    const double needed_db =
        ruinous ? 3 : std::max(policy_.least_gain_db / 2, policy_.db_per_slowdown * slowdown);
    if (!ruinous &&
        (slowdown_ + slowdown > policy_.most_slowdown || ToDecibels(1 - noise_share) < needed_db))
      return false;
    OCTET_ASSIGN_OR_RETURN(
        const bool kept,
        Try([&](QuantPlan& plan) { plan.layers[layer.name()] = remedy; }, needed_db));
    if (kept) slowdown_ += slowdown;
    return kept;
  }

  // The most precision first, since the lesser remedies remove only a part of the noise.
  absl::StatusOr<bool> Mend(const Layer& layer, double noise_share) {
    const LayerPlan current = plan_.Of(layer);
    if (current.pinned) return false;
    const std::string harm =
        absl::StrFormat("caused %.0f%% of the output error", 100 * noise_share);
    QuantPlan without = plan_;
    without.layers[layer.name()].KeepFloat("in int8 it " + harm);
    std::vector<std::pair<LayerPlan, double>> remedies;
    constexpr double kRoundingSlack = 1e-9;
    if (Int8Share(model_, without) + kRoundingSlack >= least_int8_share_)
      remedies.emplace_back(without.Of(layer), 1);
    if (CanBecomeDynamic(layer)) {
      remedies.emplace_back(current, 0.1);
      remedies.back().first.precision = Precision::kInt8Dynamic;
      remedies.back().first.reason = "with static ranges it " + harm;
    }
    if (current.safe_group > 2) {
      remedies.emplace_back(current, 0.2);
      remedies.back().first.safe_group = 2;
    }
    for (const auto& [remedy, lost_share] : remedies) {
      OCTET_ASSIGN_OR_RETURN(const bool kept, TryRemedy(layer, remedy, lost_share, noise_share));
      if (kept) return true;
    }
    return false;
  }

  const QuantSettings& settings_;
  const Policy policy_;
  Trials& trials_;
  const FloatModel& model_;
  QuantPlan& plan_;
  const double budget_;
  std::vector<Sensitivity> sensitivities_;
  double nanoseconds_ = 1;  // Of the plan that the search starts from.
  double least_int8_share_ = kLeastInt8Share;
  double noise_ = 0;
  double slowdown_ = 0;
};

}  // namespace

absl::StatusOr<SearchResult> ImprovePlan(const QuantSettings& settings, Trials& trials,
                                         QuantPlan& plan) {
  return Search(settings, trials, plan).Run(/*rescue=*/false);
}

absl::StatusOr<SearchResult> RescuePlan(const QuantSettings& settings, Trials& trials,
                                        QuantPlan& plan) {
  return Search(settings, trials, plan).Run(/*rescue=*/true);
}

}  // namespace octet::internal
