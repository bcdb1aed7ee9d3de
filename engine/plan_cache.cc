#include "engine/plan_cache.h"

#include <algorithm>

#include "engine/lowering/lower.h"
#include "kernels/threads/fork_guard.h"

namespace octet::internal {
namespace {

constexpr size_t kMaxOutlines = 8;

void LogPlan(const Plan& plan, Inputs inputs, const SessionOptions& options) {
  std::string shapes;
  for (const Tensor& input : inputs) shapes += " " + Describe(input);
  options.log(false, absl::StrCat("planned ", plan.steps.size(), " steps in ",
                                  plan.arena_bytes >> 10, " KiB for inputs", shapes));
  for (const Plan::Step& step : plan.steps) {
    const std::string kernel = step.kernel != nullptr ? step.kernel->name() : "";
    if (kernel.starts_with("onednn") && kernel.find("ref") != std::string::npos)
      options.log(true, absl::StrCat("node '", step.node, "' runs on the slow kernel ", kernel));
  }
}

bool Fits(const Tensor& key, const Tensor& input) {
  return HasData(key) ? Identical(key, input)
                      : key.dtype() == input.dtype() && key.shape() == input.shape();
}

}  // namespace

PlanCache::PlanCache(const StageSource& source, Environment& environment)
    : source_(source),
      environment_(environment),
      outlines_(kMaxOutlines),
      plans_(std::max(environment.options.max_cached_plans, 1)) {}

PlanCache::~PlanCache() = default;

absl::Status PlanCache::PrepareOnce() {
  const std::lock_guard lock(stage_mutex_);
  if (stage_ != nullptr) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(auto stage, Stage::Prepare(source_));
  for (const Tensor& constant : stage->fixed) {
    if (HasData(constant)) environment_.weights.Pin(constant);
  }
  stage_ = std::move(stage);
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanCache::Make(std::span<const Tensor> key) {
  OCTET_RETURN_IF_ERROR(PrepareOnce());
  OCTET_ASSIGN_OR_RETURN(TypedStage typed, TypedStage::Derive(*stage_, key));
  const std::string signature = SignatureOf(typed);
  const auto fits = [&](const std::string& other) { return other == signature; };
  std::shared_ptr<const Outline> outline = outlines_.Find(fits);
  if (outline == nullptr) {
    outline = std::make_shared<const Outline>(typed);
    outlines_.Add(signature, outline, fits);
  }
  return Lower(std::move(typed), *outline, environment_.kernel_context());
}

absl::StatusOr<std::shared_ptr<const Plan>> PlanCache::Get(std::span<const Tensor> inputs) {
  const auto fits = [&](const std::vector<Tensor>& key) {
    return std::ranges::equal(key, inputs, Fits);
  };
  std::shared_ptr<const Plan> plan;
  {
    const ForkGuard guard;
    if (plan = plans_.Find(fits); plan != nullptr) return plan;
    std::vector<Tensor> key;
    key.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      key.push_back(source_.is_static[i] ? Clone(inputs[i])
                                         : Placeholder(inputs[i].dtype(), inputs[i].shape()));
    OCTET_ASSIGN_OR_RETURN(Plan made, Make(key));
    plan = std::make_shared<const Plan>(std::move(made));
    plans_.Add(std::move(key), plan, fits);
  }
  if (environment_.options.log) LogPlan(*plan, inputs, environment_.options);
  return plan;
}

}  // namespace octet::internal
