// Inputs for timing a model when there is no data.
#ifndef OCTET_TOOLKIT_EVALUATE_RANDOM_INPUTS_H_
#define OCTET_TOOLKIT_EVALUATE_RANDOM_INPUTS_H_

#include <span>
#include <vector>

#include "graph/ir/graph.h"
#include "octet/model.h"

namespace octet::internal {

// One tensor per input, the same every time. Shapes are as BenchmarkOptions::shapes says; an extent
// given for a named dimension holds wherever that name appears. Floats lie in 0..1, bytes span
// their range, indices stay within the table that they look up, and other integers are 1, or 0
// where the name says that they are token types.
absl::StatusOr<std::vector<Tensor>> RandomInputs(const Graph& graph,
                                                 std::span<const InputShape> shapes = {},
                                                 int64_t batch = 0);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_RANDOM_INPUTS_H_
