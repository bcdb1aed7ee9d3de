// Slice, Split and Concat.
#ifndef OCTET_GRAPH_OPS_SLICE_H_
#define OCTET_GRAPH_OPS_SLICE_H_

#include <cstdint>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// Indices start, start + step, ..., all within the axis. With fewer than two, the step is 1.
struct SliceRange {
  int64_t start, step, count;
};

// One range per axis of the input of a Slice.
absl::StatusOr<std::vector<SliceRange>> ParseSlice(Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_SLICE_H_
