// Noticing data that is scaled unlike the data that a model was calibrated on.
#ifndef OCTET_TOOLKIT_EVALUATE_CLIPPING_H_
#define OCTET_TOOLKIT_EVALUATE_CLIPPING_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

// Compares the first batches with the range of the model's first static quantizer, and of any other
// that reads an input. Returns a warning for each that clips heavily, or whose range lies idle.
absl::StatusOr<std::vector<std::string>> FindClipping(const Graph& graph, const Dataset& dataset,
                                                      int threads);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_CLIPPING_H_
