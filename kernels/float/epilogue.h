// From the sums of a float32 layer to its output, as conv_spec.h defines it. The bias, a plain
// residual and a clip are applied in registers, and all else in passes over the finished block.
#ifndef OCTET_KERNELS_FLOAT_EPILOGUE_H_
#define OCTET_KERNELS_FLOAT_EPILOGUE_H_

#include <cstdint>
#include <vector>

#include "kernels/conv_spec.h"
#include "kernels/glue/codec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// Some channels of evenly spaced output pixels.
struct PixelBlock {
  int64_t pixel = 0;
  int64_t pixel_step = 1;
  int64_t channel = 0;
  Extent extent = {};
};

class FloatEpilogue {
 public:
  // `overshoots` says that a block's last vector may reach past its width.
  FloatEpilogue(const ConvSpec& spec, const Target& target, bool overshoots);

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

  int64_t PaddedFloats(Extent extent) const { return extent.rows * RoundUp(extent.width, lanes_); }

  const RowOps& ops_;
  int lanes_;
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

}  // namespace octet::internal

#endif  // OCTET_KERNELS_FLOAT_EPILOGUE_H_
