// A small float model with data, to quantize and to examine.
#ifndef OCTET_TESTS_QUANT_QUANTIZER_SUBJECT_H_
#define OCTET_TESTS_QUANT_QUANTIZER_SUBJECT_H_

#include <map>
#include <random>
#include <string>
#include <vector>

#include "engine/session.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"
#include "toolkit/quantize/quantizer.h"

namespace octet::internal {

// The model's one input is "x". Other declared inputs become constants: those in `constants`, or
// else seeded values that keep activations near 1.
Graph ModelFromText(const std::string& text, const std::map<std::string, Tensor>& constants = {});

// Normally distributed. Slice i of `axis` is multiplied by gains[i % gains.size()].
Tensor Gaussian(int seed, const Shape& shape, const std::vector<float>& gains = {1}, int axis = 1);

// Calibrate, then FinishModel.
absl::StatusOr<QuantizedModel> QuantizeGraph(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options);
absl::StatusOr<QuantizedModel> QuantizeWith(const Graph& graph, const Tensor& samples,
                                            QuantizeOptions options = {}, int64_t batch = 0);

// Passes the graph through ONNX's checker and a file's bytes, as a user's model would go.
Graph ThroughFile(const Graph& graph);

struct Outcomes {
  std::vector<Tensor> outputs;
  std::vector<StepProfile> steps;

  int Int8Layers() const;
};
Outcomes RunOn(const Graph& graph, const Tensor& input);

// Of the first output.
double SqnrOn(const Graph& quantized, const Graph& original, const Tensor& input);

std::vector<const Node*> NodesOfType(const Graph& graph, std::string_view type);

// The scale of each QuantizeLinear and DequantizeLinear, in graph order.
std::vector<std::vector<float>> ScalesOf(const Graph& graph);

// The levels behind input 1 of a layer.
const Tensor& LevelsOf(const Graph& graph, const Node& layer);

}  // namespace octet::internal

#endif  // OCTET_TESTS_QUANT_QUANTIZER_SUBJECT_H_
