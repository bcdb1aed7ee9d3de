// Quantizing a graph in memory: what octet::Quantize and the calibrate command share.
#ifndef OCTET_QUANT_API_QUANTIZER_H_
#define OCTET_QUANT_API_QUANTIZER_H_

#include "quant/algorithms/calibration.h"

namespace octet::internal {

// Builds the calibration's plan, adds the metadata, and saves the statistics if asked to.
absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options);

// Calibrate, then FinishModel.
absl::StatusOr<QuantizedModel> QuantizeGraph(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_QUANTIZER_H_
