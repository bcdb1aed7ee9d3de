// The plans of one stage, by input shapes.
#ifndef OCTET_ENGINE_PLAN_CACHE_H_
#define OCTET_ENGINE_PLAN_CACHE_H_

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "engine/environment.h"
#include "engine/lowering/stage_source.h"
#include "engine/plan/plan.h"
#include "engine/recently_used.h"

namespace octet::internal {

struct Outline;
struct Stage;

// Keeps the most recently used ones. Thread-safe. Any number of threads make plans at once; they
// wait for each other only for what is done once: preparing the stage, and packing a weight.
class PlanCache {
 public:
  PlanCache(const StageSource& source, Environment& environment);
  ~PlanCache();

  // The plan must not outlive the cache.
  absl::StatusOr<std::shared_ptr<const Plan>> Get(std::span<const Tensor> inputs);

 private:
  // With the first plan, so that a branch that is never taken costs nothing.
  absl::Status PrepareOnce();
  absl::StatusOr<Plan> Make(std::span<const Tensor> key);

  const StageSource& source_;
  Environment& environment_;
  std::mutex stage_mutex_;
  std::unique_ptr<const Stage> stage_;
  RecentlyUsed<std::string, Outline> outlines_;    // By signature.
  RecentlyUsed<std::vector<Tensor>, Plan> plans_;  // By placeholders, and copies of static inputs.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_CACHE_H_
