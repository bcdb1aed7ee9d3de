// The part of planning that depends on no shape, done once for each stage.
#ifndef OCTET_ENGINE_LOWERING_STAGE_H_
#define OCTET_ENGINE_LOWERING_STAGE_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/lowering/stage_source.h"
#include "graph/ir/graph.h"

namespace octet::internal {

// A stage names its values "1", "2" and so on, so that tables can stand in for maps. "" is 0.
inline int NumberOf(const std::string& value) {
  int number = 0;
  for (const char digit : value) number = 10 * number + (digit - '0');
  return number;
}

// GraphIndex's answers, in a table.
class StageIndex {
 public:
  // `graph` must outlive it. Its outputs are pinned, and so are `taps`.
  StageIndex(const Graph& graph, size_t value_count, std::span<const std::string> taps);
  StageIndex(const StageIndex&) = delete;
  StageIndex& operator=(const StageIndex&) = delete;

  size_t PositionOf(const Node& node) const { return &node - nodes_; }

  const Node* Producer(const std::string& value, std::string_view type = "") const {
    return OfType(Of(value).producer, type);
  }
  const Node* SoleConsumer(const std::string& value, std::string_view type = "") const {
    return OfType(Of(value).sole_consumer, type);
  }
  std::span<const Node* const> Consumers(const std::string& value) const {
    return {consumers_.data() + Of(value).first_consumer, Of(value).consumer_count};
  }
  bool IsPinned(const std::string& value) const { return Of(value).pinned; }

 private:
  struct Entry {
    const Node* producer = nullptr;
    const Node* sole_consumer = nullptr;
    uint32_t first_consumer = 0;
    uint32_t consumer_count = 0;
    bool pinned = false;
  };
  const Entry& Of(const std::string& value) const { return entries_[NumberOf(value)]; }
  static const Node* OfType(const Node* node, std::string_view type) {
    return type.empty() || (node != nullptr && node->Is(type)) ? node : nullptr;
  }

  const Node* nodes_;
  std::vector<const Node*> consumers_;
  std::vector<Entry> entries_;
};

// A graph without control flow or data-dependent shapes, with all that is constant computed.
// Quantized and bfloat16 weights stay behind their decoder: a DequantizeLinear or a Cast.
struct Stage {
  // A node whose outputs must be worked out for each set of input shapes.
  struct Derivation {
    const Node* node;
    bool computes;  // Its values follow from the shapes. Otherwise only its types do.
    // Nodes of one kind give the same results if their varying inputs are the same.
    int kind;
    int first_operand;  // In `operands`: the numbers of the varying inputs, then of the outputs.
    int varying_inputs;
    int outputs;
  };

  // `source` must outlive it.
  static absl::StatusOr<std::unique_ptr<const Stage>> Prepare(const StageSource& source);

  Graph graph;  // The nodes that run, and the decoders.
  std::optional<StageIndex> index;
  std::vector<Node> other_nodes;  // Shape arithmetic, and nodes of which only a shape is read.
  std::vector<std::string> taps;

  // By value.
  std::vector<const std::string*> source_names;
  std::vector<Tensor> fixed;  // A constant, or a decoder's type; undefined if it varies.
  std::vector<bool> is_decoded;
  std::vector<bool> is_tapped;

  std::vector<Derivation> derivations;  // In order.
  std::vector<int> operands;
  int kind_count = 0;

  // The values whose extents patterns depend on.
  std::vector<std::pair<int, int>> broadcasts;  // An operand of an Add or Mul, and the result.
  std::vector<int> varying_weights;             // Of convolutions.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_STAGE_H_
