// Which layers cause a quantized model's error.
#ifndef OCTET_TOOLKIT_QUANTIZE_BLAME_H_
#define OCTET_TOOLKIT_QUANTIZE_BLAME_H_

#include <string>
#include <vector>

#include "quant/algorithms/calibration.h"
#include "quant/algorithms/sensitivity.h"

namespace octet::internal {

// MeasureSensitivity of the calibration's plan on all of `data`, for about `seconds`. What it
// learns of single layers goes into `layer_sqnr_db`.
absl::StatusOr<std::vector<Sensitivity>> MeasureLayerErrors(Calibration& calibration,
                                                            const Dataset& data, double seconds,
                                                            double least_share,
                                                            const Workspace& workspace);

// The end of a warning: the worst of `layers`, which come first, and the remedy.
std::string BlameForError(const std::vector<Sensitivity>& layers);

// The same for outputs of another length. Empty if no int8 layer decides one.
std::string BlameForLengths(const Calibration& calibration);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_QUANTIZE_BLAME_H_
