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

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_EINSUM_H_
