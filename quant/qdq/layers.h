// A float model as the quantizer sees it: layers, and the statistics of the values between them.
#ifndef OCTET_QUANT_QDQ_LAYERS_H_
#define OCTET_QUANT_QDQ_LAYERS_H_

#include <string>
#include <vector>

#include "graph/ir/index.h"
#include "graph/passes/fusion_groups.h"
#include "kernels/saturation.h"
#include "quant/calibration/statistics.h"

namespace octet::internal {

// A node with multiply-adds or a table, and the nodes that are fused into it.
struct Layer {
  enum Kind { kConv, kConvTranspose, kLinear, kRecurrent, kEmbedding };

  Kind kind = kLinear;
  const Graph* graph = nullptr;  // The one that holds it.
  FusionGroup group;
  std::string obstacle;  // Why it cannot be int8. If it is set, what follows may be missing.
  Tensor weights;        // As the graph holds them; for a recurrent layer, W.
  LayerGeometry geometry;
  int64_t multiply_adds = 0;  // Per sample; without statistics, per output position.
  bool is_nested = false;     // In a subgraph.

  const Node& node() const { return group.layer(); }
  const std::string& name() const { return node().name; }
  const std::string& input() const { return node().input(0); }
  int64_t input_channels() const { return geometry.input_channels * geometry.groups; }
  int64_t output_channels() const { return geometry.output_channels * geometry.groups; }
  int64_t taps() const { return Product(geometry.kernel); }
  int channel_axis() const { return is_convolution() ? 1 : -1; }  // Of its input.
  bool is_convolution() const { return kind == kConv || kind == kConvTranspose; }
  // Whether its input can be quantized with calibrated ranges, and at run time.
  bool can_be_static() const { return obstacle.empty() && (is_convolution() || kind == kLinear); }
  bool can_be_dynamic() const {
    return obstacle.empty() && (kind == kLinear || kind == kRecurrent);
  }
  // Whether it reads zeros beyond its input's edges.
  bool is_padded() const;
  // For each output channel of a static layer, the node's bias and the group's together.
  std::vector<double> Bias() const;
};

// One graph or subgraph.
struct Scope {
  explicit Scope(const Graph& graph) : index(graph) {}

  GraphIndex index;
  std::vector<Layer> layers;  // In graph order.

  const Graph& graph() const { return index.graph(); }
};

// Immutable. Its layers point into its graph, so it is neither copied nor moved.
class FloatModel {
 public:
  // `graph` has been simplified. `statistics` may hold only shapes, or nothing.
  FloatModel(Graph graph, Statistics statistics);
  FloatModel(const FloatModel&) = delete;
  FloatModel& operator=(const FloatModel&) = delete;

  const Graph& graph() const { return graph_; }
  const Statistics& statistics() const { return statistics_; }
  const std::vector<Scope>& scopes() const { return scopes_; }  // The outermost first.
  const std::vector<const Layer*>& layers() const { return layers_; }

  // Null unless the value is float32 and the probe computed it.
  const Shape* ShapeOf(const std::string& value) const;
  // Null unless the value was observed and held a finite number.
  const TensorStatistics* StatisticsOf(const std::string& value) const;
  // The same for a layer's input, if it has a histogram for each of the layer's input channels.
  const TensorStatistics* InputChannelsOf(const Layer& layer) const;
  // For the graph or one of its subgraphs.
  const Scope& ScopeOf(const Graph& graph) const;

 private:
  Graph graph_;
  Statistics statistics_;
  std::vector<Scope> scopes_;
  std::vector<const Layer*> layers_;
};

// The values whose statistics some plan may need. It takes only shapes to find them.
std::vector<ObservedValue> ValuesToObserve(const FloatModel& model);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_LAYERS_H_
