#include "toolkit/train/pruning.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/numbers.h"

namespace octet::internal {
namespace {

constexpr int64_t kMaxPatternExtent = 1024;
// The first and the last layer stay dense if they have less than this share of what is to remain.
constexpr double kSparedShare = 0.1;

// A weight as [outputs, inputs, taps], however it is stored.
struct WeightAxes {
  WeightAxes(const Shape& shape, int output_axis)
      : outputs(shape[output_axis]),
        inputs(shape[1 - output_axis]),
        taps(Product(shape, 2)),
        output_stride(output_axis == 0 ? inputs * taps : taps),
        input_stride(output_axis == 0 ? taps : outputs * taps) {}

  // Calls `visit` with the indices of each block of the given extents; those at an edge are short.
  void ForEachBlock(int64_t height, int64_t width,
                    const std::function<void(std::vector<int64_t>&)>& visit) const {
    std::vector<int64_t> block;
    for (int64_t top = 0; top < outputs; top += height) {
      for (int64_t column = 0; column < CeilDiv(inputs, width) * taps; ++column) {
        const int64_t left = column / taps * width;
        block.clear();
        for (int64_t o = top; o < std::min(outputs, top + height); ++o) {
          for (int64_t i = left; i < std::min(inputs, left + width); ++i)
            block.push_back(o * output_stride + i * input_stride + column % taps);
        }
        visit(block);
      }
    }
  }

  int64_t outputs, inputs, taps, output_stride, input_stride;
};

// For each element, the mean magnitude of its block, and the block's number to break ties.
// Infinity marks those that the pattern keeps.
std::vector<std::pair<float, int64_t>> Ranks(const Tensor& weight, const WeightAxes& axes,
                                             const PrunePattern& pattern) {
  const auto magnitude = [values = weight.data<float>()](int64_t i) { return std::abs(values[i]); };
  std::vector<std::pair<float, int64_t>> ranks(weight.size());
  axes.ForEachBlock(pattern.outputs, pattern.inputs, [&](std::vector<int64_t>& block) {
    if (pattern.keep > 0) {
      std::ranges::stable_sort(block, std::greater(), magnitude);
      for (int64_t i = 0; i < std::ssize(block); ++i)
        ranks[block[i]] = {i < pattern.keep ? INFINITY : magnitude(block[i]), block[i]};
      return;
    }
    float sum = 0;
    for (int64_t i : block) sum += magnitude(i);
    for (int64_t i : block) ranks[i] = {sum / static_cast<float>(block.size()), block[0]};
  });
  return ranks;
}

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
  const int64_t last =
      rule.in_steps ? clock.total_steps - 1 : (clock.total_steps - 1) / clock.steps_per_epoch;
  const std::string_view unit = rule.in_steps ? "step" : "epoch";
  const int64_t end = rule.end.value_or(rule.start);
  OCTET_REQUIRE(rule.start >= 0 && rule.start <= end && rule.frequency > 0,
                "pruning needs 0 <= start <= end, and a positive frequency");
  OCTET_REQUIRE(end <= last, "pruning reaches its target at ", unit, " ", end, ", but the last ",
                unit, " is ", last, " (counted from 0); train for longer or end it sooner");
  if (rule.end) return rule;
  if (!rule.in_steps) rule.start *= clock.steps_per_epoch;
  rule.end = rule.start + (clock.total_steps - rule.start) * 3 / 5;
  rule.frequency = std::max<int64_t>((*rule.end - rule.start) / 32, 1);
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

absl::StatusOr<PrunePattern> ParsePrunePattern(std::string_view text) {
  const size_t cut = text.find_first_of("x:");
  int64_t first = 0;
  int64_t second = 0;
  const bool parsed = cut != std::string_view::npos &&
                      absl::SimpleAtoi(text.substr(0, cut), &first) &&
                      absl::SimpleAtoi(text.substr(cut + 1), &second);
  OCTET_REQUIRE(
      parsed && std::min(first, second) > 0 && std::max(first, second) <= kMaxPatternExtent &&
          (text[cut] == 'x' || first < second),
      "unknown pruning pattern '", text,
      "'; give a block such as 1x1 or 4x1, or N:M with N below M, up to ", kMaxPatternExtent);
  return text[cut] == 'x' ? PrunePattern{first, second} : PrunePattern{1, second, first};
}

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

Tensor MagnitudeMask(const Tensor& weight, int output_axis, const PrunePattern& pattern,
                     double sparsity) {
  const auto ranks = Ranks(weight, {weight.shape(), output_axis}, pattern);
  const auto count =
      static_cast<int64_t>(std::ceil(sparsity * static_cast<double>(weight.size()) - 1e-6));
  std::pair<float, int64_t> last_dropped = {-1, 0};
  if (count > 0) {
    auto sorted = ranks;
    std::ranges::nth_element(sorted, sorted.begin() + count - 1);
    last_dropped = sorted[count - 1];
  }
  Tensor mask = Tensor::Uninitialized(DType::kBool, weight.shape());
  for (int64_t i = 0; i < mask.size(); ++i)
    mask.data<bool>()[i] = ranks[i] > last_dropped || std::isinf(ranks[i].first);
  return mask;
}

absl::StatusOr<Pruner> Pruner::Create(std::span<const PruneRule> rules, const Clock& clock,
                                      Variables& variables) {
  Pruner pruner;
  for (const PruneRule& given : rules) {
    OCTET_ASSIGN_OR_RETURN(const PrunePattern pattern, ParsePrunePattern(given.pattern));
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
    if (rule.names.empty() && pattern.keep == 0) SpareEnds(weights, rule);
    for (Variable* weight : weights) {
      std::erase_if(pruner.tasks_, [&](const Task& task) { return task.variable == weight; });
      pruner.tasks_.push_back({weight, rule, pattern});
    }
  }
  pruner.reached_ = Tensor(DType::kFloat64, {std::ssize(pruner.tasks_)});
  return pruner;
}

void Pruner::Update(const Clock& clock) {
  double* reached = reached_.data<double>();
  for (const auto& [variable, rule, pattern] : tasks_) {
    const double due = SparsityAt(rule, rule.in_steps ? clock.step : clock.epoch());
    if (std::exchange(*reached++, due) == due) continue;
    variable->mask = MagnitudeMask(variable->value, variable->output_axis, pattern, due);
    variable->ApplyMask();
  }
}

}  // namespace octet::internal
