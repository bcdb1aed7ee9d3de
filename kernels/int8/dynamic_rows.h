// Quantizes the float rows of a dynamic linear layer as it runs.
#ifndef OCTET_KERNELS_INT8_DYNAMIC_ROWS_H_
#define OCTET_KERNELS_INT8_DYNAMIC_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/conv_spec.h"
#include "kernels/micro/target.h"

namespace octet::internal {

struct QuantizedRows {
  uint8_t* levels;  // Without gaps between the rows.
  float* scales;    // One for each row, like the zero points.
  int32_t* zero_points;
};

class DynamicRows {
 public:
  DynamicRows(const ConvSpec& spec, const Target& target);

  void set_rows(int64_t rows) { rows_ = rows; }

  // A multiple of 64.
  size_t scratch_bytes() const;

  // The result lies in `scratch`.
  QuantizedRows Quantize(const float* input, std::byte* scratch) const;

 private:
  const Target& target_;
  bool per_row_;
  int64_t rows_;
  int64_t depth_;
  int64_t stride_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_DYNAMIC_ROWS_H_
