#include "engine/lowering/stage.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/lowering/specialize.h"
#include "graph/passes/rewriter.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// A larger constant is told from others by its address.
constexpr size_t kMostBytesCompared = 256;

// Equal only for constants of one type and shape and, `with_values`, the same elements.
std::string KeyOf(const Tensor& constant, bool with_values) {
  std::string key = Describe(constant);
  if (!with_values || !HasData(constant)) return key;
  if (constant.bytes() > kMostBytesCompared)
    return absl::StrCat(key, "@", reinterpret_cast<uintptr_t>(constant.data()));
  return absl::StrCat(key, "=", std::string_view(constant.data<char>(), constant.bytes()));
}

class Preparer {
 public:
  Preparer(const Graph& source, const std::vector<bool>& is_static,
           const std::set<std::string>& taps)
      : stage_(std::make_unique<Stage>()) {
    NumberValues(source, taps);
    for (size_t i = 0; i < is_static.size(); ++i) {
      if (is_static[i]) origins_[NumberOf(stage_->graph.inputs[i].name)] = kShapes;
    }
  }

  absl::StatusOr<std::unique_ptr<const Stage>> Prepare() {
    const GraphIndex index(all_);
    for (const Node& node : all_.nodes) {
      OCTET_ASSIGN_OR_RETURN(roles_.emplace_back(), Classify(node, index));
    }
    SortNodes();
    for (size_t number = 1; number < origins_.size(); ++number) {
      if (HasData(stage_->fixed[number]))
        stage_->graph.constants[std::to_string(number)] = stage_->fixed[number];
    }
    stage_->index.emplace(stage_->graph, origins_.size(), stage_->taps);
    return std::move(stage_);
  }

 private:
  // What a value follows from; for a node, what its outputs do.
  enum Origin : uint8_t { kConstants, kDecoder, kShapes, kData };

  void NumberValues(const Graph& source, const std::set<std::string>& taps) {
    std::unordered_map<std::string_view, int> numbers;
    numbers.reserve(source.nodes.size() + source.constants.size() + source.inputs.size());
    const auto number_of = [&](const std::string& name) {
      const auto [place, is_new] = numbers.try_emplace(name, static_cast<int>(numbers.size()));
      if (is_new) stage_->source_names.push_back(name);
      return place->second;
    };
    const std::string omitted;
    number_of(omitted);
    const auto rename = [&](const std::string& name) {
      return name.empty() ? name : std::to_string(number_of(name));
    };
    const auto rename_all = [&](const std::vector<std::string>& names) {
      std::vector<std::string> renamed(names.size());
      std::ranges::transform(names, renamed.begin(), rename);
      return renamed;
    };
    for (const Port& port : source.inputs) stage_->graph.inputs.push_back({rename(port.name)});
    all_.nodes.reserve(source.nodes.size());
    for (const Node& node : source.nodes)
      all_.nodes.emplace_back(node.name, node.op, rename_all(node.inputs),
                              rename_all(node.outputs));
    for (const Port& port : source.outputs) stage_->graph.outputs.push_back({rename(port.name)});
    for (const std::string& name : taps) stage_->taps.push_back(rename(name));

    const size_t count = numbers.size();
    stage_->fixed.resize(count);
    stage_->is_decoded.resize(count);
    stage_->is_tapped.resize(count);
    origins_.assign(count, kData);
    origins_[0] = kConstants;
    for (const auto& [name, value] : source.constants) {
      const auto found = numbers.find(name);
      if (found == numbers.end()) continue;
      stage_->fixed[found->second] = value;
      origins_[found->second] = kConstants;
    }
    reads_.resize(count);
    for (const Node& node : all_.nodes) {
      for (const std::string& value : node.inputs) ++reads_[NumberOf(value)];
    }
    for (const Port& port : stage_->graph.outputs) ++reads_[NumberOf(port.name)];
    for (const std::string& value : stage_->taps) {
      ++reads_[NumberOf(value)];
      stage_->is_tapped[NumberOf(value)] = true;
    }
  }

  bool Reads(const Node& node, Origin origin) const {
    return std::ranges::any_of(
        node.inputs, [&](const std::string& value) { return origins_[NumberOf(value)] == origin; });
  }

  absl::StatusOr<Origin> Classify(const Node& node, const GraphIndex& index) {
    const uint32_t traits = FindDefinition(node.op.type)->traits;
    const bool computable =
        (traits & OpDefinition::kShapeOnly) != 0 ||
        ((traits & OpDefinition::kRandom) == 0 && !Reads(node, kDecoder) && !Reads(node, kData));
    Origin origin = computable ? kShapes : kData;
    if (computable && !Reads(node, kShapes) && !Reads(node, kData)) {
      OCTET_ASSIGN_OR_RETURN(origin, Fix(node, index));
    }
    for (const std::string& value : node.outputs) {
      if (!value.empty()) origins_[NumberOf(value)] = origin;
    }
    return origin;
  }

  absl::StatusOr<Origin> Fix(const Node& node, const GraphIndex& index) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& value : node.inputs) inputs.push_back(stage_->fixed[NumberOf(value)]);
    const bool decodes = DecodesWeights(node, inputs, index);
    const auto outputs = (decodes ? InferOutputs : Evaluate)(node.op, inputs, node.outputs.size());
    if (!outputs.ok()) return WithContext(outputs.status(), Describe(node, inputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) stage_->fixed[NumberOf(node.outputs[i])] = (*outputs)[i];
    }
    if (decodes) return kDecoder;
    for (const std::string& value : node.inputs) {
      if (--reads_[NumberOf(value)] == 0) stage_->fixed[NumberOf(value)] = Tensor();
    }
    return kConstants;
  }

  std::vector<bool> FindNodesThatRun() const {
    std::vector<bool> needed(origins_.size());
    for (const Port& port : stage_->graph.outputs) needed[NumberOf(port.name)] = true;
    const auto is_needed = [&](const std::string& value) {
      return !value.empty() && needed[NumberOf(value)];
    };
    std::vector<bool> runs(all_.nodes.size());
    for (size_t i = runs.size(); i-- > 0;) {
      const Node& node = all_.nodes[i];
      runs[i] = (roles_[i] == kData || roles_[i] == kDecoder) &&
                std::ranges::any_of(node.outputs, is_needed);
      if (!runs[i]) continue;
      for (const std::string& value : node.inputs) needed[NumberOf(value)] = true;
    }
    return runs;
  }

  void SortNodes() {
    const std::vector<bool> runs = FindNodesThatRun();
    // Derivations point into both lists.
    stage_->graph.nodes.reserve(std::ranges::count(runs, true));
    stage_->other_nodes.reserve(std::ranges::count(runs, false));
    for (size_t i = 0; i < runs.size(); ++i) {
      if (!runs[i] && roles_[i] < kShapes) continue;
      const Node& node = (runs[i] ? stage_->graph.nodes : stage_->other_nodes)
                             .emplace_back(std::move(all_.nodes[i]));
      if (roles_[i] == kDecoder) {
        stage_->is_decoded[NumberOf(node.output())] = true;
      } else {
        AddDerivation(node, roles_[i] == kShapes);
      }
    }
    stage_->kind_count = static_cast<int>(kinds_.size());
  }

  void AddDerivation(const Node& node, bool computes) {
    const OpDefinition& definition = *FindDefinition(node.op.type);
    std::string key = absl::StrCat(Fingerprint(node.op), computes ? " values" : " types");
    std::vector<int>& operands = stage_->operands;
    const auto first = static_cast<int>(operands.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int number = NumberOf(node.inputs[i]);
      key += ',';
      if (origins_[number] >= kShapes) {
        operands.push_back(number);
      } else {
        key += KeyOf(stage_->fixed[number], computes || definition.NeedsValueOf(i));
      }
    }
    const int varying = static_cast<int>(operands.size()) - first;
    for (const std::string& value : node.outputs) {
      key += value.empty() ? " unused" : " used";
      operands.push_back(NumberOf(value));
    }
    const int kind =
        kinds_.try_emplace(std::move(key), static_cast<int>(kinds_.size())).first->second;
    if (!computes && (node.Is("Add") || node.Is("Mul"))) {
      for (int i = 0; i < varying; ++i)
        stage_->broadcasts.emplace_back(operands[first + i], NumberOf(node.output()));
    }
    if ((node.Is("Conv") || node.Is("ConvTranspose")) &&
        origins_[NumberOf(node.input(1))] >= kShapes)
      stage_->varying_weights.push_back(NumberOf(node.input(1)));
    stage_->derivations.push_back(
        {&node, computes, kind, first, varying, static_cast<int>(node.outputs.size())});
  }

  std::unique_ptr<Stage> stage_;
  Graph all_;                  // Every node, with its values numbered.
  std::vector<Origin> roles_;  // By node of `all_`.
  std::vector<Origin> origins_;
  std::vector<int> reads_;  // Other than by the nodes that have been computed.
  std::unordered_map<std::string, int> kinds_;
};

}  // namespace

StageIndex::StageIndex(const Graph& graph, size_t value_count, std::span<const std::string> pinned)
    : by_name_(graph) {
  for (const std::string& value : pinned) by_name_.Pin(value);
  entries_.reserve(value_count);
  for (size_t number = 0; number < value_count; ++number) {
    const std::string value = std::to_string(number);
    entries_.push_back({by_name_.Producer(value), by_name_.SoleConsumer(value),
                        by_name_.Consumers(value), by_name_.IsPinned(value)});
  }
}

absl::StatusOr<std::unique_ptr<const Stage>> Stage::Prepare(const Graph& source,
                                                            const std::vector<bool>& is_static,
                                                            const std::set<std::string>& taps) {
  return Preparer(source, is_static, taps).Prepare();
}

}  // namespace octet::internal
