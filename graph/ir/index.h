// Who writes and reads each value of one graph.
#ifndef OCTET_GRAPH_IR_INDEX_H_
#define OCTET_GRAPH_IR_INDEX_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "graph/ir/name_numbers.h"

namespace octet::internal {

// Built in linear time. It points into `graph.nodes`, and does not follow later edits.
class GraphIndex {
 public:
  explicit GraphIndex(const Graph& graph);

  const Graph& graph() const { return graph_; }
  size_t PositionOf(const Node& node) const { return &node - graph_.nodes.data(); }

  // Null for an input, a constant or a captured value; with `type`, also for another operator.
  const Node* Producer(const std::string& value, std::string_view type = "") const;

  // In graph order, each once, with the nodes whose subgraphs capture the value.
  std::span<const Node* const> Consumers(const std::string& value) const;

  // Graph outputs are pinned: they must exist as they are, so nothing fuses across them.
  bool IsPinned(const std::string& value) const;
  void Pin(const std::string& value);

  // The only reader of a value that is not pinned, if it has `type`; otherwise null.
  const Node* SoleConsumer(const std::string& value, std::string_view type = "") const;

 private:
  struct Uses {
    const Node* producer = nullptr;
    uint32_t first_consumer = 0;
    uint32_t consumer_count = 0;
    bool pinned = false;
  };
  int Enter(const std::string& value);
  const Uses& UsesOf(const std::string& value) const;

  const Graph& graph_;
  NameNumbers numbers_;
  std::vector<Uses> uses_;  // By number.
  std::vector<const Node*> consumers_;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_IR_INDEX_H_
