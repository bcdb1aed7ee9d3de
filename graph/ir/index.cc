#include "graph/ir/index.h"

#include <utility>

namespace octet::internal {
namespace {

const Node* IfType(const Node* node, std::string_view type) {
  return node != nullptr && (type.empty() || node->Is(type)) ? node : nullptr;
}

}  // namespace

GraphIndex::GraphIndex(const Graph& graph)
    : graph_(graph), numbers_(graph.nodes.size() + graph.constants.size()) {
  uses_.reserve(graph.nodes.size() + graph.constants.size() + graph.inputs.size());
  std::vector<std::pair<int, const Node*>> reads;
  std::vector<const Node*> last_reader;
  for (const Node& node : graph.nodes) {
    for (const std::string& value : ValuesRead(node)) {
      const int number = Enter(value);
      last_reader.resize(uses_.size());
      if (std::exchange(last_reader[number], &node) == &node) continue;
      reads.emplace_back(number, &node);
      ++uses_[number].consumer_count;
    }
    for (const std::string& value : node.outputs) {
      if (!value.empty()) uses_[Enter(value)].producer = &node;
    }
  }
  uint32_t room = 0;
  for (Uses& uses : uses_) {
    uses.first_consumer = room;
    room += std::exchange(uses.consumer_count, 0);
  }
  consumers_.resize(room);
  for (const auto& [number, node] : reads)
    consumers_[uses_[number].first_consumer + uses_[number].consumer_count++] = node;
  for (const Port& port : graph.outputs) Pin(port.name);
}

int GraphIndex::Enter(const std::string& value) {
  const auto [number, is_new] = numbers_.Add(value);
  if (is_new) uses_.emplace_back();
  return number;
}

const GraphIndex::Uses& GraphIndex::UsesOf(const std::string& value) const {
  static const Uses unused;
  const int number = numbers_.Find(value);
  return number < 0 ? unused : uses_[number];
}

const Node* GraphIndex::Producer(const std::string& value, std::string_view type) const {
  return IfType(UsesOf(value).producer, type);
}

std::span<const Node* const> GraphIndex::Consumers(const std::string& value) const {
  const Uses& uses = UsesOf(value);
  return std::span(consumers_).subspan(uses.first_consumer, uses.consumer_count);
}

void GraphIndex::Pin(const std::string& value) { uses_[Enter(value)].pinned = true; }

bool GraphIndex::IsPinned(const std::string& value) const { return UsesOf(value).pinned; }

const Node* GraphIndex::SoleConsumer(const std::string& value, std::string_view type) const {
  const Uses& uses = UsesOf(value);
  if (uses.pinned || uses.consumer_count != 1) return nullptr;
  return IfType(consumers_[uses.first_consumer], type);
}

}  // namespace octet::internal
