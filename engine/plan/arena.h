// The working memory of runs.
#ifndef OCTET_ENGINE_PLAN_ARENA_H_
#define OCTET_ENGINE_PLAN_ARENA_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/base/status.h"

namespace octet::internal {

// One block of pages, which only grows.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // The contents are lost when it grows.
  absl::StatusOr<std::byte*> Reserve(size_t bytes);

  // Room for the addresses that a run resolves.
  std::vector<void*>& addresses() { return addresses_; }

 private:
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  std::vector<void*> addresses_;
};

// Keeps one arena for each run that has been in progress at the same time. Thread-safe.
class ArenaPool {
 public:
  struct Returner {
    ArenaPool* pool;
    void operator()(Arena* arena) const;
  };
  using Lease = std::unique_ptr<Arena, Returner>;

  Lease Take();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Arena>> idle_;
  size_t made_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_ARENA_H_
