#include "engine/lowering/stage.h"

#include <algorithm>
#include <utility>

#include "engine/lowering/specialize.h"
#include "graph/ir/name_numbers.h"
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
  explicit Preparer(const StageSource& source) : stage_(std::make_unique<Stage>()) {
    NumberValues(source);
    for (size_t i = 0; i < source.is_static.size(); ++i) {
      if (source.is_static[i]) origins_[NumberOf(stage_->graph.inputs[i].name)] = kShapes;
    }
  }

  absl::StatusOr<std::unique_ptr<const Stage>> Prepare() {
    const StageIndex index(all_, origins_.size(), {});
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

  void NumberValues(const StageSource& source) {
    NameNumbers numbers(source.nodes.size() + source.constants.size() + source.inputs.size());
    const auto number_of = [&](const std::string& name) {
      const auto [number, is_new] = numbers.Add(name);
      if (is_new) stage_->source_names.push_back(&name);
      return number;
    };
    static const std::string omitted;
    number_of(omitted);
    const auto rename = [&](const std::string& name) {
      return name.empty() ? name : std::to_string(number_of(name));
    };
    const auto rename_all = [&](const std::vector<std::string>& names) {
      std::vector<std::string> renamed(names.size());
      std::ranges::transform(names, renamed.begin(), rename);
      return renamed;
    };
    for (const std::string& name : source.inputs) stage_->graph.inputs.push_back({rename(name)});
    all_.nodes.reserve(source.nodes.size());
    for (const Node* node : source.nodes) {
      std::vector<std::string> inputs = rename_all(node->inputs);
      all_.nodes.emplace_back(node->name, node->op, std::move(inputs), rename_all(node->outputs));
    }
    for (const std::string& name : source.outputs) stage_->graph.outputs.push_back({rename(name)});
    stage_->taps = rename_all(source.taps);

    const size_t count = numbers.size();
    stage_->fixed.resize(count);
    stage_->is_decoded.resize(count);
    stage_->is_tapped.resize(count);
    origins_.assign(count, kData);
    origins_[0] = kConstants;
    for (const auto& [name, value] : source.constants) {
      const int number = numbers.Find(name);
      stage_->fixed[number] = *value;
      origins_[number] = kConstants;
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

  absl::StatusOr<Origin> Classify(const Node& node, const StageIndex& index) {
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

  absl::StatusOr<Origin> Fix(const Node& node, const StageIndex& index) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& value : node.inputs) inputs.push_back(stage_->fixed[NumberOf(value)]);
    const bool decodes = DecodesWeights(node, inputs, index.Consumers(node.output()));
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
    const int kind = kinds_.Add(key).first;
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
  NameNumbers kinds_;
};

}  // namespace

StageIndex::StageIndex(const Graph& graph, size_t value_count, std::span<const std::string> taps)
    : nodes_(graph.nodes.data()), entries_(value_count) {
  for (const Node& node : graph.nodes) {
    for (const std::string& value : node.inputs) ++entries_[NumberOf(value)].consumer_count;
  }
  uint32_t room = 0;
  for (Entry& entry : entries_) {
    entry.first_consumer = room;
    room += std::exchange(entry.consumer_count, 0);
  }
  consumers_.resize(room);
  for (const Node& node : graph.nodes) {
    for (const std::string& value : node.inputs) {
      Entry& entry = entries_[NumberOf(value)];
      if (std::exchange(entry.sole_consumer, &node) != &node)
        consumers_[entry.first_consumer + entry.consumer_count++] = &node;
    }
    for (const std::string& value : node.outputs) entries_[NumberOf(value)].producer = &node;
  }
  for (const Port& port : graph.outputs) entries_[NumberOf(port.name)].pinned = true;
  for (const std::string& value : taps) entries_[NumberOf(value)].pinned = true;
  for (Entry& entry : entries_) {
    if (entry.pinned || entry.consumer_count != 1) entry.sole_consumer = nullptr;
  }
  entries_[0] = {};
}

absl::StatusOr<std::unique_ptr<const Stage>> Stage::Prepare(const StageSource& source) {
  return Preparer(source).Prepare();
}

}  // namespace octet::internal
