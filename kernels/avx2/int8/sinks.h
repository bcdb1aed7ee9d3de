// Where a kernel puts a tile of sums that it holds in registers: kRows pixels of kVectors * 8
// channels.
#ifndef OCTET_KERNELS_AVX2_INT8_SINKS_H_
#define OCTET_KERNELS_AVX2_INT8_SINKS_H_

#include <type_traits>

#include "kernels/avx2/int8/epilogue.h"
#include "kernels/avx2/int8/vectors.h"

namespace octet::internal {

// Which of a panel's channels the two vectors of a pixel hold.
enum class Lanes {
  kInOrder,   // 0-7 and 8-15.
  kUnpacked,  // 0-3 with 8-11, and 4-7 with 12-15, as vpunpcklwd and vpunpckhwd leave them.
};

OCTET_AVX2_BEGIN

// Vector `v` of a pair that is in order, as kOrder has it; or the other way round.
template <Lanes kOrder>
OCTET_INLINE __m256i Rearrange(__m256i first, __m256i second, int v) {
  if (kOrder == Lanes::kInOrder) return v == 0 ? first : second;
  return v == 0 ? _mm256_permute2x128_si256(first, second, 0x20)
                : _mm256_permute2x128_si256(first, second, 0x31);
}

// Into a buffer for Epilogue::Apply.
template <int kVectors, Lanes kOrder>
class SumSink {
 public:
  OCTET_INLINE explicit SumSink(int32_t* sums) : sums_(sums) {}

  // The tile's rows are the pixels `pixel`, `pixel + step` and so on.
  template <int kRows>
  OCTET_INLINE void Put(__m256i (&tile)[kRows][kVectors], int64_t pixel, int64_t step = 1) const {
    int32_t* to = sums_ + pixel * kPanel;
    OCTET_UNROLL
    for (const auto& row : tile) {
      OCTET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        StoreVector(to + v * kLanes, Rearrange<kOrder>(row[0], row[kVectors - 1], v));
      }
      to += step * kPanel;
    }
  }

 private:
  int32_t* sums_;
};

// Straight into the output.
template <int kVectors, Lanes kOrder>
class ByteSink {
 public:
  OCTET_INLINE explicit ByteSink(const Requantization& to)
      : output_(to.output), stride_(to.stride) {
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      scale_[v] = _mm256_castsi256_ps(Load(to.scales, v));
      shift_[v] = _mm256_castsi256_ps(Load(to.shifts, v));
    }
    zero_points_ = _mm256_packs_epi32(Load(to.zero_points, 0), Load(to.zero_points, kVectors - 1));
  }

  template <int kRows>
  OCTET_INLINE void Put(__m256i (&tile)[kRows][kVectors], int64_t pixel, int64_t step = 1) const {
    constexpr int kCount = kRows * kVectors;
    __m256 y[kCount];
    __m256i steps[kCount];
    OCTET_STAGE(y, i, _mm256_cvtepi32_ps(tile[i / kVectors][i % kVectors]));
    OCTET_STAGE(y, i, _mm256_fmadd_ps(y[i], scale_[i % kVectors], shift_[i % kVectors]));
    OCTET_STAGE(steps, i, _mm256_cvtps_epi32(y[i]));
    const __m256i order =
        kOrder == Lanes::kInOrder ? PackedOrder() : _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7);
    __m256i bytes[CeilDiv(kCount, 4)];
    PackLevels(steps, zero_points_, order, bytes);
    StoreByteRows<kRows, kVectors>(bytes, output_ + pixel * stride_, step * stride_);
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
  __m256i zero_points_;
};

OCTET_AVX2_END

// The sink for a Destination, which is int32_t* or Requantization.
template <typename Destination, int kVectors, Lanes kOrder = Lanes::kInOrder>
using SinkFor = std::conditional_t<std::is_pointer_v<Destination>, SumSink<kVectors, kOrder>,
                                   ByteSink<kVectors, kOrder>>;

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_SINKS_H_
