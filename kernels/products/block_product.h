// One block of a matrix product, summed over pieces of its depth that stay in the cache.
#ifndef OCTET_KERNELS_PRODUCTS_BLOCK_PRODUCT_H_
#define OCTET_KERNELS_PRODUCTS_BLOCK_PRODUCT_H_

#include <algorithm>

#include "kernels/glue/row_ops.h"
#include "kernels/glue/scratch_layout.h"

namespace octet::internal {

class BlockProduct {
 public:
  static constexpr Extent kBlock = {96, 128};
  static constexpr int64_t kDepth = 256;

  // For a result of `whole`, each element of which sums `depth` products.
  BlockProduct(const RowOps& ops, Extent whole, int64_t depth, int threads)
      : ops_(ops),
        whole_(whole),
        depth_(depth),
        across_(CeilDiv(whole.width, kBlock.width)),
        largest_{std::min(whole.rows, kBlock.rows), std::min(whole.width, kBlock.width)},
        // An odd number of cache lines, so that the rows spread over all cache sets.
        stride_((CeilDiv(largest_.width, kPanelWidth) | 1) * kPanelWidth),
        scratch_(threads),
        left_(scratch_.Add<float>(largest_.rows * std::min(depth, kDepth))),
        right_(scratch_.Add<float>(std::min(depth, kDepth) * stride_)),
        sums_(scratch_.Add<float>(largest_.rows * stride_)),
        piece_(scratch_.Add<float>(largest_.rows * stride_)) {}

  size_t scratch_bytes() const { return scratch_.bytes(); }
  int64_t block_count() const { return CeilDiv(whole_.rows, kBlock.rows) * across_; }
  double nanoseconds_per_block() const {
    return 50 + static_cast<double>(largest_.width * depth_) *
                    (0.2 + 0.025 * static_cast<double>(largest_.rows));
  }

  struct Place {
    int64_t row;
    int64_t column;
    Extent extent;
  };
  Place PlaceOf(int64_t block) const {
    const int64_t row = block / across_ * kBlock.rows;
    const int64_t column = block % across_ * kBlock.width;
    return {
        row,
        column,
        {std::min(kBlock.rows, whole_.rows - row), std::min(kBlock.width, whole_.width - column)}};
  }

  // The block: in `wanted` if that is given and needs no padding, or else in the thread's scratch
  // memory. `left` is the whole left factor, with any strides.
  // `copy_right(first, count, to)` copies those rows of the block's columns of the right one.
  template <typename CopyRight>
  Block<const float> Compute(const KernelArgs& args, int thread, const Place& place,
                             const Block<const float>& left, const CopyRight& copy_right,
                             const Block<float>& wanted = {}) const {
    const auto buffer = [&](ScratchLayout::Buffer which, int64_t stride) {
      return Block<float>{scratch_.Get<float>(args, thread, which), stride};
    };
    const Block<float> right = buffer(right_, stride_);
    const Block<float> piece = buffer(piece_, stride_);
    const int64_t width = place.extent.width;
    const Block<float> sums =
        wanted.data != nullptr && width % kPanelWidth == 0 ? wanted : buffer(sums_, stride_);
    for (int64_t first = 0; first < depth_; first += kDepth) {
      const int64_t count = std::min(kDepth, depth_ - first);
      Block<const float> rows{left[place.row] + first * left.column_stride, left.row_stride,
                              left.column_stride};
      if (rows.column_stride != 1) {
        ops_.move(sizeof(float), rows, buffer(left_, count), {place.extent.rows, count});
        rows = buffer(left_, count);
      }
      // Leftover denormals in the padding would slow the product down.
      for (int64_t row = 0; width % kPanelWidth != 0 && row < count; ++row)
        std::fill_n(right[row] + width / kPanelWidth * kPanelWidth, kPanelWidth, 0.0F);
      copy_right(first, count, right);
      ops_.multiply(rows, right, count, first == 0 ? sums : piece, place.extent);
      if (first > 0) ops_.combine(ElementwiseSpec::kAdd, sums, piece, sums, place.extent);
    }
    return sums;
  }

 private:
  const RowOps& ops_;
  Extent whole_;
  int64_t depth_;
  int64_t across_;
  Extent largest_;
  int64_t stride_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer left_;
  ScratchLayout::Buffer right_;
  ScratchLayout::Buffer sums_;
  ScratchLayout::Buffer piece_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PRODUCTS_BLOCK_PRODUCT_H_
