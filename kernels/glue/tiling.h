// Cuts strided operands of one shape into two-dimensional tiles.
#ifndef OCTET_KERNELS_GLUE_TILING_H_
#define OCTET_KERNELS_GLUE_TILING_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/base/shape.h"
#include "kernels/glue/row_ops.h"

namespace octet::internal {

class Tiling {
 public:
  static constexpr int kMaxOperands = 6;
  using PerOperand = std::array<int64_t, kMaxOperands>;

  struct Options {
    int64_t tile_elements = 0;
    int tensors = 0;            // The first operands, which lie in memory; others are mere indices.
    int leader = 0;             // The rows of a tile follow this operand's fastest axis,
    int64_t minimum_width = 0;  // unless that is shorter than this.
  };

  // `strides` has an entry per operand, which is empty for all zeros. The tiles come in the memory
  // order of operand 0. A tile spans the fastest axis of a second tensor too, so that a
  // transposition stays in the cache.
  Tiling(const Shape& shape, const std::vector<Shape>& strides, const Options& options);

  Extent tile() const { return tile_; }
  int64_t row_stride(int operand) const { return row_strides_[operand]; }
  int64_t column_stride(int operand) const { return column_strides_[operand]; }
  template <typename T>
  Block<T> BlockOf(int operand, T* first) const {
    return {first, row_stride(operand), column_stride(operand)};
  }

  // Calls `body`, in parallel, with the offset of each tile's first element in each operand.
  void ForEach(double nanoseconds_per_element,
               absl::FunctionRef<void(const PerOperand& offsets, Extent extent)> body) const;

 private:
  struct Axis {
    int64_t extent = 1;
    PerOperand strides = {};
  };

  static std::vector<Axis> MergedAxes(const Shape& shape, const std::vector<Shape>& strides);
  int FastestAxis(int operand) const;
  void Walk(int64_t begin, int64_t end,
            absl::FunctionRef<void(const PerOperand&, Extent)> body) const;

  std::vector<Axis> axes_;  // Outermost first. Those of the rows and the columns count tiles.
  int row_axis_ = 0;
  int column_axis_ = 0;
  PerOperand row_strides_ = {};
  PerOperand column_strides_ = {};
  Extent whole_ = {};
  Extent tile_ = {};
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_TILING_H_
