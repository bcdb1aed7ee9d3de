// Rounding a matrix to levels that share a scale in groups.
#ifndef OCTET_QUANT_WEIGHT_ONLY_GROUP_ROUNDING_H_
#define OCTET_QUANT_WEIGHT_ONLY_GROUP_ROUNDING_H_

#include <span>

#include "graph/ops/blocked.h"
#include "quant/algorithms/error_feedback.h"

namespace octet::internal {

// Finite float32 weights as [rows, depth], wherever they are stored that way or transposed.
struct FloatMatrix {
  Tensor values;
  bool transposed = false;

  int64_t rows() const { return values.shape()[transposed ? 1 : 0]; }
  int64_t depth() const { return values.shape()[transposed ? 0 : 1]; }
  float at(int64_t row, int64_t column) const {
    return values.data<float>()[transposed ? column * rows() + row : row * depth() + column];
  }
};

struct GroupFormat {
  int bits = 4;
  int64_t group_size = 32;
  bool symmetric = false;  // Without zero points.
};

struct RoundedMatrix {
  BlockedMatrix matrix;
  double sqnr_db = 0;  // Of the weights.
};

// Each group gets the range that leaves the least error, and a scale that float16 holds exactly,
// unless the matrix is out of that type's range. `feedback` covers all columns, or is empty for
// rounding to nearest. The zeros of pruned weights stay.
RoundedMatrix RoundInGroups(const FloatMatrix& weights, const GroupFormat& format,
                            std::span<const Feedback> feedback);

}  // namespace octet::internal

#endif  // OCTET_QUANT_WEIGHT_ONLY_GROUP_ROUNDING_H_
