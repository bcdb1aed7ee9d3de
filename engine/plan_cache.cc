#include "engine/plan_cache.h"

#include <algorithm>

#include "engine/lowering/lower.h"
#include "kernels/threads/fork_guard.h"

namespace octet::internal {
namespace {

void LogPlan(const Plan& plan, Inputs inputs, const SessionOptions& options) {
  std::string shapes;
  for (const Tensor& input : inputs) shapes += " " + Describe(input);
  options.log(false, absl::StrCat("planned ", plan.steps.size(), " steps in ",
                                  plan.arena_bytes >> 10, " KiB for inputs", shapes));
  for (const Plan::Step& step : plan.steps) {
    if (step.profile.kernel.starts_with("onednn") &&
        step.profile.kernel.find("ref") != std::string::npos) {
      options.log(true, absl::StrCat("node '", step.profile.node, "' runs on the slow kernel ",
                                     step.profile.kernel));
    }
  }
}

}  // namespace

std::shared_ptr<const Plan> PlanCache::Find(std::span<const Tensor> inputs) {
  const auto fits = [](const Tensor& key, const Tensor& input) {
    return HasData(key) ? Identical(key, input)
                        : key.dtype() == input.dtype() && key.shape() == input.shape();
  };
  const std::lock_guard lock(entries_mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (!std::ranges::equal(entry->inputs, inputs, fits)) continue;
    entries_.splice(entries_.begin(), entries_, entry);
    return entry->plan;
  }
  return nullptr;
}

absl::StatusOr<std::shared_ptr<const Plan>> PlanCache::Get(std::span<const Tensor> inputs) {
  std::optional<ForkGuard> guard(std::in_place);
  if (auto plan = Find(inputs)) return plan;
  std::unique_lock planning(planning_mutex_);
  if (auto plan = Find(inputs)) return plan;

  std::vector<Tensor> key;
  key.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    key.push_back(part_.is_static[i] ? Clone(inputs[i])
                                     : Placeholder(inputs[i].dtype(), inputs[i].shape()));
  OCTET_ASSIGN_OR_RETURN(Plan made,
                         Lower(part_.stage, key, part_.taps, environment_.kernel_context()));
  auto plan = std::make_shared<const Plan>(std::move(made));

  // The oldest plan goes only now, so that the packed weights that it shares stay.
  {
    const std::lock_guard lock(entries_mutex_);
    entries_.push_front({std::move(key), plan});
    if (std::ssize(entries_) > std::max(environment_.options.max_cached_plans, 1))
      entries_.pop_back();
  }
  planning.unlock();
  guard.reset();
  if (environment_.options.log) LogPlan(*plan, inputs, environment_.options);
  return plan;
}

}  // namespace octet::internal
