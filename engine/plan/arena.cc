#include "engine/plan/arena.h"

#include <sys/mman.h>

#include "graph/base/shape.h"
#include "kernels/threads/fork_guard.h"

namespace octet::internal {

Arena::~Arena() {
  if (data_ != nullptr) munmap(data_, bytes_);
}

absl::StatusOr<std::byte*> Arena::Reserve(size_t bytes) {
  if (bytes <= bytes_) return data_;
  if (data_ != nullptr) munmap(data_, bytes_);
  data_ = nullptr;
  bytes_ = 0;
  // Huge pages spare the TLB, and keep buffers from colliding in the physically indexed caches.
  constexpr int64_t kHugePage = 2 << 20;
  const size_t rounded =
      RoundUp(static_cast<int64_t>(bytes), bytes > kHugePage / 8 ? kHugePage : 4096);
  void* pages = mmap(nullptr, rounded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the run needs ", bytes >> 20,
                     " MiB, which the system refuses; use smaller inputs or batches"));
  }
  madvise(pages, rounded, MADV_HUGEPAGE);
  data_ = static_cast<std::byte*>(pages);
  bytes_ = rounded;
  return data_;
}

void ArenaPool::Returner::operator()(Arena* arena) const {
  const ForkGuard guard;
  const std::lock_guard lock(pool->mutex_);
  pool->idle_.emplace_back(arena);
}

ArenaPool::Lease ArenaPool::Take() {
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(++made_);  // So that returning it cannot fail.
    return Lease(new Arena, {this});
  }
  Lease lease(idle_.back().release(), {this});
  idle_.pop_back();
  return lease;
}

}  // namespace octet::internal
