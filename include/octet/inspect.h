// Describing a model file, and changing its float precision.
#ifndef OCTET_INSPECT_H_
#define OCTET_INSPECT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octet/model.h"
#include "octet/result.h"

namespace octet {

// The weights of one convolution, matrix product, recurrent layer or table.
struct WeightInfo {
  std::string node;
  std::string operation;
  DType dtype = DType::kUndefined;  // As stored.
  Shape shape;
  int64_t zeros = 0;
  std::string name;  // Of the stored tensor.
  // Of the values that it stands for, after any DequantizeLinear.
  double mean = 0;
  double standard_deviation = 0;
  double mean_magnitude = 0;
};

// As in LayerReport of <octet/quantize.h>.
struct LayerError {
  std::string node;
  std::optional<double> output_sqnr_db;
  std::optional<double> input_sqnr_db;
  std::optional<double> weight_sqnr_db;
};

struct ModelInfo {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::map<std::string, int64_t> operators;  // Nodes by type, with those of subgraphs.
  std::vector<WeightInfo> weights;           // In graph order. Shared ones appear once.
  int64_t constant_bytes = 0;
  std::map<std::string, std::string> metadata;
  std::vector<LayerError> worst_layers;  // Worst first, if Octet quantized the model.
};

OCTET_API Result<ModelInfo> Inspect(const std::string& model_path);

// Of the file and its external data; 0 for a pipe or device.
OCTET_API int64_t ModelBytes(const std::string& model_path);

// "float32", "int8" and so on.
OCTET_API std::string_view DTypeName(DType dtype);

enum class FloatPrecision { kFloat32, kBFloat16 };

// Writes the simplified model in that precision. Inputs and outputs keep their names and types.
OCTET_API Result<void> Convert(const std::string& model_path, FloatPrecision precision,
                               const std::string& output_path);

}  // namespace octet

#endif  // OCTET_INSPECT_H_
