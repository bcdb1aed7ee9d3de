#include "graph/ir/index.h"

namespace octet::internal {
namespace {

const Node* IfType(const Node* node, std::string_view type) {
  return node != nullptr && (type.empty() || node->Is(type)) ? node : nullptr;
}

}  // namespace

GraphIndex::GraphIndex(const Graph& graph) : graph_(graph) {
  uses_.reserve(graph.nodes.size() + graph.constants.size());
  for (const Node& node : graph.nodes) {
    for (const std::string& value : ValuesRead(node)) {
      auto& consumers = uses_[value].consumers;
      if (consumers.empty() || consumers.back() != &node) consumers.push_back(&node);
    }
    for (const std::string& value : node.outputs) {
      if (!value.empty()) uses_[value].producer = &node;
    }
  }
  for (const Port& port : graph.outputs) Pin(port.name);
}

const GraphIndex::Uses& GraphIndex::UsesOf(const std::string& value) const {
  static const Uses unused;
  const auto found = uses_.find(value);
  return found == uses_.end() ? unused : found->second;
}

const Node* GraphIndex::Producer(const std::string& value, std::string_view type) const {
  return IfType(UsesOf(value).producer, type);
}

std::span<const Node* const> GraphIndex::Consumers(const std::string& value) const {
  return UsesOf(value).consumers;
}

bool GraphIndex::IsPinned(const std::string& value) const { return UsesOf(value).pinned; }

const Node* GraphIndex::SoleConsumer(const std::string& value, std::string_view type) const {
  const Uses& uses = UsesOf(value);
  return uses.pinned || uses.consumers.size() != 1 ? nullptr : IfType(uses.consumers[0], type);
}

}  // namespace octet::internal
