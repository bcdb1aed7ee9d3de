// The plans of one stage, by input shapes.
#ifndef OCTET_ENGINE_PLAN_CACHE_H_
#define OCTET_ENGINE_PLAN_CACHE_H_

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/environment.h"
#include "engine/partition.h"
#include "engine/plan/plan.h"

namespace octet::internal {

// Keeps the most recently used ones. Thread-safe; making a plan does not block runs of others.
class PlanCache {
 public:
  PlanCache(const Part& part, Environment& environment) : part_(part), environment_(environment) {}

  absl::StatusOr<std::shared_ptr<const Plan>> Get(std::span<const Tensor> inputs);

 private:
  struct Entry {
    std::vector<Tensor> inputs;  // Placeholders, and copies of the static ones.
    std::shared_ptr<const Plan> plan;
  };

  std::shared_ptr<const Plan> Find(std::span<const Tensor> inputs);

  const Part& part_;
  Environment& environment_;
  std::mutex entries_mutex_;
  std::mutex planning_mutex_;
  std::list<Entry> entries_;  // Most recently used first.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_CACHE_H_
