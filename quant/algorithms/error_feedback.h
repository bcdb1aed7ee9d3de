// Rounding that lowers the error of a layer's output, rather than that of its weights.
#ifndef OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_
#define OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_

#include <span>
#include <vector>

#include "quant/algorithms/moments.h"
#include "quant/qdq/weights.h"

namespace octet::internal {

// Rounds one column after another, and lets those still to come make up for the error so far, as
// GPTQ does. The grid's groups stay safe. `column_gains` is empty, or says by how much each
// column's input has been multiplied since the moments were measured.
// With `vary_scales`, each row is also rounded on a few scales near its own, and keeps the best.
std::vector<int8_t> RoundWithFeedback(const WeightMatrix& matrix, const InputMoments& moments,
                                      std::span<const float> column_gains, bool vary_scales,
                                      WeightGrid& grid);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_
