#include "tests/support/simplified.h"

#include <algorithm>
#include <cctype>
#include <random>

#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/ir/printer.h"
#include "graph/ir/verifier.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/renaming.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_text.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

Tensor Seeded(std::mt19937& random, const Port& port, double low, double high) {
  Shape shape = port.shape.value_or(Shape{3, 3});
  std::ranges::replace(shape, -1, 3);
  if (IsFloat(port.dtype)) return RandomTensor(random, shape, low, high, port.dtype);
  return RandomTensor(random, shape, 0, port.dtype == DType::kBool ? 1 : 100, port.dtype);
}

}  // namespace

Graph ParseWithWeights(const std::string& text, int opset) {
  Graph graph = ParseGraph(text, opset);
  std::mt19937 random(1);
  std::erase_if(graph.inputs, [&](const Port& port) {
    if (std::isupper(port.name[0]) == 0) return false;
    graph.constants[port.name] =
        port.name[0] == 'P' ? Seeded(random, port, 0.5, 2) : Seeded(random, port, -1, 1);
    return true;
  });
  NamePool names(graph);
  for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, names);
  return graph;
}

std::vector<Tensor> RunOnSeededInputs(const Graph& graph) {
  std::mt19937 random(2);
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const Port& port : graph.inputs) inputs.push_back(Seeded(random, port, -4, 4));
  return Must(Must(Session::Create(graph, {.threads = 1, .reference = true}))->Run(inputs));
}

void ExpectSameResults(const Graph& graph, const Graph& original, double tolerance) {
  SCOPED_TRACE(ToString(graph));
  Must(Verify(graph));
  const std::vector<Tensor> actual = RunOnSeededInputs(graph);
  const std::vector<Tensor> expected = RunOnSeededInputs(original);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(graph.outputs[i].name, original.outputs[i].name);
    EXPECT_TRUE(AllClose(actual[i], expected[i], tolerance, tolerance));
  }
}

Graph SimplifyAndCompare(const Graph& original) {
  Graph graph = original;
  Must(Simplify(graph));
  ExpectSameResults(graph, original);
  return graph;
}

Graph ExportAndImport(const Graph& graph) {
  const std::string bytes = Must(ExportModel(graph));
  Must(CheckWithOnnx(bytes));
  return Must(ImportModel(bytes));
}

}  // namespace octet::internal
