// The quantizer, driven by the public options.
#ifndef OCTET_TOOLKIT_QUANTIZE_QUANTIZER_H_
#define OCTET_TOOLKIT_QUANTIZE_QUANTIZER_H_

#include "octet/quantize.h"
#include "quant/algorithms/calibration.h"

namespace octet::internal {

QuantSettings SettingsOf(const QuantizeOptions& options);

// Refuses values out of range and settings that contradict each other.
absl::Status CheckQuantizing(const QuantizeOptions& options);

// Calibrate, with the statistics files that the options name to read and to write.
absl::StatusOr<Calibration> CalibrateAsAsked(const Graph& graph, const Dataset* data,
                                             const QuantizeOptions& options);

// All of Approach::kWeightOnly, with the metadata.
absl::StatusOr<QuantizedModel> QuantizeWeightsAsAsked(Graph graph, const Dataset* data,
                                                      const QuantizeOptions& options);

// Of the layers that have been tried alone so far.
void AddOutputSqnr(const Calibration& calibration, std::vector<LayerReport>& layers);

// Builds the calibration's plan in the format asked for, and adds the metadata.
absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_QUANTIZE_QUANTIZER_H_
