// How the inputs of the layers to be pruned vary together.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_MOMENTS_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_MOMENTS_H_

#include "quant/algorithms/moments.h"
#include "toolkit/train/pruning/layers.h"

namespace octet::internal {

// For each layer: the means of all groups' columns, and the sums of products about them, in blocks
// of whole channels that lie in one group and have at most about `block_size` columns. A layer
// without a bias has no means, and one that cannot be fitted has no blocks.
absl::StatusOr<std::vector<InputMoments>> MeasureInputs(const Graph& model,
                                                        std::span<const PrunableLayer> layers,
                                                        int64_t block_size, const Samples& samples,
                                                        const Workspace& workspace);

// A block with unit variances, drawn towards the identity as far as its patches are too few.
struct Correlations {
  Correlations(const Triangle& sums, int64_t patches);
  float at(int64_t a, int64_t b) const { return a < b ? matrix.at(a, b) : matrix.at(b, a); }
  // Of the given columns' matrix, with `ridge` added to its diagonal; row after row.
  std::vector<float> Inverse(std::span<const int64_t> columns, float ridge) const;

  Triangle matrix;
  std::vector<float> deviations;  // Of each column; positive.
};

// out[j] += the sum over i of factors[j][i] panel[i], for rows of kPanelLanes entries.
void AddMatrixProduct(std::span<const float> factors, std::span<const float> panel,
                      std::span<float> out);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_MOMENTS_H_
