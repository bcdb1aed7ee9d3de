// The quantizer's choices, and what it reports. <octet/quantize.h> has the functions.
#ifndef OCTET_QUANTIZATION_H_
#define OCTET_QUANTIZATION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace octet {

enum class Approach {
  kStatic,   // Activation ranges come from calibration data.
  kDynamic,  // Linear and recurrent layers find them at run time, row by row. Needs no data.
  kAuto,     // Static where the operator and the data allow it, otherwise dynamic.
  // Only the weights of linear layers and tables, in groups. Data is optional, and improves them.
  kWeightOnly,
};

// How a range is chosen.
enum class RangeMethod { kAuto, kMinMax, kPercentile, kEntropy, kMse };

// How much time may go into accuracy.
enum class Effort {
  kFast,     // Ranges only.
  kDefault,  // All algorithms, in at most 10 times the float model's time over the data.
  kBest,     // More samples for fitting, and more trials.
};

// Where the file will run.
enum class Target {
  kPortable,  // Weights are bounded so that sums are exact and fast on every x86 CPU.
  kVnni,      // Full-range weights, for x86 with VNNI or AMX, and for Arm.
  kTensorRt,  // Symmetric int8 throughout, and float biases.
};

enum class ModelFormat { kQdq, kQOperator };

// The stored types of activations and of weights.
enum class IntegerTypes { kU8S8, kS8S8, kU8U8 };

enum class Precision { kInt8Static, kInt8Dynamic, kBFloat16, kFloat32, kWeightOnly };
enum class Scheme { kSymmetric, kAsymmetric };
enum class Granularity { kPerTensor, kPerChannel };

// For a layer's weights or its input. What is unset is left as it was.
struct TensorSettings {
  std::optional<Scheme> scheme;  // By default weights are symmetric, and activations are not.
  // By default weights are per channel, and so are the inputs of depthwise convolutions.
  std::optional<Granularity> granularity;
  std::optional<RangeMethod> method;  // Weights take kAuto, kMinMax or kMse.
  std::optional<int> bits;            // 2 to 8, stored in 8-bit tensors.
};

// Settings for some of the nodes.
struct NodeRule {
  // A node's name in the source file, an operator type, or else a regular expression that matches
  // whole names. Matching nothing is an error. Empty stands for every node.
  std::string match;
  std::optional<Precision> precision;  // If set, Octet does not overrule it for speed or accuracy.
  TensorSettings weight;
  TensorSettings activation;
};

// What became of one node with multiply-adds or a table.
struct LayerReport {
  std::string name;
  std::string type;
  std::vector<std::string> merged;  // The source file's other nodes that run as part of it.
  Precision precision = Precision::kFloat32;
  std::string reason;         // Why it is not int8, or not static; otherwise empty.
  int64_t multiply_adds = 0;  // Per sample; without statistics, per output position.

  // For int8 and weight-only layers.
  int weight_bits = 0;
  int safe_group = 0;  // How many weights together cannot saturate; 1 is no bound.
  std::optional<double> weight_sqnr_db;

  // For static int8 layers.
  std::string input;  // The quantized tensor.
  int activation_bits = 0;
  RangeMethod method = RangeMethod::kAuto;
  bool channels_scaled = false;  // Its channels have ranges of their own.
  float low = 0;                 // The values that the input's levels span, over all channels.
  float high = 0;
  std::optional<double> input_sqnr_db;  // Over the calibration data.

  // The model's output SQNR with only this layer in int8, where that was measured.
  std::optional<double> output_sqnr_db;
};

struct QuantizeReport {
  std::vector<LayerReport> layers;  // In graph order.
  double int8_mac_share = 0;        // 0 to 1.
  int64_t samples = 0;              // Behind the statistics.
  std::vector<std::string> warnings;
};

}  // namespace octet

#endif  // OCTET_QUANTIZATION_H_
