// Scoring models that were just calibrated.
#ifndef OCTET_QUANT_API_EVALUATION_EVALUATE_H_
#define OCTET_QUANT_API_EVALUATION_EVALUATE_H_

#include <string>
#include <vector>

#include "octet/evaluate.h"

namespace octet::internal {

// As Evaluate. Where `data` leaves its classes open, those of `calibration` settle them.
Result<Evaluation> EvaluateAfter(const Data& calibration,
                                 const std::vector<std::string>& model_paths, const Data& data,
                                 const EvaluateOptions& options);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_EVALUATION_EVALUATE_H_
