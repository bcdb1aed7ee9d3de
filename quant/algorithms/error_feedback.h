// Rounding that lowers the error of a layer's output, rather than that of its weights.
#ifndef OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_
#define OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_

#include <span>
#include <vector>

#include "quant/algorithms/moments.h"
#include "quant/qdq/weights.h"

namespace octet::internal {

// With few levels, the best scale depends on how much clipping the other weights can make up for.
// Finding it takes several times as long as rounding.
bool WorthFittingScales(const TensorPlan& settings);

// Rounds one column after another, and lets those still to come make up for the error so far, as
// GPTQ does. The grid's groups stay safe. `column_gains` is empty, or says by how much each
// column's input has been multiplied since the moments were measured.
// With `fit_scales`, the other weights first make up for those that the grid clips, and each row
// keeps the best of a few scales near its own.
std::vector<int8_t> RoundWithFeedback(const WeightMatrix& matrix, const InputMoments& moments,
                                      std::span<const float> column_gains, bool fit_scales,
                                      WeightGrid& grid);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_
