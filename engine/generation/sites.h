// Finds the attentions whose keys and values come from a graph's inputs. This looks at no shape:
// attention_setup.h checks with each call that the nodes do what they seem to.
#ifndef OCTET_ENGINE_GENERATION_SITES_H_
#define OCTET_ENGINE_GENERATION_SITES_H_

#include <string>
#include <vector>

#include "graph/ir/index.h"

namespace octet::internal {

// A node on the way of a cache or of the scores, and its input that holds them.
struct Hop {
  const Node* node;
  size_t operand;

  const std::string& from() const { return node->input(operand); }
};

// past -> [Concat with the new ones, which is an output] -> [repeats, transposes, scales] ->
struct CacheRoute {
  size_t input = 0;     // Among the graph's.
  std::string past;     // That input.
  std::string fresh;    // Empty if the cache is only read.
  std::string present;  // A graph output. For a cache that is only read, a copy of it, or empty.
  const Node* joiner = nullptr;  // What writes `present`.
  std::vector<Hop> hops;
  Hop reader{};

  // The value that holds all positions, before the hops.
  const std::string& whole() const { return fresh.empty() ? past : present; }
};

// Either an Attention, or
//   MatMul(query [* s], keys) -> [* s] -> [Where] -> [Add]... -> Softmax -> [NaN to 0] -> MatMul
struct AttentionSite {
  std::string query;
  float query_scale = 1;
  CacheRoute keys;
  CacheRoute values;
  std::vector<Hop> scores;  // From the first product to the Softmax.
  bool zero_masked_rows = false;
  bool halves = false;             // As in AttentionCall.
  std::vector<const Node*> nodes;  // All that the kernel replaces.

  const Node& last() const { return *values.reader.node; }
  // What a call needs besides the query, the new keys and the new values: masks, scales, shapes.
  std::vector<std::string> Parameters() const;
};

// Whether the node reads nothing of its input but the shape.
bool ReadsShapeOnly(const Node& node);

// The axis along which `output` is `input` with new positions after it; -1 if it is not that.
int GrowingAxis(const GraphIndex& index, const Port& input, const std::string& output);

// Empty unless some cache grows, and all that grow belong to a site.
std::vector<AttentionSite> FindAttentionSites(const GraphIndex& index);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_SITES_H_
