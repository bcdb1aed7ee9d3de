// The inner loops of the kernels between the layers. Each instruction set has one table of them.
#ifndef OCTET_KERNELS_GLUE_ROW_OPS_H_
#define OCTET_KERNELS_GLUE_ROW_OPS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/specs.h"

namespace octet::internal {

struct Extent {
  int64_t rows;
  int64_t width;
};

// A matrix in memory. Strides count elements, also where T is void.
template <typename T>
struct Block {
  T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  T* operator[](int64_t row) const { return data + row * row_stride; }
  Block Transposed() const { return {data, column_stride, row_stride}; }
  template <typename U>
  Block<U> As() const {
    return {static_cast<U*>(data), row_stride, column_stride};
  }
  template <typename U>
    requires std::is_convertible_v<T*, U*>
  operator Block<U>() const {
    return As<U>();
  }
};

// The quantization of a block. The strides, each 0 or 1, index all three arrays.
struct Levels {
  const float* scale;
  const int32_t* zero_point;
  const float* offset;
  bool inverted;  // For quantize: `scale` holds reciprocals, by which it multiplies.
  int64_t row_stride;
  int64_t column_stride;
};

// level = clamp(round((a - a_zero) * a_factor + b * b_factor + shift), lowest, highest). Each array
// has an entry per column, or only one.
struct LevelMix {
  const int32_t* a_zero;
  const float* a_factor;
  const float* b_factor;
  const float* shift;
  bool per_column;
  uint8_t lowest;
  uint8_t highest;
};

// `count` blocks, `stride` elements apart, to be reduced to one.
struct Taps {
  int64_t count;
  int64_t stride;
};

// The unit of `width` in which RowOps::multiply reads its right operand.
inline constexpr int64_t kPanelWidth = 16;

// Unless a primitive says otherwise, its blocks have a column stride of 1, a float output may be
// one of its float inputs, and it touches nothing outside its blocks. Quantized inputs may be read
// kReadSlack past their end.
struct RowOps {
  const char* name;

  // Copies elements of `size` bytes (1, 2, 4 or 8) between disjoint blocks with any strides.
  void (*move)(size_t size, const Block<const void>& from, const Block<void>& to, Extent extent);
  // Row i of `to` gets `width` bytes from `from + offsets[i]`.
  void (*gather)(const uint8_t* from, const int64_t* offsets, const Block<uint8_t>& to,
                 Extent extent);
  // to = table[from]
  void (*look_up)(const uint8_t* table, const Block<const uint8_t>& from, const Block<uint8_t>& to,
                  Extent extent);

  void (*dequantize)(const Block<const uint8_t>& from, const Levels& levels, const Block<float>& to,
                     Extent extent);
  void (*quantize)(const Block<const float>& from, const Levels& levels, const Block<uint8_t>& to,
                   Extent extent);
  // to = a op b, where `op` is not kFirst. An input may have a column stride of 0.
  void (*combine)(ElementwiseSpec::Op op, const Block<const float>& a, const Block<const float>& b,
                  const Block<float>& to, Extent extent);
  // `b` may have no data, and then adds nothing.
  void (*mix_levels)(const Block<const uint8_t>& a, const Block<const uint8_t>& b,
                     const LevelMix& mix, const Block<uint8_t>& to, Extent extent);
  void (*activate)(const Activation& activation, const Block<const float>& from,
                   const Block<float>& to, Extent extent);

  // The maximum of no taps is the lowest value. sum_levels adds real values, with `levels` the same
  // for all rows; sum_floats multiplies its sums by `factor`.
  void (*max_levels)(const Block<const uint8_t>& from, Taps taps, const Block<uint8_t>& to,
                     Extent extent);
  void (*max_floats)(const Block<const float>& from, Taps taps, const Block<float>& to,
                     Extent extent);
  void (*sum_levels)(const Block<const uint8_t>& from, Taps taps, const Levels& levels,
                     const Block<float>& to, Extent extent);
  void (*sum_floats)(const Block<const float>& from, Taps taps, float factor,
                     const Block<float>& to, Extent extent);

  // Row i of `to` mixes the two rows of `from` that sources[i] names.
  void (*interpolate)(const Block<const float>& from, const ResizeSpec::Source* sources,
                      const Block<float>& to, Extent extent);

  // One row of a NormSpec.
  void (*normalize)(const NormSpec& spec, const float* from, float* to);
  // to = exp(from - the row's maximum), and sums[i] is the sum of row i. A row of nothing but
  // -infinity gives zeros.
  void (*exponentiate)(const Block<const float>& from, const Block<float>& to, float* sums,
                       Extent extent);
  // The softmax of each column, in place.
  void (*softmax_columns)(const Block<float>& values, Extent extent);
  // to = a b, for `extent` of `to`. The rows of `b` and `to` are padded to kPanelWidth, and the
  // padding of `to` may be overwritten.
  void (*multiply)(const Block<const float>& a, const Block<const float>& b, int64_t depth,
                   const Block<float>& to, Extent extent);
};

// Plain loops for any CPU.
const RowOps& PortableRowOps();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_ROW_OPS_H_
