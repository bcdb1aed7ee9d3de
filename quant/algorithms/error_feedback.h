// Rounding that lowers the error of a layer's output, rather than that of its weights.
#ifndef OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_
#define OCTET_QUANT_ALGORITHMS_ERROR_FEEDBACK_H_

#include <span>
#include <vector>

#include "quant/algorithms/moments.h"
#include "quant/qdq/weights.h"

namespace octet::internal {

// With covariance R^T R, the output error of weight errors e is the sum over i of
// (R[i][i] e[i] + the sum over j > i of R[i][j] e[j])^2. Going from the last column to the first,
// each rounding can bring its own term close to zero.
struct Feedback {
  std::vector<int64_t> columns;  // The strongest inputs last, so that most others can mend them.
  std::vector<float> factors;    // R[i][j] / R[i][i] for j > i, row after row.
  std::vector<double> costs;     // R[i][i]^2.
  std::vector<float> inverse;    // Of the covariance, if clipping is compensated.
  double energy = 1;             // The unit of the covariance.
};

// For the block of `moments` whose columns start at `first`. `gains` is as for RoundWithFeedback.
Feedback PrepareFeedback(const Triangle& products, int64_t first, const InputMoments& moments,
                         std::span<const float> gains, bool with_inverse);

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
