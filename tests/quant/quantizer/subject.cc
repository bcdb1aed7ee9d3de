#include "tests/quant/quantizer/subject.h"

#include <algorithm>
#include <cmath>

#include "engine/simplify.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/renaming.h"
#include "tests/support/onnx_text.h"
#include "toolkit/data/array_dataset.h"

namespace octet::internal {

Graph ModelFromText(const std::string& text, const std::map<std::string, Tensor>& constants) {
  Graph graph = Must(ImportModel(OnnxFromText(text)));
  int seed = 100;
  for (const Port& port : graph.inputs) {
    if (port.name == "x") continue;
    const Shape& shape = *port.shape;
    const float gain =
        shape.size() == 1
            ? 0.1F
            : std::sqrt(static_cast<float>(shape[shape.size() == 2 ? 1 : 0]) / Product(shape));
    graph.constants[port.name] = constants.contains(port.name) ? constants.at(port.name)
                                                               : Gaussian(++seed, shape, {gain}, 0);
  }
  std::erase_if(graph.inputs, [](const Port& port) { return port.name != "x"; });
  NamePool names(graph);
  for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, names);
  Must(Simplify(graph));
  return graph;
}

Tensor Gaussian(int seed, const Shape& shape, const std::vector<float>& gains, int axis) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Tensor tensor(DType::kFloat32, shape);
  const int64_t inner = Product(shape, axis + 1);
  float* values = tensor.data<float>();
  for (int64_t i = 0, size = tensor.size(); i < size; ++i)
    values[i] = normal(random) * gains[i / inner % shape[axis] % gains.size()];
  return tensor;
}

absl::StatusOr<QuantizedModel> QuantizeGraph(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options) {
  OCTET_ASSIGN_OR_RETURN(const Calibration calibration, CalibrateAsAsked(graph, data, options));
  return FinishModel(calibration, options);
}

absl::StatusOr<QuantizedModel> QuantizeWith(const Graph& graph, const Tensor& samples,
                                            QuantizeOptions options, int64_t batch) {
  if (options.threads == 0) options.threads = 1;
  const auto data = Must(MakeTensorDataset(graph.inputs, std::span(&samples, 1), {.batch = batch}));
  return QuantizeGraph(graph, data.get(), options);
}

Graph ThroughFile(const Graph& graph) {
  const std::string bytes = Must(ExportModel(graph));
  Must(CheckWithOnnx(bytes));
  Graph loaded = Must(ImportModel(bytes));
  Must(Simplify(loaded));
  return loaded;
}

int Outcomes::Int8Layers() const {
  return std::ranges::count_if(
      steps, [](const StepProfile& step) { return step.int8 && step.multiply_adds > 0; });
}

Outcomes RunOn(const Graph& graph, const Tensor& input) {
  Outcomes outcomes;
  outcomes.outputs = Must(Must(Session::Create(graph, {.threads = 1}))
                              ->Run(std::span(&input, 1), {.profile = &outcomes.steps}));
  return outcomes;
}

double SqnrOn(const Graph& quantized, const Graph& original, const Tensor& input) {
  return SqnrOf(RunOn(ThroughFile(quantized), input).outputs[0], RunOn(original, input).outputs[0]);
}

std::vector<const Node*> NodesOfType(const Graph& graph, std::string_view type) {
  std::vector<const Node*> nodes;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const Node& node : each.nodes) {
      if (node.Is(type)) nodes.push_back(&node);
    }
  });
  return nodes;
}

std::vector<std::vector<float>> ScalesOf(const Graph& graph) {
  std::vector<std::vector<float>> scales;
  for (const Node& node : graph.nodes) {
    if (node.Is("QuantizeLinear") || node.Is("DequantizeLinear"))
      scales.push_back(ToFloats(*graph.Constant(node.input(1))));
  }
  return scales;
}

const Tensor& LevelsOf(const Graph& graph, const Node& layer) {
  return *graph.Constant(GraphIndex(graph).Producer(layer.input(1), "DequantizeLinear")->input(0));
}

}  // namespace octet::internal
