// Tables keyed by name, for passes that touch every value of a graph.
#ifndef OCTET_GRAPH_IR_NAME_NUMBERS_H_
#define OCTET_GRAPH_IR_NAME_NUMBERS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace octet::internal {

// Numbers names in the order of their first appearance, and keeps its own copies. It is three
// arrays: std::unordered_map's scattered nodes would make a large graph slower per node.
class NameNumbers {
 public:
  explicit NameNumbers(size_t expected = 0);

  size_t size() const { return bounds_.size() - 1; }

  // -1 for an unknown name.
  int Find(std::string_view name) const;

  // The name's number, and whether it is new.
  std::pair<int, bool> Add(std::string_view name);

 private:
  struct Slot {
    uint32_t hash = 0;
    int number = -1;
  };

  // The name's slot, or the empty one that it would take.
  size_t PlaceOf(std::string_view name, uint32_t hash) const;
  void Grow();

  std::vector<Slot> slots_;  // A power of two, at most half full.
  std::string text_;         // Name i runs from bounds_[i] to bounds_[i + 1].
  std::vector<size_t> bounds_;
};

// A map on NameNumbers. A new name may move the entries of the others.
template <typename T>
class NameMap {
 public:
  NameMap() = default;
  explicit NameMap(size_t expected) : numbers_(expected) { entries_.reserve(expected); }

  // Null for an unknown name.
  const T* Find(std::string_view name) const {
    const int number = numbers_.Find(name);
    return number < 0 ? nullptr : &entries_[number];
  }

  T& operator[](std::string_view name) {
    const auto [number, is_new] = numbers_.Add(name);
    return is_new ? entries_.emplace_back() : entries_[number];
  }

 private:
  NameNumbers numbers_;
  std::vector<T> entries_;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_NAME_NUMBERS_H_
