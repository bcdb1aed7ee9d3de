// TfIdfVectorizer, on integer tokens.
#ifndef OCTET_GRAPH_OPS_NGRAM_H_
#define OCTET_GRAPH_OPS_NGRAM_H_

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// The n-grams that are counted, as a tree in which each step is a token.
class NgramPool {
 public:
  struct Node {
    int64_t parent = -1;  // -1 in a free place of the table.
    int64_t token = 0;
    int64_t position = -1;  // In "ngram_indexes" and "weights", if an n-gram ends here.
  };
  static constexpr int64_t kRoot = INT64_MAX;

  // With room for this many tokens.
  explicit NgramPool(size_t tokens) : nodes_(std::bit_ceil(2 * tokens + 2)) {}

  void Add(std::span<const int64_t> ngram, int64_t position);
  // The number of the node that follows `parent`; that of a free place if there is none.
  int64_t Find(int64_t parent, int64_t token) const;
  const Node& node(int64_t number) const { return nodes_[number]; }

 private:
  std::vector<Node> nodes_;  // A hash table.
};

absl::StatusOr<NgramPool> ParseNgramPool(const Operator& op);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_NGRAM_H_
