// Where a kernel puts a tile of sums that it holds in registers: kRows pixels of kVectors * 8
// channels.
#ifndef OCTET_KERNELS_AVX2_INT8_SINKS_H_
#define OCTET_KERNELS_AVX2_INT8_SINKS_H_

#include <type_traits>

#include "kernels/avx2/int8/epilogue.h"
#include "kernels/avx2/int8/vectors.h"

namespace octet::internal {

OCTET_AVX2_BEGIN

// Vector `v` of a pair that is in order, as kOrder has it; or the other way round.
template <Lanes kOrder>
OCTET_INLINE __m256i Rearrange(__m256i first, __m256i second, int v) {
  if (kOrder == Lanes::kInOrder) return v == 0 ? first : second;
  return v == 0 ? _mm256_permute2x128_si256(first, second, 0x20)
                : _mm256_permute2x128_si256(first, second, 0x31);
}

// Both sinks add kPanel `offsets` to the sums, unless they are null.

// Into a buffer for Epilogue::Apply.
template <int kVectors, Lanes kOrder>
class SumSink {
 public:
  OCTET_INLINE SumSink(int32_t* sums, const int32_t* offsets) : sums_(sums), offsets_(offsets) {}

  // The tile's rows are the pixels `pixel`, `pixel + step` and so on.
  template <int kRows>
  OCTET_INLINE void Put(__m256i (&tile)[kRows][kVectors], int64_t pixel, int64_t step = 1) const {
    int32_t* to = sums_ + pixel * kPanel;
    OCTET_UNROLL
    for (const auto& row : tile) {
      OCTET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        __m256i sums = Rearrange<kOrder>(row[0], row[kVectors - 1], v);
        if (offsets_ != nullptr) sums = _mm256_add_epi32(sums, LoadVector(offsets_ + v * kLanes));
        StoreVector(to + v * kLanes, sums);
      }
      to += step * kPanel;
    }
  }

 private:
  int32_t* sums_;
  const int32_t* offsets_;
};

// Straight into the output. The offsets go into the shift, so sums must be exact as floats.
template <int kVectors, Lanes kOrder>
class ByteSink {
 public:
  OCTET_INLINE ByteSink(const Requantization& to, const int32_t* offsets)
      : output_(to.output), stride_(to.stride) {
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      scale_[v] = _mm256_castsi256_ps(Load(to.scales, v));
      shift_[v] = _mm256_castsi256_ps(Load(to.shifts, v));
      if (offsets == nullptr) continue;
      shift_[v] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(Load(offsets, v)), scale_[v], shift_[v]);
    }
  }

  template <int kRows>
  OCTET_INLINE void Put(__m256i (&tile)[kRows][kVectors], int64_t pixel, int64_t step = 1) const {
    const ByteSink& sink = FromMemory(*this);
    __m256 y[kRows * kVectors];
    __m256i levels[kRows * kVectors];
    __m256i words[CeilDiv(kRows * kVectors, 2)];
    OCTET_STAGE(y, i, _mm256_cvtepi32_ps(tile[i / kVectors][i % kVectors]));
    OCTET_STAGE(y, i, _mm256_fmadd_ps(y[i], sink.scale_[i % kVectors], sink.shift_[i % kVectors]));
    OCTET_STAGE(levels, i, _mm256_cvtps_epi32(y[i]));
    PackWords(levels, words);
    StoreByteRows<kRows, kVectors, kOrder>(words, sink.output_ + pixel * sink.stride_,
                                           step * sink.stride_);
  }

 private:
  template <typename T>
  OCTET_INLINE static __m256i Load(const T* list, int v) {
    return Rearrange<kOrder>(LoadVector(list), LoadVector(list + (kVectors - 1) * kLanes), v);
  }

  uint8_t* output_;
  int64_t stride_;
  __m256 scale_[kVectors];
  __m256 shift_[kVectors];
};

OCTET_AVX2_END

// The sink for a Destination, which is int32_t* or Requantization.
template <typename Destination, int kVectors, Lanes kOrder = Lanes::kInOrder>
using SinkFor = std::conditional_t<std::is_pointer_v<Destination>, SumSink<kVectors, kOrder>,
                                   ByteSink<kVectors, kOrder>>;

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_SINKS_H_
