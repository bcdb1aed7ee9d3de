#include "engine/partition.h"

#include <algorithm>
#include <deque>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include "graph/ir/name_numbers.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// When a value is known.
enum class Known { kAtLoad, kWithShapes, kAtRun };

bool HasSubgraph(const Node& node) {
  return std::ranges::any_of(node.op.attributes, [](const auto& attribute) {
    return std::holds_alternative<Subgraph>(attribute.second);
  });
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const std::set<std::string>& taps)
      : graph_(graph), taps_(taps), numbers_(graph.nodes.size() + graph.constants.size()) {
    placements_.reserve(graph.nodes.size());
    At("").known = Known::kAtLoad;
    for (const auto& [name, constant] : graph.constants) {
      Value& value = At(name);
      value.constant = &constant;
      value.known = Known::kAtLoad;
    }
    for (const Node& node : graph.nodes) Place(node);
    for (const Port& port : graph.outputs) At(port.name).leaves = true;
  }

  std::vector<Part> MakeParts() {
    std::vector<std::vector<int>> staged(last_level_ + 1);
    std::vector<std::vector<int>> alone(last_level_ + 1);
    for (int node = 0; node < std::ssize(placements_); ++node) {
      const Placement& placement = placements_[node];
      if (placement.alone) alone[placement.level].push_back(node);
      if (!placement.alone && (!placement.repeatable || IsReadOutsideStages(node)))
        staged[placement.level].push_back(node);
    }
    std::vector<Part> parts;
    for (int level = 0; level <= last_level_; ++level) {
      if (!staged[level].empty()) parts.push_back({.stage = MakeStage(staged[level], level)});
      for (const int node : alone[level]) parts.push_back({.node = &graph_.nodes[node]});
    }
    for (Part& part : parts) DeclareOutputs(part.stage);
    return parts;
  }

 private:
  struct Value {
    std::string_view name;
    const Tensor* constant = nullptr;
    int producer = -1;
    Known known = Known::kAtRun;
    bool leaves = false;   // Something outside its stage reads it.
    int last_reader = -1;  // The last stage that has been given it.
  };

  struct Placement {
    int level = 0;  // The stage that it belongs to or, if alone, follows.
    bool alone = false;
    // Copied into each stage that reads it, so that no cut parts a layer from its quantized
    // operands.
    bool repeatable = false;
    int last_stage = -1;  // The last that it has become a member of.
    // In `operands_`: the values that it reads, its inputs first; then its outputs.
    size_t first_read = 0;
    size_t first_output = 0;
  };

  int Enter(std::string_view name) {
    const auto [number, is_new] = numbers_.Add(name);
    if (is_new) values_.push_back({name});
    return number;
  }

  Value& At(std::string_view name) {
    const int number = Enter(name);
    return values_[number];
  }

  std::span<const int> ReadsOf(const Placement& placement) const {
    return std::span(operands_).subspan(placement.first_read,
                                        placement.first_output - placement.first_read);
  }
  std::span<const int> OutputsOf(size_t node) const {
    return std::span(operands_).subspan(placements_[node].first_output,
                                        graph_.nodes[node].outputs.size());
  }

  void Place(const Node& node) {
    Placement placement{.first_read = operands_.size()};
    for (const std::string& value : node.inputs) operands_.push_back(Enter(value));
    if (HasSubgraph(node)) {
      for (const std::string& value : captured_.emplace_back(ValuesRead(node)))
        operands_.push_back(Enter(value));
    }
    placement.first_output = operands_.size();
    const std::span<const int> reads = ReadsOf(placement);

    const OpDefinition& definition = *FindDefinition(node.op.type);
    Known known = Known::kAtLoad;
    for (const int number : reads) {
      known = std::max(known, values_[number].known);
      if (values_[number].producer < 0) continue;
      const Placement& producer = placements_[values_[number].producer];
      placement.level = std::max(placement.level, producer.level + (producer.alone ? 1 : 0));
    }
    if ((definition.traits & OpDefinition::kShapeOnly) != 0)
      known = std::min(known, Known::kWithShapes);
    if ((definition.traits & OpDefinition::kRandom) != 0 ||
        FindPortableKernel(node.op.type) == nullptr)
      known = Known::kAtRun;
    placement.alone = definition.infer == nullptr && known == Known::kAtRun;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      placement.alone |= definition.NeedsValueOf(i) && values_[reads[i]].known == Known::kAtRun;
    placement.repeatable =
        !placement.alone && (known == Known::kAtLoad || node.Is("DequantizeLinear"));
    for (const int number : reads) values_[number].leaves |= placement.alone && number != 0;

    for (const std::string& name : node.outputs) {
      operands_.push_back(Enter(name));
      if (name.empty()) continue;
      values_[operands_.back()].producer = static_cast<int>(placements_.size());
      values_[operands_.back()].known = known;
    }
    last_level_ = std::max(last_level_, placement.level);
    placements_.push_back(placement);
  }

  bool IsReadOutsideStages(int node) const {
    const auto is_tapped = [&](const std::string& value) { return taps_.contains(value); };
    return std::ranges::any_of(OutputsOf(node), [&](int value) { return values_[value].leaves; }) ||
           std::ranges::any_of(graph_.nodes[node].outputs, is_tapped);
  }

  StageSource MakeStage(std::vector<int> nodes, int level) {
    StageSource stage;
    for (const int node : nodes) {
      placements_[node].last_stage = level;
      for (const std::string& value : graph_.nodes[node].outputs) {
        if (taps_.contains(value)) stage.taps.push_back(value);
      }
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const int number : ReadsOf(placements_[nodes[i]])) {
        Value& value = values_[number];
        if (number == 0 || std::exchange(value.last_reader, level) == level) continue;
        Placement* const producer = value.producer < 0 ? nullptr : &placements_[value.producer];
        if (value.constant != nullptr) {
          stage.constants.emplace_back(value.name, value.constant);
        } else if (producer != nullptr && producer->repeatable) {
          if (std::exchange(producer->last_stage, level) != level) nodes.push_back(value.producer);
        } else if (producer == nullptr || producer->last_stage != level) {
          stage.inputs.emplace_back(value.name);
          stage.is_static.push_back(value.known != Known::kAtRun);
          value.leaves = true;
        }
      }
    }
    std::ranges::sort(nodes);
    for (const int node : nodes) stage.nodes.push_back(&graph_.nodes[node]);
    return stage;
  }

  // A value leaves the first stage that computes it.
  void DeclareOutputs(StageSource& stage) {
    for (const Node* node : stage.nodes) {
      for (const int number : OutputsOf(node - graph_.nodes.data())) {
        if (std::exchange(values_[number].leaves, false))
          stage.outputs.emplace_back(values_[number].name);
      }
    }
  }

  const Graph& graph_;
  const std::set<std::string>& taps_;
  NameNumbers numbers_;
  std::deque<std::vector<std::string>> captured_;  // Names that `numbers_` points to.
  std::vector<Value> values_;                      // The first is an omitted one.
  std::vector<Placement> placements_;
  std::vector<int> operands_;
  int last_level_ = 0;
};

}  // namespace

std::vector<Part> Partition(const Graph& graph, const std::set<std::string>& taps,
                            bool every_node_alone) {
  if (!every_node_alone) return Partitioner(graph, taps).MakeParts();
  std::vector<Part> parts;
  parts.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) parts.push_back({.node = &node});
  return parts;
}

}  // namespace octet::internal
