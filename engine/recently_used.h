// A small cache that drops what was used least recently.
#ifndef OCTET_ENGINE_RECENTLY_USED_H_
#define OCTET_ENGINE_RECENTLY_USED_H_

#include <list>
#include <memory>
#include <mutex>
#include <utility>

namespace octet::internal {

// Thread-safe. Nothing is made or destroyed under its lock.
template <typename Key, typename Value>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(size_t capacity) : capacity_(capacity) {}

  // The value whose key `fits`, or null.
  template <typename Fits>
  std::shared_ptr<const Value> Find(const Fits& fits) {
    const std::lock_guard lock(mutex_);
    return MoveToFront(fits) ? entries_.front().second : nullptr;
  }

  // Does nothing if another thread has added a key that `fits` meanwhile.
  template <typename Fits>
  void Add(Key key, std::shared_ptr<const Value> value, const Fits& fits) {
    Entries spare;
    spare.emplace_back(std::move(key), std::move(value));
    const std::lock_guard lock(mutex_);
    if (MoveToFront(fits)) return;
    entries_.splice(entries_.begin(), spare);
    if (entries_.size() > capacity_) spare.splice(spare.end(), entries_, std::prev(entries_.end()));
  }

 private:
  using Entries = std::list<std::pair<Key, std::shared_ptr<const Value>>>;

  template <typename Fits>
  bool MoveToFront(const Fits& fits) {
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (!fits(entry->first)) continue;
      entries_.splice(entries_.begin(), entries_, entry);
      return true;
    }
    return false;
  }

  const size_t capacity_;
  std::mutex mutex_;
  Entries entries_;  // Most recently used first.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_RECENTLY_USED_H_
