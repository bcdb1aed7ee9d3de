// Convolutions and linear layers as the matrices that pruning fits.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_LAYERS_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_LAYERS_H_

#include <optional>
#include <span>
#include <vector>

#include "toolkit/train/variables.h"

namespace octet::internal {

struct PrunableLayer {
  Node node;  // The first that reads the weight.
  Variable* weight = nullptr;
  int64_t groups = 1;
  int64_t rows = 0;    // The output channels of all groups.
  int64_t inputs = 0;  // The input channels of one.
  int64_t taps = 1;
  // Whether the weight multiplies this node's input alone. If not, nothing makes up for its zeros.
  bool can_be_fitted = false;
  // What takes up the mean error, if anything may: the layer's bias, or else the normalization
  // after it.
  Variable* bias = nullptr;
  std::optional<Node> norm;

  int64_t columns() const { return inputs * taps; }
  // A tensor in the layout of the weight as [rows, inputs, taps], and back. It may share storage.
  Tensor ToRows(const Tensor& stored) const;
  Tensor FromRows(const Tensor& rows) const;
  // What a change of the weights adds to each output, for inputs of these means.
  std::vector<float> MeanResponse(const Tensor& change, std::span<const float> means) const;
  // Takes new weights, as rows, and keeps the means of the outputs. `means` may be empty.
  void Replace(const Tensor& fitted, std::span<const float> means, Variables& variables) const;
};

// For variables of the role kWeight. `graph` is what TakeVariables left. With `with_biases`, a
// layer that has no bias of its own gets one.
std::vector<PrunableLayer> FindPrunableLayers(std::span<Variable* const> weights, bool with_biases,
                                              Graph& graph, Variables& variables);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_LAYERS_H_
