// From the sums of a float32 layer to its output, as conv_spec.h defines it. The bias, a plain
// residual and a clip are applied in registers, and all else in passes over the finished block.
#ifndef OCTET_KERNELS_AVX2_FLOAT_EPILOGUE_H_
#define OCTET_KERNELS_AVX2_FLOAT_EPILOGUE_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "kernels/avx2/float_tile.h"
#include "kernels/avx2/vector_math.h"
#include "kernels/conv_spec.h"
#include "kernels/glue/codec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Some channels of evenly spaced output pixels.
struct PixelBlock {
  int64_t pixel = 0;
  int64_t pixel_step = 1;
  int64_t channel = 0;
  Extent extent = {};
};

// Where the tiles of a PixelBlock start from and go to. Rows and columns count within the block.
struct FloatSink {
  const float* bias;
  Block<const float> residual;  // May have no data.
  Activation clip;              // Or kNone.
  Block<float> to;
};

class FloatEpilogue {
 public:
  // `overshoots` says that a block's last vector may reach past its width.
  FloatEpilogue(const ConvSpec& spec, bool overshoots);

  // The size of the `buffer` that both steps need, for blocks up to `extent`.
  int64_t BufferFloats(Extent extent) const;

  FloatSink Begin(const KernelArgs& args, const PixelBlock& block, float* buffer) const;
  void Finish(const KernelArgs& args, const PixelBlock& block, float* buffer) const;

 private:
  Block<const void> ResidualOf(const KernelArgs& args, const PixelBlock& block) const;
  Block<void> OutputOf(const KernelArgs& args, const PixelBlock& block) const;
  Block<float> SumsOf(const KernelArgs& args, const PixelBlock& block, float* buffer) const;

  // When the residual is added.
  enum Stage { kNever, kInRegisters, kBeforeActivation, kLast };

  const RowOps& ops_;
  Codec residual_;
  Codec output_;
  int64_t residual_stride_;
  int64_t output_stride_;
  bool buffers_sums_;
  Stage residual_stage_ = kNever;
  Activation clip_;
  Activation activation_;
  std::vector<float> bias_;
  std::vector<float> post_scale_;
  std::vector<float> post_shift_;
};

OCTET_AVX2_BEGIN

template <int kRows, int kVectors>
OCTET_INLINE void StartTile(FloatTile<kRows, kVectors>& tile, const FloatSink& sink,
                            int64_t column) {
  const float* const bias = sink.bias + column;
  tile.ForEach([&](int, int vector, __m256& sum) { sum = LoadLanes(bias + vector * kFloatLanes); });
}

template <int kRows, int kVectors>
OCTET_INLINE void StoreTile(FloatTile<kRows, kVectors>& tile, const FloatSink& sink,
                            int64_t first_row, int64_t column) {
  if (sink.residual.data != nullptr) {
    const Block<const float> residual{sink.residual[first_row] + column, sink.residual.row_stride};
    tile.ForEach([&](int row, int vector, __m256& sum) {
      sum += LoadLanes(residual[row] + vector * kFloatLanes);
    });
  }
  if (sink.clip.kind != Activation::kNone) {
    const __m256 low = Splat(sink.clip.alpha);
    const __m256 high = Splat(sink.clip.beta);
    tile.ForEach([&](int, int, __m256& sum) { sum = _mm256_max_ps(low, sum); });
    if (sink.clip.beta < std::numeric_limits<float>::infinity())
      tile.ForEach([&](int, int, __m256& sum) { sum = _mm256_min_ps(high, sum); });
  }
  const Block<float> to{sink.to[first_row] + column, sink.to.row_stride};
  tile.ForEach(
      [&](int row, int vector, __m256& sum) { StoreLanes(to[row] + vector * kFloatLanes, sum); });
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_FLOAT_EPILOGUE_H_
