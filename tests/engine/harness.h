// Runs a graph with fused kernels and node by node, and compares the two.
#ifndef OCTET_TESTS_ENGINE_HARNESS_H_
#define OCTET_TESTS_ENGINE_HARNESS_H_

#include <string>
#include <vector>

#include "engine/session.h"
#include "tests/support/graphs.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {

// A graph of the given inputs and nodes, whose output is `y`. Inputs named w... become random
// constants, and `b = QDQ(a, scale, zero point)` and `b = DQ(w, scale)` stand for quantization
// nodes: a negative zero point means int8.
Graph MakeGraph(const std::string& inputs, std::string nodes);

struct Outcome {
  Tensor actual;
  Tensor expected;
  std::vector<StepProfile> profile;

  // The steps' operators, as in "Quantize Conv+Relu Reorder".
  std::string Steps() const;
};

// Runs on random inputs; integer ones are 0 or 1.
Outcome RunBothWays(const Graph& graph, SessionOptions options = {.threads = 2});

}  // namespace octet::internal

#endif  // OCTET_TESTS_ENGINE_HARNESS_H_
