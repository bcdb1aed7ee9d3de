#include "engine/generation/tensor_pool.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>

#include "kernels/threads/fork_guard.h"

namespace octet::internal {

struct TensorPool::Blocks {
  std::mutex mutex;
  std::list<Tensor> idle;
};

TensorPool::TensorPool() : blocks_(std::make_shared<Blocks>()) {}

Tensor TensorPool::Take(const Tensor& type) const {
  // In a list of its own, so that it goes back without an allocation.
  struct Lease {
    std::weak_ptr<Blocks> home;
    std::list<Tensor> block;

    ~Lease() {
      if (const std::shared_ptr<Blocks> blocks = home.lock()) {
        const ForkGuard guard;
        const std::lock_guard lock(blocks->mutex);
        blocks->idle.splice(blocks->idle.end(), block);
      }
    }
  };
  // A block serves a growing cache until that is up to a quarter larger.
  const auto step = static_cast<int64_t>(std::max<size_t>(std::bit_floor(type.bytes()) / 4, 4096));
  const int64_t bytes = RoundUp(static_cast<int64_t>(type.bytes()), step);
  const auto lease = std::make_shared<Lease>();
  lease->home = blocks_;
  {
    const ForkGuard guard;
    const std::lock_guard lock(blocks_->mutex);
    std::list<Tensor>& idle = blocks_->idle;
    const auto fitting = std::ranges::find(idle, bytes, &Tensor::size);
    if (!idle.empty())
      lease->block.splice(lease->block.end(), idle, fitting != idle.end() ? fitting : idle.begin());
  }
  if (lease->block.empty() || lease->block.front().size() != bytes) {
    lease->block.clear();
    lease->block.push_back(Tensor::Uninitialized(DType::kUint8, {bytes}));
  }
  return {type.dtype(), type.shape(), lease->block.front().data(), lease};
}

}  // namespace octet::internal
