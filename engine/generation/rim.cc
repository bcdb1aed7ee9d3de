#include "engine/generation/rim.h"

#include <algorithm>

#include "engine/lowering/specialize.h"
#include "graph/passes/rewriter.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// A larger constant is told from others by its address.
constexpr size_t kMostBytesCompared = 256;

Tensor TypeOf(const Tensor& tensor) { return Placeholder(tensor.dtype(), tensor.shape()); }

bool Fits(const Tensor& recorded, const Tensor& value) {
  return HasData(recorded) ? Identical(recorded, value)
                           : recorded.dtype() == value.dtype() && recorded.shape() == value.shape();
}

template <typename T>
void AppendBytes(std::string& key, const T* values, size_t count) {
  if (count > 0) key.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

void Collect(const std::vector<int>& slots, const std::vector<Tensor>& values,
             std::vector<Tensor>& list) {
  list.resize(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) list[i] = values[slots[i]];
}

}  // namespace

class Rim::Recorder {
 public:
  Recorder(const Split& split, std::span<const Tensor> inputs) : split_(split) {
    slots_.reserve(2 * split.graph.nodes.size());
    slots_[""] = AddSlot({}, false);
    rim_.input_count_ = inputs.size();
    for (size_t i = 0; i < inputs.size(); ++i) {
      int slot = AddSlot(inputs[i], true);
      if (split.is_cache[i]) slot = known_.try_emplace(Describe(inputs[i]), slot).first->second;
      if (slot != static_cast<int>(i) + 1) rim_.twins_.emplace_back(i, slot - 1);
      slots_[split.graph.inputs[i].name] = slot;
    }
    known_.clear();
    for (const auto& [name, constant] : split.graph.constants) slots_[name] = Fix(constant);
  }

  absl::StatusOr<Rim> Record() {
    for (size_t i = 0; i < split_.graph.nodes.size(); ++i) OCTET_RETURN_IF_ERROR(Visit(i));
    const StageSource& core = split_.core;
    for (size_t i = 0; i + 1 < core.inputs.size(); ++i) {
      const Tensor& value = values_[rim_.core_inputs_.emplace_back(slots_.at(core.inputs[i]))];
      rim_.core_types_.push_back(core.is_static[i] ? Clone(value) : TypeOf(value));
    }
    std::unordered_map<std::string, size_t> setups;
    for (const AttentionSite& site : split_.sites) AddSite(site, setups);
    return std::move(rim_);
  }

 private:
  int AddSlot(const Tensor& value, bool varies) {
    values_.push_back(value);
    varies_.push_back(varies);
    rim_.fixed_.push_back(varies ? Tensor() : value);
    return static_cast<int>(values_.size()) - 1;
  }

  // Equal types share a slot, and so do equal constants.
  int Fix(const Tensor& value) {
    std::string key = {static_cast<char>(value.dtype()), static_cast<char>(value.rank())};
    AppendBytes(key, value.shape().data(), value.shape().size());
    if (const void* const data = value.data(); data != nullptr) {
      key += '=';
      if (value.bytes() > kMostBytesCompared) {
        AppendBytes(key, &data, 1);
      } else {
        AppendBytes(key, value.data<char>(), value.bytes());
      }
    }
    const auto [entry, is_new] = known_.try_emplace(std::move(key));
    if (is_new) entry->second = AddSlot(value, false);
    return entry->second;
  }

  absl::Status Visit(size_t position) {
    const Node& node = split_.graph.nodes[position];
    Step step{&node, split_.is_computed[position]};
    for (const std::string& input : node.inputs) step.inputs.push_back(slots_.at(input));
    const bool in_core = split_.in_core[position] && !step.computes;
    std::string key = absl::StrCat(Fingerprint(node.op), step.computes ? " data " : " type ",
                                   in_core ? "core " : "", node.outputs.size(), " ");
    AppendBytes(key, step.inputs.data(), step.inputs.size());
    const auto [entry, is_new] = results_.try_emplace(std::move(key));
    if (is_new) {
      OCTET_ASSIGN_OR_RETURN(entry->second, Run(std::move(step), in_core));
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) slots_[node.outputs[i]] = entry->second[i];
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Slots> Run(Step step, bool in_core) {
    const Node& node = *step.node;
    Collect(step.inputs, values_, operands_);
    const auto results =
        (step.computes ? Evaluate : InferOutputs)(node.op, operands_, node.outputs.size());
    if (!results.ok()) return WithContext(results.status(), Describe(node, operands_));
    // The last node of a site is in the core, but its operands grow, and so may its other outputs.
    const auto ends_here = [&](const AttentionSite& site) { return &site.last() == &node; };
    const bool varies = (!in_core || std::ranges::any_of(split_.sites, ends_here)) &&
                        std::ranges::any_of(step.inputs, [&](int slot) { return varies_[slot]; });
    for (const Tensor& result : *results)
      step.outputs.push_back(varies ? AddSlot(result, true) : Fix(result));
    Slots slots = step.outputs;
    if (varies && in_core) {
      slots[0] = Fix(results->front());
      rim_.settled_.emplace_back(step.outputs[0], slots[0]);
    }
    if (varies) rim_.steps_.push_back(std::move(step));
    return slots;
  }

  void AddSite(const AttentionSite& site, std::unordered_map<std::string, size_t>& setups) {
    Site recorded{&site};
    std::string key;
    const auto add = [&](const std::string& value) {
      absl::StrAppend(&key, recorded.slots[value] = slots_.at(value), ",");
    };
    AppendBytes(key, &site.query_scale, 1);
    add("");
    add(site.query);
    for (const Node* node : site.nodes) {
      key += Fingerprint(node->op);
      std::ranges::for_each(node->inputs, add);
      std::ranges::for_each(node->outputs, add);
    }
    const auto [entry, is_new] = setups.try_emplace(std::move(key), rim_.sites_.size());
    if (is_new) rim_.sites_.push_back(std::move(recorded));
    rim_.setup_of_.push_back(entry->second);
  }

  const Split& split_;
  Rim rim_;
  std::unordered_map<std::string_view, int> slots_;
  std::vector<Tensor> values_;  // By slot.
  std::vector<bool> varies_;
  std::unordered_map<std::string, int> known_;
  std::unordered_map<std::string, Slots> results_;
  std::vector<Tensor> operands_;
};

absl::StatusOr<Rim> Rim::Record(const Split& split, std::span<const Tensor> inputs) {
  OCTET_ASSIGN_OR_RETURN(Rim rim, Recorder(split, inputs).Record());
  rim.DropUnreadSlots();
  return rim;
}

void Rim::DropUnreadSlots() {
  Slots numbers(fixed_.size(), -1);
  std::vector<Tensor> kept;
  const auto renumber = [&](int& slot) {
    if (numbers[slot] < 0) {
      numbers[slot] = static_cast<int>(kept.size());
      kept.push_back(fixed_[slot]);
    }
    slot = numbers[slot];
  };
  for (int first = 0; first <= static_cast<int>(input_count_); ++first) renumber(first);
  for (Step& step : steps_) {
    std::ranges::for_each(step.inputs, renumber);
    std::ranges::for_each(step.outputs, renumber);
  }
  std::ranges::for_each(core_inputs_, renumber);
  for (auto& [found, recorded] : settled_) {
    renumber(found);
    renumber(recorded);
  }
  for (Site& site : sites_) {
    for (auto& [name, slot] : site.slots) renumber(slot);
  }
  fixed_ = std::move(kept);
}

bool Rim::Suits(std::span<const Tensor> inputs) const {
  for (size_t i = 0; i < core_inputs_.size(); ++i) {
    const size_t slot = core_inputs_[i];
    if (slot <= input_count_ && !Fits(core_types_[i], inputs[slot - 1])) return false;
  }
  return true;
}

std::optional<Rim::Results> Rim::Replay(std::span<const Tensor> inputs) const {
  for (const auto& [cache, twin] : twins_) {
    if (inputs[cache].shape() != inputs[twin].shape()) return std::nullopt;
  }
  std::vector<Tensor> values = fixed_;
  std::ranges::copy(inputs, values.begin() + 1);
  std::vector<Tensor> operands;
  for (const Step& step : steps_) {
    Collect(step.inputs, values, operands);
    auto outputs =
        (step.computes ? Evaluate : InferOutputs)(step.node->op, operands, step.outputs.size());
    if (!outputs.ok()) return std::nullopt;
    for (size_t i = 0; i < step.outputs.size(); ++i)
      values[step.outputs[i]] = std::move((*outputs)[i]);
  }
  Results results;
  Collect(core_inputs_, values, results.core_inputs);
  const auto holds = [&](std::pair<int, int> slots) {
    return Fits(values[slots.second], values[slots.first]);
  };
  if (!std::ranges::equal(core_types_, results.core_inputs, Fits) ||
      !std::ranges::all_of(settled_, holds))
    return std::nullopt;
  results.setups.reserve(sites_.size());
  for (const Site& site : sites_) {
    results.setups.push_back(SetUpAttention(
        *site.site,
        [&](const std::string& value) -> const Tensor& { return values[site.slots.at(value)]; }));
  }
  return results;
}

}  // namespace octet::internal
