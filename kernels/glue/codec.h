// Reads and writes real values in an operand that is either float32 or quantized.
#ifndef OCTET_KERNELS_GLUE_CODEC_H_
#define OCTET_KERNELS_GLUE_CODEC_H_

#include <cstdint>
#include <vector>

#include "kernels/format.h"
#include "kernels/glue/row_ops.h"

namespace octet::internal {

// Where a block lies on the quantized axis. By default, that axis runs along its rows.
struct Channels {
  int64_t first = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

class Codec {
 public:
  enum Use {
    kRead,
    kWrite,         // Multiplies by reciprocal scales, which may move a near tie by one level.
    kWriteExactly,  // Divides, as QuantizeLinear does.
  };

  // An empty quantization means float32.
  Codec(const Quantization& quantization, Use use, const RowOps& ops);

  bool quantized() const { return !scale_.empty(); }
  bool per_tensor() const { return scale_.size() <= 1; }
  int64_t element_size() const { return quantized() ? 1 : sizeof(float); }
  Levels LevelsAt(const Channels& channels = {}) const;

  // The address `elements` after `data`.
  const void* At(const void* data, int64_t elements) const {
    return static_cast<const char*>(data) + elements * element_size();
  }
  void* At(void* data, int64_t elements) const {
    return static_cast<char*>(data) + elements * element_size();
  }

  // The values of `from`: itself if it is float, and otherwise `buffer`, filled without gaps.
  Block<const float> Read(const Block<const void>& from, Extent extent, float* buffer,
                          const Channels& channels = {}) const;

  // Where to compute values for `to`: itself if it is float, and otherwise `buffer`.
  Block<float> Stage(const Block<void>& to, Extent extent, float* buffer) const {
    return quantized() ? Block<float>{buffer, extent.width} : to.As<float>();
  }

  // Stores `values`, unless they are in place already.
  void Write(const Block<const float>& values, const Block<void>& to, Extent extent,
             const Channels& channels = {}) const;

 private:
  const RowOps& ops_;
  // All of one length.
  std::vector<float> scale_;
  std::vector<int32_t> zero_point_;
  std::vector<float> offset_;
  bool inverted_ = false;
};

// Whether equal bytes mean equal values in both formats.
bool SameEncoding(const Format& from, const Format& to);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_CODEC_H_
