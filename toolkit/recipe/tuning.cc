// The section `tuning`.
#include <filesystem>
#include <limits>

#include "toolkit/data/metrics/metric.h"
#include "toolkit/recipe/sections.h"

namespace octet::internal {
namespace {

// Neural Compressor's other searches are all served by Octet's own.
constexpr Named<Strategy> kStrategies[] = {
    {"basic", Strategy::kBasic},   {"mse", Strategy::kMse},
    {"random", Strategy::kRandom}, {"exhaustive", Strategy::kExhaustive},
    {"ranked", Strategy::kRanked}, {"bayesian", Strategy::kRanked},
    {"tpe", Strategy::kRanked},    {"sigopt", Strategy::kRanked}};
constexpr Named<Objective> kObjectives[] = {
    {"performance", Objective::kSpeed}, {"modelsize", Objective::kSize},
    {"footprint", Objective::kSize},    {"accuracy", Objective::kAccuracy},
    {"speed", Objective::kSpeed},       {"size", Objective::kSize}};

Key StrategyKey() {
  std::vector<Key> keys = {ChoiceKey("name", kStrategies).Default("basic")};
  for (const char* name : {"accuracy_weight", "latency_weight", "sigopt_api_token",
                           "sigopt_project_id", "sigopt_experiment_name"})
    keys.push_back(AnyKey(name).Ignored("it is for a strategy that Octet lacks"));
  return Section("strategy", std::move(keys)).Default();
}

absl::Status ReadGoal(Tree& criterion, TuneOptions& options, Notes& notes) {
  if (criterion["relative"] && criterion["absolute"])
    return InvalidAt(criterion["absolute"],
                     "accuracy_criterion takes either relative or absolute; keep one");
  options.absolute = static_cast<bool>(criterion["absolute"]);
  if (!options.absolute && !criterion["relative"])
    criterion.Set("relative", Tree::Number(options.max_drop));
  criterion[options.absolute ? "absolute" : "relative"].CopyTo(options.max_drop);
  const Tree& direction = criterion["higher_is_better"];
  direction.CopyTo(options.higher_is_better);
  if (!direction || options.evaluation.metrics.empty()) return absl::OkStatus();
  if (const auto kind = FindMetric(options.evaluation.metrics[0]);
      kind.ok() && (*kind)->higher_is_better != options.higher_is_better) {
    notes.push_back(absl::StrCat(Where(direction), "higher_is_better has no effect: a ",
                                 options.higher_is_better ? "lower " : "higher ", (*kind)->name,
                                 " is better"));
  }
  return absl::OkStatus();
}

}  // namespace

Key TuningKey() {
  return Section("tuning",
                 {StrategyKey(),
                  Section("accuracy_criterion", {NumberKey("relative"), NumberKey("absolute"),
                                                 BoolKey("higher_is_better")})
                      .Default(),
                  ChoiceKey("objective", kObjectives).Default("performance"),
                  Section("exit_policy", {NumberKey("timeout", 0).Default("0"),
                                          IntegerKey("max_trials", 1).Default("100"),
                                          BoolKey("performance_only").Default("false")})
                      .Default(),
                  IntegerKey("random_seed", 0, UINT32_MAX).Default("1978"),
                  Section("workspace", {TextKey("path"), PathKey("resume")}),
                  BoolKey("tensorboard").Ignored("--report writes a page"),
                  AnyKey("diagnosis").Ignored("--report writes a page"),
                  AnyKey("multi_objectives").Ignored("Octet tunes for one `objective`")})
      .Default();
}

absl::Status ReadTuning(Tree& section, TuneOptions& options, Notes& notes) {
  OCTET_RETURN_IF_ERROR(ReadGoal(section.At("accuracy_criterion"), options, notes));
  const Tree& strategy = section["strategy"]["name"];
  CopyChoice(strategy, kStrategies, options.strategy);
  if (strategy.text != NameIn(kStrategies, options.strategy))
    notes.push_back(absl::StrCat(Where(strategy), "Octet lacks the strategy ", strategy.text,
                                 ", and searches with `ranked`"));
  CopyChoice(section["objective"], kObjectives, options.objective);
  section["random_seed"].CopyTo(options.seed);
  const Tree& policy = section["exit_policy"];
  policy["timeout"].CopyTo(options.budget_seconds);
  policy["max_trials"].CopyTo(options.max_trials);
  if (policy["performance_only"].is_true()) {
    options.absolute = true;
    options.max_drop = std::numeric_limits<float>::max();
  }
  if (const Tree& folder = section["workspace"]["path"])
    options.state_path = std::filesystem::path(folder.text) / "octet.tuning";
  section["workspace"]["resume"].CopyTo(options.state_path);
  return absl::OkStatus();
}

}  // namespace octet::internal
