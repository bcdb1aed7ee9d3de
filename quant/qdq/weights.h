// Scales and levels for weights, within the saturation bound.
#ifndef OCTET_QUANT_QDQ_WEIGHTS_H_
#define OCTET_QUANT_QDQ_WEIGHTS_H_

#include <span>
#include <vector>

#include "kernels/saturation.h"
#include "quant/qdq/plan.h"

namespace octet::internal {

// A weight tensor with one row for each output channel, the other axes in their order.
struct WeightMatrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;

  WeightMatrix() = default;
  WeightMatrix(const Tensor& tensor, int axis);

  std::span<float> row(int64_t index) {
    return std::span(values).subspan(index * columns, columns);
  }
  std::span<const float> row(int64_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }
};

// The axis of a layer's weights that counts its output channels.
int OutputAxis(const Layer& layer);

// The levels that a weight may take.
struct WeightGrid {
  std::vector<float> scales;  // One for each row, also if they are all equal.
  std::vector<int32_t> zero_points;
  int32_t low = -127;
  int32_t high = 127;
  std::vector<WeightGroup> groups;  // These must be safe.
};

// The levels and groups that the settings allow, with no scales and zero points yet.
WeightGrid EmptyGrid(const TensorPlan& settings, std::vector<WeightGroup> groups);

// `least_scales` is empty or has an entry for each row. Scales are finite and positive.
WeightGrid ChooseGrid(const WeightMatrix& matrix, const TensorPlan& settings,
                      std::vector<WeightGroup> groups, std::span<const float> least_scales = {});

// Rounds the weights of some rows in any order of the columns, and keeps their groups safe: a
// weight gets no more than its groups have left.
class BoundedRounder {
 public:
  BoundedRounder(const WeightGrid& grid, int64_t columns);

  // Forgets the levels so far, and turns to rows [first, first + count).
  void Start(int64_t first, int64_t count);

  // Turns one weight for each row, given in steps of its scale, into its level less the zero point.
  void Round(int64_t column, float* steps);

 private:
  const WeightGrid& grid_;
  std::vector<std::vector<int32_t>> groups_of_column_;
  std::vector<float> lowest_;  // For each row.
  std::vector<float> highest_;
  std::vector<float> room_;  // [group, negative and positive, row]
};

// Each weight's nearest safe level, row by row.
std::vector<int8_t> RoundToNearest(const WeightMatrix& matrix, const WeightGrid& grid);

// Levels given row by row, as a tensor of the original shape and of type int8 or uint8.
Tensor LevelsToTensor(std::span<const int8_t> levels, const Shape& shape, int axis, DType dtype);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_WEIGHTS_H_
