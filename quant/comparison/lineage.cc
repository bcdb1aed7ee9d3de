#include "quant/comparison/lineage.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

namespace octet::internal {
namespace {

bool IsLayer(const Node& node) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"Conv", "ConvTranspose", "MatMul", "Gemm", "LSTM", "GRU"},
      [&](const char* type) { return node.Is(type); });
}

bool ReadsOnlyShapes(const Node& node) {
  return (FindDefinition(node.op.type)->traits & OpDefinition::kShapeOnly) != 0;
}

bool Suppresses(const Node& node) {
  return node.Is("NonMaxSuppression") ||
         std::ranges::any_of(node.op.attributes, [](const auto& attribute) {
           const auto* body = std::get_if<Subgraph>(&attribute.second);
           return body != nullptr && std::ranges::any_of((*body)->nodes, Suppresses);
         });
}

struct Lineage {
  std::set<int64_t> counts;
  bool ranked = false;
  bool suppressed = false;
  bool filtered = false;    // After the ranking, or by a K that is not constant.
  bool recomputed = false;  // By a layer after the ranking, as among a mixture of experts.

  void Join(const Lineage& other) {
    counts.insert(other.counts.begin(), other.counts.end());
    ranked |= other.ranked;
    suppressed |= other.suppressed;
    filtered |= other.filtered;
    recomputed |= other.recomputed;
  }
};

}  // namespace

std::vector<Selection> SelectionsOf(const Graph& graph) {
  std::unordered_map<std::string, Lineage> lineages;
  for (const Node& node : graph.nodes) {
    if (ReadsOnlyShapes(node)) continue;
    Lineage lineage;
    for (const std::string& value : ValuesRead(node)) lineage.Join(lineages[value]);
    lineage.suppressed |= Suppresses(node);
    if (node.Is("TopK")) {
      const Tensor* count = graph.Constant(node.input(1));
      const bool is_fixed = count != nullptr && count->size() == 1;
      if (is_fixed) lineage.counts.insert(ToInts(*count)[0]);
      lineage.ranked = true;
      lineage.filtered = !is_fixed;
      lineage.recomputed = false;
    } else if (lineage.ranked) {
      lineage.filtered |= node.Is("NonZero") || node.Is("Compress");
      lineage.recomputed |= IsLayer(node);
    }
    for (const std::string& value : node.outputs) lineages[value] = lineage;
  }
  std::vector<Selection> selections;
  for (const Port& port : graph.outputs) {
    const Lineage& lineage = lineages[port.name];
    selections.push_back(
        {lineage.counts, lineage.suppressed || (lineage.filtered && !lineage.recomputed)});
  }
  return selections;
}

std::vector<std::string> LayersThatDecideLengths(const Graph& graph) {
  std::unordered_set<std::string> deciding;
  std::vector<std::string> layers;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (ReadsOnlyShapes(node)) continue;
    if (std::ranges::any_of(node.outputs,
                            [&](const std::string& value) { return deciding.contains(value); })) {
      for (std::string& value : ValuesRead(node)) deciding.insert(std::move(value));
      if (IsLayer(node)) layers.push_back(node.name);
    }
    const bool first_decides = node.Is("NonZero") || node.Is("Unique") || node.Is("Loop");
    const uint32_t inputs = FindDefinition(node.op.type)->value_inputs | (first_decides ? 1 : 0) |
                            (node.Is("Compress") ? 2 : 0);
    for (size_t i = 0; i < std::min<size_t>(node.inputs.size(), 32); ++i) {
      if ((inputs >> i & 1) != 0 && !node.inputs[i].empty()) deciding.insert(node.inputs[i]);
    }
  }
  std::ranges::reverse(layers);
  return layers;
}

}  // namespace octet::internal
