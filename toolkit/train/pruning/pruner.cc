#include "toolkit/train/pruning/pruner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "toolkit/train/pruning/compensated.h"

namespace octet::internal {
namespace {

// The first and the last layer stay dense if they have less than this share of what is to remain.
constexpr double kSparedShare = 0.1;

// Checks the rule, and gives it an end if it has none.
absl::StatusOr<PruneRule> Scheduled(PruneRule rule, const PrunePattern& pattern,
                                    const Clock& clock) {
  const double most = 1 - static_cast<double>(pattern.keep) / static_cast<double>(pattern.inputs);
  if (pattern.keep > 0 && rule.target_sparsity == 0) rule.target_sparsity = most;
  OCTET_REQUIRE(rule.initial_sparsity >= 0 && rule.initial_sparsity <= rule.target_sparsity &&
                    rule.target_sparsity < 1,
                "sparsity must rise from at least 0 to less than 1, not from ",
                rule.initial_sparsity, " to ", rule.target_sparsity);
  OCTET_REQUIRE(rule.target_sparsity <= most + 1e-6, "the pattern ", rule.pattern,
                " allows a sparsity of at most ", most, ", not ", rule.target_sparsity);
  if (clock.total_steps == 0) {
    rule.end = 0;
    return rule;
  }
  const int64_t last =
      rule.in_steps ? clock.total_steps - 1 : (clock.total_steps - 1) / clock.steps_per_epoch;
  const std::string_view unit = rule.in_steps ? "step" : "epoch";
  const int64_t end = rule.end.value_or(rule.start);
  OCTET_REQUIRE(rule.start >= 0 && rule.start <= end && rule.frequency > 0,
                "pruning needs 0 <= start <= end, and a positive frequency");
  OCTET_REQUIRE(end <= last, "pruning reaches its target at ", unit, " ", end, ", but the last ",
                unit, " is ", last, " (counted from 0); train for longer or end it sooner");
  if (rule.end) return rule;
  const bool compensates = rule.method == PruneMethod::kCompensated;
  if (compensates && rule.initial_sparsity == 0 && !rule.cubic) {
    rule.end = rule.start;
    return rule;
  }
  // Each rise with compensation takes as long as many steps.
  const int64_t rises = compensates ? 4 : 32;
  if (!rule.in_steps) rule.start *= clock.steps_per_epoch;
  rule.end = rule.start + (clock.total_steps - rule.start) * 3 / 5;
  rule.frequency = std::max<int64_t>((*rule.end - rule.start) / rises, 1);
  rule.in_steps = rule.cubic = true;
  return rule;
}

int64_t TotalSize(std::span<Variable* const> weights) {
  return std::accumulate(
      weights.begin(), weights.end(), int64_t{0},
      [](int64_t sum, const Variable* weight) { return sum + weight->value.size(); });
}

// The first and the last layer are small and sensitive as a rule, so the others make up for them.
void SpareEnds(std::vector<Variable*>& weights, PruneRule& rule) {
  if (weights.size() < 3) return;
  const auto total = static_cast<double>(TotalSize(weights));
  const auto ends =
      static_cast<double>(weights.front()->value.size() + weights.back()->value.size());
  if (ends > kSparedShare * (1 - rule.target_sparsity) * total) return;
  weights = {weights.begin() + 1, weights.end() - 1};
  rule.initial_sparsity *= total / (total - ends);
  rule.target_sparsity *= total / (total - ends);
}

}  // namespace

double SparsityAt(const PruneRule& rule, int64_t time) {
  const int64_t end = rule.end.value_or(rule.start);
  if (time < rule.start) return 0;
  if (time >= end) return rule.target_sparsity;
  const int64_t rises = (time - rule.start) / rule.frequency;
  const int64_t all_rises = (end - rule.start - 1) / rule.frequency + 1;
  const double share = static_cast<double>(rises) / static_cast<double>(all_rises);
  return std::lerp(rule.initial_sparsity, rule.target_sparsity,
                   rule.cubic ? 1 - std::pow(1 - share, 3) : share);
}

const PruneRule* FindChannelRule(std::span<const PruneRule> rules) {
  const auto found = std::ranges::find_if(
      rules, [](const PruneRule& rule) { return ParsePrunePattern(rule.pattern)->channels; });
  return found == rules.end() ? nullptr : &*found;
}

absl::StatusOr<Pruner> Pruner::Create(std::span<const PruneRule> rules, const Clock& clock,
                                      Graph& graph, Variables& variables) {
  Pruner pruner;
  pruner.graph_ = &graph;
  pruner.variables_ = &variables;
  size_t goal = 0;
  for (const PruneRule& given : rules) {
    OCTET_ASSIGN_OR_RETURN(const PrunePattern pattern, ParsePrunePattern(given.pattern));
    if (pattern.channels) continue;
    OCTET_ASSIGN_OR_RETURN(PruneRule rule, Scheduled(given, pattern, clock));
    OCTET_ASSIGN_OR_RETURN(std::vector<Variable*> weights, variables.Match(rule.names));
    for (Variable& variable : variables) {
      if (rule.names.empty() && variable.learned) weights.push_back(&variable);
    }
    std::erase_if(weights,
                  [](const Variable* variable) { return variable->role != Variable::kWeight; });
    OCTET_REQUIRE(
        !weights.empty(),
        "there is nothing to prune: only the weights of convolutions and linear layers can be");

    const bool compensates = rule.method == PruneMethod::kCompensated;
    if (rule.names.empty() && pattern.keep == 0 && !compensates) SpareEnds(weights, rule);
    ++goal;
    for (PrunableLayer& layer : FindPrunableLayers(weights, compensates, graph, variables)) {
      std::erase_if(pruner.tasks_,
                    [&](const Task& task) { return task.layer.weight == layer.weight; });
      pruner.tasks_.push_back(
          {std::move(layer), rule, pattern, rule.names.empty() ? goal : ++goal});
    }
  }
  pruner.reached_ = Tensor(DType::kFloat64, {std::ssize(pruner.tasks_)});
  return pruner;
}

bool Pruner::prunes_at_once() const {
  return std::ranges::all_of(tasks_, [](const Task& task) {
    return task.rule.end == 0 && task.rule.method == PruneMethod::kCompensated;
  });
}

absl::Status Pruner::Update(const Clock& clock, const Dataset& data, const Workspace& workspace) {
  std::map<size_t, SparsityGoal> goals;
  Tensor reached = Clone(reached_);
  for (double* next = reached.data<double>(); const auto& [layer, rule, pattern, goal] : tasks_) {
    const double due = SparsityAt(rule, rule.in_steps ? clock.step : clock.epoch());
    if (std::exchange(*next++, due) == due) continue;
    if (rule.method == PruneMethod::kCompensated) {
      goals.try_emplace(goal, SparsityGoal{{}, pattern, due}).first->second.layers.push_back(layer);
    } else {
      layer.weight->mask =
          MagnitudeMask(layer.weight->value, layer.weight->output_axis, pattern, due);
      layer.weight->ApplyMask();
    }
  }
  if (!goals.empty()) {
    std::vector<SparsityGoal> all;
    all.reserve(goals.size());
    for (auto& [number, goal] : goals) all.push_back(std::move(goal));
    OCTET_ASSIGN_OR_RETURN(const Samples samples, Samples::List(data, graph_->inputs, workspace));
    OCTET_RETURN_IF_ERROR(PruneWithCompensation({*graph_, *variables_, samples, workspace}, all));
  }
  reached_ = reached;
  return absl::OkStatus();
}

}  // namespace octet::internal
