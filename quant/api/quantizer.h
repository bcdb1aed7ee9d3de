// The last step of octet::Quantize and octet::Tune.
#ifndef OCTET_QUANT_API_QUANTIZER_H_
#define OCTET_QUANT_API_QUANTIZER_H_

#include "quant/algorithms/calibration.h"

namespace octet::internal {

// Builds the calibration's plan in the format asked for, and adds the metadata.
absl::StatusOr<QuantizedModel> FinishModel(const Calibration& calibration,
                                           const QuantizeOptions& options);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_QUANTIZER_H_
