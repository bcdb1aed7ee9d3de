#include "kernels/weight_cache.h"

#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace octet::internal {
namespace {

struct Entry {
  const void* address;
  DType dtype;
  Shape shape;
  std::string layout;

  std::weak_ptr<const void> packed;
  std::shared_ptr<const void> kept;  // The same, if the source is pinned.
  std::mutex packing;
};

uintptr_t AddressOf(const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data()); }

}  // namespace

struct WeightCache::State {
  const std::shared_ptr<Entry>& EntryFor(const Tensor& source, const std::string& layout) {
    const size_t hash = std::hash<std::string>()(layout) ^ AddressOf(source);
    for (auto [place, end] = entries.equal_range(hash); place != end; ++place) {
      const Entry& entry = *place->second;
      if (entry.address == source.data() && entry.dtype == source.dtype() &&
          entry.shape == source.shape() && entry.layout == layout)
        return place->second;
    }
    if (entries.size() > sweep_at) {
      std::erase_if(entries, [](const auto& place) {
        return place.second.use_count() == 1 && place.second->packed.expired();
      });
      sweep_at = 2 * entries.size();
    }
    auto entry = std::make_shared<Entry>(source.data(), source.dtype(), source.shape(), layout);
    return entries.emplace(hash, std::move(entry))->second;
  }

  void Pin(const Tensor& constant) {
    Tensor& known = pinned[AddressOf(constant)];
    if (constant.bytes() > known.bytes()) known = constant;
  }

  // Also for a part of a pinned constant.
  bool IsPinned(const Tensor& source) const {
    auto place = pinned.upper_bound(AddressOf(source));
    if (place == pinned.begin()) return false;
    --place;
    return AddressOf(source) - place->first < place->second.bytes();
  }

  std::mutex mutex;  // Guards all else, here and in the entries.
  std::unordered_multimap<size_t, std::shared_ptr<Entry>> entries;
  std::map<uintptr_t, Tensor> pinned;
  size_t sweep_at = 0;
  int64_t pack_count = 0;
};

WeightCache::WeightCache() : state_(std::make_unique<State>()) {}
WeightCache::~WeightCache() = default;

WeightCache::Packed WeightCache::GetErased(const Tensor& source, const std::string& layout,
                                           bool makes_tensor, absl::FunctionRef<Packed()> pack) {
  std::shared_ptr<Entry> entry;
  {
    const std::lock_guard lock(state_->mutex);
    const std::shared_ptr<Entry>& found = state_->EntryFor(source, layout);
    if (Packed packed = found->packed.lock()) return packed;
    entry = found;
  }
  const std::lock_guard packing(entry->packing);
  {
    const std::lock_guard lock(state_->mutex);
    if (Packed packed = entry->packed.lock()) return packed;
  }
  // Holding the source keeps its address, which is the key, from being used again.
  const auto holder = std::make_shared<std::pair<Tensor, Packed>>(source, pack());
  Packed packed(holder, holder->second.get());

  const std::lock_guard lock(state_->mutex);
  if (state_->IsPinned(source)) {
    if (makes_tensor) state_->Pin(*static_cast<const Tensor*>(packed.get()));
    entry->kept = packed;
  }
  entry->packed = packed;
  ++state_->pack_count;
  return packed;
}

void WeightCache::Pin(const Tensor& constant) {
  const std::lock_guard lock(state_->mutex);
  state_->Pin(constant);
}

int64_t WeightCache::pack_count() const {
  const std::lock_guard lock(state_->mutex);
  return state_->pack_count;
}

}  // namespace octet::internal
