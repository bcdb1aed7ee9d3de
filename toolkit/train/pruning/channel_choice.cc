#include "toolkit/train/pruning/channel_choice.h"

#include <algorithm>
#include <numeric>

namespace octet::internal {
namespace {

// A vector of int32 sums is 16 channels wide with AVX-512, and 8 with AVX2.
int64_t MultipleFor(int64_t size) { return size >= 64 ? 16 : 8; }

int64_t FewestOf(int64_t size) {
  constexpr int64_t kMostShrinking = 4;
  return std::min(size, RoundUp(CeilDiv(size, kMostShrinking), MultipleFor(size)));
}

double WorkOf(const ChannelMap::Layer& layer, int64_t removed_inputs, int64_t removed_outputs) {
  const auto left = [](const Units& units, int64_t removed) {
    return units.empty() ? 1 : 1 - static_cast<double>(removed) / static_cast<double>(units.size());
  };
  return layer.multiply_adds * left(layer.inputs, removed_inputs) *
         left(layer.outputs, removed_outputs);
}

double TotalWork(const ChannelMap& map) {
  double total = 0;
  for (const ChannelMap::Layer& layer : map.layers) total += layer.multiply_adds;
  return total;
}

std::vector<std::vector<int>> UnitsByGroup(const ChannelMap& map) {
  std::vector<std::vector<int>> groups(std::ranges::max(map.groups) + 1);
  for (int unit = 0; unit < std::ssize(map.groups); ++unit) {
    if (map.groups[unit] >= 0) groups[map.groups[unit]].push_back(unit);
  }
  return groups;
}

}  // namespace

int64_t ChannelChoice::Group::NextCount() const {
  const int64_t left = std::ssize(units);
  return left > FewestOf(size) ? (left - 1) % MultipleFor(size) + 1 : 0;
}

ChannelChoice::ChannelChoice(const ChannelMap& map, std::vector<ChannelReader> readers)
    : map_(map),
      readers_(std::move(readers)),
      reads_(map.groups.size()),
      removed_(map.layers.size()),
      kept_(map.groups.size(), true) {
  for (const std::vector<int>& units : UnitsByGroup(map)) {
    if (units.empty()) continue;
    Group& group = groups_.emplace_back(Group{units, std::ssize(units)});
    for (size_t i = 0; i < map.layers.size(); ++i) {
      const std::pair<int, int> counts(std::ranges::count(map.layers[i].inputs, units[0]),
                                       std::ranges::count(map.layers[i].outputs, units[0]));
      if (counts.first + counts.second > 0) group.indices[i] = counts;
    }
  }
  for (size_t i = 0; i < readers_.size(); ++i) {
    for (int64_t channel = 0; const int unit : readers_[i].units)
      reads_[unit].emplace_back(i, channel++);
  }
}

double ChannelChoice::CostOf(int unit) const {
  double cost = 0;
  for (const auto& [reader, channel] : reads_[unit]) cost += readers_[reader].costs.CostOf(channel);
  return cost >= 0 ? cost : INFINITY;
}

double ChannelChoice::WorkSaved(const Group& group, int64_t count) const {
  double saved = 0;
  for (const auto& [layer, each] : group.indices) {
    const auto [inputs, outputs] = removed_[layer];
    saved += WorkOf(map_.layers[layer], inputs, outputs) -
             WorkOf(map_.layers[layer], inputs + count * each.first, outputs + count * each.second);
  }
  return saved;
}

void ChannelChoice::Remove(Group& group, int64_t count) {
  for (const auto& [layer, each] : group.indices) {
    removed_[layer].first += count * each.first;
    removed_[layer].second += count * each.second;
  }
  for (; count > 0; --count) {
    const auto cheapest =
        std::ranges::min_element(group.units, {}, [this](int unit) { return CostOf(unit); });
    for (const auto& [reader, channel] : reads_[*cheapest]) readers_[reader].costs.Remove(channel);
    kept_[*cheapest] = false;
    group.units.erase(cheapest);
  }
}

void ChannelChoice::HalveGroups() {
  for (Group& group : groups_) {
    if (group.NextCount() > 0) Remove(group, group.size / 2);
  }
}

void ChannelChoice::RemoveWork(double share) {
  for (double missing = share * TotalWork(map_); missing > 0;) {
    Group* best = nullptr;
    double best_price = 0;
    for (Group& group : groups_) {
      const int64_t count = group.NextCount();
      if (count == 0) continue;
      std::vector<double> costs(group.units.size());
      std::ranges::transform(group.units, costs.begin(), [this](int unit) { return CostOf(unit); });
      std::ranges::partial_sort(costs, costs.begin() + count);
      // Work beyond the goal is no gain.
      const double price = std::accumulate(costs.begin(), costs.begin() + count, 0.0) /
                           std::min(WorkSaved(group, count), missing);
      if (best != nullptr && !(price < best_price)) continue;
      best = &group;
      best_price = price;
    }
    if (best == nullptr) return;
    missing -= WorkSaved(*best, best->NextCount());
    Remove(*best, best->NextCount());
  }
}

double RemovedWork(const ChannelMap& map, const std::vector<bool>& kept) {
  const auto removed = [&](const Units& units) {
    return std::ranges::count_if(units, [&](int unit) { return !kept[unit]; });
  };
  double left = 0;
  for (const ChannelMap::Layer& layer : map.layers)
    left += WorkOf(layer, removed(layer.inputs), removed(layer.outputs));
  return left > 0 ? 1 - left / TotalWork(map) : 0;
}

std::vector<bool> FewestUnits(const ChannelMap& map) {
  std::vector<bool> kept(map.groups.size(), true);
  for (const std::vector<int>& units : UnitsByGroup(map)) {
    for (size_t i = FewestOf(std::ssize(units)); i < units.size(); ++i) kept[units[i]] = false;
  }
  return kept;
}

}  // namespace octet::internal
