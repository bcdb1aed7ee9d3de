// Checking that a rewrite leaves a graph's results as they were.
#ifndef OCTET_TESTS_SUPPORT_SIMPLIFIED_H_
#define OCTET_TESTS_SUPPORT_SIMPLIFIED_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

// As ParseGraph, but an input whose name starts with a capital becomes a seeded random constant:
// over -1 to 1 if it is a float (0.5 to 2 if its name starts with P), otherwise over 0 to 100.
Graph ParseWithWeights(const std::string& text, int opset = 21);

// Runs a graph node by node on seeded inputs, floats over -4 to 4. A dynamic extent is 3.
std::vector<Tensor> RunOnSeededInputs(const Graph& graph);

// Expects a valid graph with the same ports and results as `original`.
void ExpectSameResults(const Graph& graph, const Graph& original, double tolerance = 2e-5);

// Simplifies a copy, and expects the same results from it.
Graph SimplifyAndCompare(const Graph& original);

// Exports a graph, has ONNX's full checker check it, and imports it again.
Graph ExportAndImport(const Graph& graph);

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_SIMPLIFIED_H_
