// Quantizing a graph in memory: what octet::Quantize and the calibrate command share.
#ifndef OCTET_QUANT_API_QUANTIZER_H_
#define OCTET_QUANT_API_QUANTIZER_H_

#include "quant/algorithms/calibration.h"

namespace octet::internal {

// The metadata key under which a model records its settings, as a JSON object.
inline constexpr char kSettingsKey[] = "octet.settings";

// Builds the calibration's plan, records the settings, and saves the statistics if asked to.
absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options);

// Calibrate, then FinishModel.
absl::StatusOr<QuantizedModel> QuantizeGraph(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_QUANTIZER_H_
