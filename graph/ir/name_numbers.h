// Numbers names in the order of their first appearance.
#ifndef OCTET_GRAPH_IR_NAME_NUMBERS_H_
#define OCTET_GRAPH_IR_NAME_NUMBERS_H_

#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace octet::internal {

// A look-up misses the cache once, where std::unordered_map's misses it several times, which made
// large graphs slower per node. The names must outlive it.
class NameNumbers {
 public:
  explicit NameNumbers(size_t expected) : slots_(std::bit_ceil(2 * expected + 2)) {
    names_.reserve(expected);
  }

  size_t size() const { return names_.size(); }

  // -1 for an unknown name.
  int Find(std::string_view name) const { return slots_[PlaceOf(name, HashOf(name))].number; }

  // The name's number, and whether it is new.
  std::pair<int, bool> Add(std::string_view name) {
    if (2 * names_.size() >= slots_.size()) Grow();
    const uint32_t hash = HashOf(name);
    Slot& slot = slots_[PlaceOf(name, hash)];
    if (slot.number >= 0) return {slot.number, false};
    names_.push_back(name);
    slot = {hash, static_cast<int>(names_.size()) - 1};
    return {slot.number, true};
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    int number = -1;
  };

  static uint32_t HashOf(std::string_view name) {
    return static_cast<uint32_t>(std::hash<std::string_view>()(name));
  }

  // The name's slot, or the empty one that it would take.
  size_t PlaceOf(std::string_view name, uint32_t hash) const {
    for (size_t place = hash;; ++place) {
      place &= slots_.size() - 1;
      const Slot& slot = slots_[place];
      if (slot.number < 0 || (slot.hash == hash && names_[slot.number] == name)) return place;
    }
  }

  void Grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number >= 0) slots_[PlaceOf(names_[slot.number], slot.hash)] = slot;
    }
  }

  std::vector<Slot> slots_;  // A power of two, at most half full.
  std::vector<std::string_view> names_;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_NAME_NUMBERS_H_
