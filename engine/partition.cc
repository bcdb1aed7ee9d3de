#include "engine/partition.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/index.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// When a value is known.
enum class Known { kAtLoad, kWithShapes, kAtRun };

class Partitioner {
 public:
  Partitioner(const Graph& graph, const std::set<std::string>& taps)
      : graph_(graph), taps_(taps), index_(graph), placements_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) Place(node);
  }

  std::vector<Part> MakeParts() {
    std::map<int, std::vector<const Node*>> staged;
    std::map<int, std::vector<const Node*>> alone;
    for (const Node& node : graph_.nodes) {
      const Placement& placement = PlacementOf(node);
      if (placement.alone) alone[placement.level].push_back(&node);
      if (!placement.alone && (!placement.repeatable || IsReadOutsideStages(node)))
        staged[placement.level].push_back(&node);
    }
    std::vector<Part> parts;
    for (int level = 0; level <= last_level_; ++level) {
      if (staged.contains(level)) parts.push_back(MakeStage(staged[level]));
      for (const Node* node : alone[level]) parts.push_back({.node = node});
    }
    DeclareStageOutputs(parts);
    return parts;
  }

 private:
  struct Placement {
    int level = 0;  // The stage that it belongs to or, if alone, follows.
    Known known = Known::kAtLoad;
    bool alone = false;
    // Copied into each stage that reads it, so that no cut parts a layer from its quantized
    // operands.
    bool repeatable = false;
  };

  const Placement& PlacementOf(const Node& node) const {
    return placements_[index_.PositionOf(node)];
  }

  Known KnownOf(const std::string& value) const {
    if (value.empty() || graph_.Constant(value) != nullptr) return Known::kAtLoad;
    const Node* producer = index_.Producer(value);
    return producer == nullptr ? Known::kAtRun : PlacementOf(*producer).known;
  }

  void Place(const Node& node) {
    const OpDefinition& definition = *FindDefinition(node.op.type);
    Placement placement;
    for (const std::string& value : ValuesRead(node)) {
      placement.known = std::max(placement.known, KnownOf(value));
      if (const Node* producer = index_.Producer(value)) {
        placement.level = std::max(
            placement.level, PlacementOf(*producer).level + (PlacementOf(*producer).alone ? 1 : 0));
      }
    }
    if ((definition.traits & OpDefinition::kShapeOnly) != 0)
      placement.known = std::min(placement.known, Known::kWithShapes);
    if ((definition.traits & OpDefinition::kRandom) != 0 ||
        FindPortableKernel(node.op.type) == nullptr)
      placement.known = Known::kAtRun;
    placement.alone = definition.infer == nullptr && placement.known == Known::kAtRun;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      placement.alone |= definition.NeedsValueOf(i) && KnownOf(node.inputs[i]) == Known::kAtRun;
    placement.repeatable =
        !placement.alone && (placement.known == Known::kAtLoad || node.Is("DequantizeLinear"));
    last_level_ = std::max(last_level_, placement.level);
    placements_[index_.PositionOf(node)] = placement;
  }

  bool IsReadOutsideStages(const Node& node) const {
    const auto is_alone = [this](const Node* reader) { return PlacementOf(*reader).alone; };
    return std::ranges::any_of(node.outputs, [&](const std::string& value) {
      return index_.IsPinned(value) || taps_.contains(value) ||
             std::ranges::any_of(index_.Consumers(value), is_alone);
    });
  }

  Part MakeStage(std::vector<const Node*> nodes) const {
    Part part;
    for (const Node* node : nodes) {
      for (const std::string& value : node->outputs) {
        if (taps_.contains(value)) part.taps.insert(value);
      }
    }
    std::unordered_set<const Node*> members(nodes.begin(), nodes.end());
    std::unordered_set<std::string> declared;
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const std::string& value : ValuesRead(*nodes[i])) {
        const Node* producer = index_.Producer(value);
        if (const Tensor* constant = graph_.Constant(value)) {
          part.stage.constants[value] = *constant;
        } else if (producer != nullptr && PlacementOf(*producer).repeatable) {
          if (members.insert(producer).second) nodes.push_back(producer);
        } else if (!members.contains(producer) && declared.insert(value).second) {
          part.stage.inputs.push_back({value});
          part.is_static.push_back(KnownOf(value) != Known::kAtRun);
        }
      }
    }
    std::sort(nodes.begin(), nodes.end());
    for (const Node* node : nodes) part.stage.nodes.push_back(*node);
    return part;
  }

  // A value leaves the first stage that computes it.
  void DeclareStageOutputs(std::vector<Part>& parts) const {
    std::unordered_set<std::string> wanted;
    for (const Port& port : graph_.outputs) wanted.insert(port.name);
    for (const Part& part : parts) {
      for (const Port& port : part.stage.inputs) wanted.insert(port.name);
      if (part.node == nullptr) continue;
      for (const std::string& value : ValuesRead(*part.node)) wanted.insert(value);
    }
    for (Part& part : parts) {
      for (const Node& node : part.stage.nodes) {
        for (const std::string& value : node.outputs) {
          if (wanted.erase(value) > 0) part.stage.outputs.push_back({value});
        }
      }
    }
  }

  const Graph& graph_;
  const std::set<std::string>& taps_;
  const GraphIndex index_;
  std::vector<Placement> placements_;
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
