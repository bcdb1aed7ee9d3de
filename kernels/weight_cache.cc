#include "kernels/weight_cache.h"

namespace octet::internal {

WeightCache::Packed WeightCache::GetErased(const Tensor& source, const std::string& layout,
                                           const std::function<Packed()>& pack) {
  const std::lock_guard lock(mutex_);
  const auto key = std::make_pair(source.data(), absl::StrCat(Describe(source), layout));
  if (Packed packed = entries_[key].lock()) return packed;

  // Holding the source keeps its address, which is the key, from being used again.
  const auto holder = std::make_shared<std::pair<Tensor, Packed>>(source, pack());
  Packed packed(holder, holder->second.get());
  entries_[key] = packed;
  ++pack_count_;
  if (entries_.size() > sweep_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * entries_.size();
  }
  return packed;
}

int64_t WeightCache::pack_count() const {
  const std::lock_guard lock(mutex_);
  return pack_count_;
}

}  // namespace octet::internal
