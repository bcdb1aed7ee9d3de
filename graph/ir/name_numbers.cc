#include "graph/ir/name_numbers.h"

#include <bit>
#include <functional>

namespace octet::internal {
namespace {

// Exporters count their names up, and a pass meets them in that order. Names that differ only in
// their last character get neighbouring slots, so they share their cache misses.
uint32_t HashOf(std::string_view name) {
  if (name.empty()) return 0;
  const size_t of_stem = std::hash<std::string_view>()(name.substr(0, name.size() - 1));
  return static_cast<uint32_t>(of_stem + static_cast<unsigned char>(name.back()));
}

// Steps over such a run of ten. It is odd, so it reaches every slot.
constexpr size_t kProbeStep = 11;

}  // namespace

NameNumbers::NameNumbers(size_t expected) : slots_(std::bit_ceil(2 * expected + 2)) {
  bounds_.reserve(expected + 1);
  bounds_.push_back(0);
}

int NameNumbers::Find(std::string_view name) const {
  return slots_[PlaceOf(name, HashOf(name))].number;
}

std::pair<int, bool> NameNumbers::Add(std::string_view name) {
  if (2 * size() >= slots_.size()) Grow();
  const uint32_t hash = HashOf(name);
  Slot& slot = slots_[PlaceOf(name, hash)];
  if (slot.number >= 0) return {slot.number, false};
  text_ += name;
  bounds_.push_back(text_.size());
  slot = {hash, static_cast<int>(size()) - 1};
  return {slot.number, true};
}

size_t NameNumbers::PlaceOf(std::string_view name, uint32_t hash) const {
  const auto name_of = [&](int number) {
    return std::string_view(text_.data() + bounds_[number], text_.data() + bounds_[number + 1]);
  };
  for (size_t place = hash;; place += kProbeStep) {
    place &= slots_.size() - 1;
    const Slot& slot = slots_[place];
    if (slot.number < 0 || (slot.hash == hash && name_of(slot.number) == name)) return place;
  }
}

void NameNumbers::Grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.number < 0) continue;
    size_t place = slot.hash & (slots_.size() - 1);
    while (slots_[place].number >= 0) place = (place + kProbeStep) & (slots_.size() - 1);
    slots_[place] = slot;
  }
}

}  // namespace octet::internal
