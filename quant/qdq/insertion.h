// Writing the Q/DQ graph, with int8 weights and int32 biases.
#ifndef OCTET_QUANT_QDQ_INSERTION_H_
#define OCTET_QUANT_QDQ_INSERTION_H_

#include <vector>

#include "quant/qdq/placement.h"

namespace octet::internal {

// level = round((x * multiplier[c] + shift[c]) / scale) + zero_point, in [low, high].
struct Quantizer {
  float scale = 1;
  int32_t zero_point = 0;  // As for uint8; int8 stores 128 less.
  int32_t low = 0;
  int32_t high = 255;
  // Each is empty, or has an entry for each of the site's channels.
  std::vector<float> multipliers;
  std::vector<float> shifts;
  std::vector<int32_t> zero_points;  // They replace `zero_point`.

  // The entries of one of those vectors for a value's own channels.
  static std::vector<float> For(const QuantizedValue& value, const std::vector<float>& of_site);
};

struct QuantizedSite {
  Site site;
  Quantizer quantizer;
};

// What a layer must undo in its weights, and what it must leave in its output. Each vector is
// empty or has an entry for each channel.
struct LayerScaling {
  float input_scale = 0;  // 0 if the layer is not static.
  std::vector<float> input_multipliers;
  std::vector<float> input_shifts;
  std::vector<float> output_multipliers;
  const Quantizer* input_quantizer = nullptr;
};

struct FrozenTensor {
  Tensor levels;  // In the float tensor's shape; for a dynamic linear layer, [inputs, outputs].
  std::vector<float> scales;         // One for each output channel.
  std::vector<int32_t> zero_points;  // As for int8; uint8 stores 128 more.
};

struct FrozenLayer {
  std::vector<FrozenTensor> weights;  // A recurrent layer has W and R, the others one.
  std::vector<float> bias;  // Empty, or the whole bias: it replaces the node's and the group's.
};

// Supplies the numbers, while insertion takes care of the graph.
class Parameters {
 public:
  virtual ~Parameters() = default;
  virtual Quantizer QuantizerFor(const Site& site) = 0;
  virtual absl::StatusOr<FrozenLayer> Freeze(const Layer& layer, const LayerScaling& scaling) = 0;
};

// The model with the plan's int8 layers, subgraphs included. Inputs and outputs stay as they are. A
// value that keeps its name keeps its meaning.
absl::StatusOr<Graph> InsertQuantizers(const FloatModel& model, const QuantPlan& plan,
                                       Parameters& parameters);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_INSERTION_H_
