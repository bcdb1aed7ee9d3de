// Einstein summation.
#ifndef OCTET_GRAPH_OPS_EINSUM_H_
#define OCTET_GRAPH_OPS_EINSUM_H_

#include <map>
#include <string>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// An equation with one label for each axis. The axes under an ellipsis get labels of their own,
// which sort before the letters.
struct Einsum {
  std::vector<std::string> inputs;
  std::string output;
  std::map<char, int64_t> extents;  // An operand may have 1 instead, which broadcasts.

  Shape ShapeOf(std::string_view labels) const;
};

absl::StatusOr<Einsum> ParseEinsum(const Operator& op, Inputs inputs);

// The labels of `all` that are in `set`, or those that are not; each once.
std::string SelectLabels(std::string_view all, std::string_view set, bool inside);

// The part that each label plays when two terms are multiplied as batches of matrices.
struct ProductLabels {
  std::string batch;
  std::string rows;
  std::string columns;
  std::string depth;  // All that are not `needed`.
};

ProductLabels SortLabels(const std::string& a, const std::string& b, std::string_view needed);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_EINSUM_H_
