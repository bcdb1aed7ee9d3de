// Packs buffers with known lifetimes into one arena.
#ifndef OCTET_ENGINE_PLAN_MEMORY_PLANNER_H_
#define OCTET_ENGINE_PLAN_MEMORY_PLANNER_H_

#include <cstddef>
#include <vector>

namespace octet::internal {

struct Lifetime {
  size_t bytes;
  size_t first_step;
  size_t last_step;
};

struct ArenaLayout {
  std::vector<size_t> offsets;  // One per buffer, each a multiple of 64.
  size_t bytes = 0;
};

// Best fit in step order, in O(n log n).
ArenaLayout PlanArena(const std::vector<Lifetime>& buffers);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_MEMORY_PLANNER_H_
