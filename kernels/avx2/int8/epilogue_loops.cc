#include "kernels/avx2/int8/epilogue_loops.h"

#include <algorithm>

#include "kernels/avx2/int8/vectors.h"
#include "kernels/avx2/vector_math.h"

namespace octet::internal {
namespace {

using Constants = Epilogue::Constants;

// The vectors that are worked on together: two pixels of 16 channels, or four of up to 8.
constexpr int kGroup = 4;

OCTET_AVX2_BEGIN

template <Activation::Kind kKind>
struct Precise {
  OCTET_INLINE static void Apply(__m256 (&y)[kGroup], float alpha, float beta) {
    OCTET_UNROLL
    for (__m256& x : y) x = Activate<kKind>(x, alpha, beta);
  }
};

// Takes exp(-x) as the 16th power of a cubic, which is held at its root for large x. The
// coefficients minimize the largest error of x sigmoid(x).
struct QuickSwish {
  OCTET_INLINE static void Apply(__m256 (&y)[kGroup], float alpha, float /*beta*/) {
    __m256 power[kGroup];
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      const __m256 to_root =
          _mm256_fnmadd_ps(y[i], Splat(alpha * 0.0341844328F), Splat(0.890340254F));
      const __m256 d = _mm256_castsi256_ps(
          _mm256_max_epi32(_mm256_castps_si256(to_root), _mm256_setzero_si256()));
      power[i] = d * _mm256_fmadd_ps(d + Splat(-0.988425263F), d, Splat(1.2104601F));
    }
    OCTET_UNROLL
    for (int squarings = 0; squarings < 3; ++squarings) {
      OCTET_UNROLL
      for (__m256& p : power) p *= p;
    }
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) y[i] /= _mm256_fmadd_ps(power[i], power[i], Splat(1));
  }
};

// Walks down a column of 16 channels (kVectors = 2) or of up to 8.
template <int kVectors>
class Column {
 public:
  static constexpr int kPixels = kGroup / kVectors;

  OCTET_INLINE Column(const Constants& c, const KernelArgs& args, const OutputBlock& block,
                      const int32_t* sums, const float* pixel_scales)
      : sums_(sums),
        pixel_scales_(pixel_scales),
        channels_(block.channels),
        has_post_(c.has_post),
        byte_output_(c.output == DType::kUint8),
        residual_first_(c.residual_last ? DType::kUndefined : c.residual),
        residual_last_(c.residual_last ? c.residual : DType::kUndefined),
        output_step_(block.pixel_step * c.output_stride * SizeOf(c.output)),
        output_(static_cast<uint8_t*>(args.outputs[0]) +
                (block.pixel * c.output_stride + block.channel) * SizeOf(c.output)) {
    if (c.residual != DType::kUndefined) {
      residual_step_ = block.pixel_step * c.residual_stride * SizeOf(c.residual);
      residual_ = static_cast<const uint8_t*>(args.inputs[1]) +
                  (block.pixel * c.residual_stride + block.channel) * SizeOf(c.residual);
    }
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int64_t channel = block.channel + v * kLanes;
      scale_[v] = _mm256_loadu_ps(&c.scale[channel]);
      shift_[v] = _mm256_loadu_ps(&c.shift[channel]);
      residual_scale_[v] = _mm256_loadu_ps(&c.residual_scale[channel]);
      post_scale_[v] = _mm256_loadu_ps(&c.post_scale[channel]);
      post_shift_[v] = _mm256_loadu_ps(&c.post_shift[channel]);
    }
    const int32_t* zero_points = &c.zero_point[block.channel];
    zero_points_ = _mm256_packs_epi32(LoadVector(zero_points),
                                      LoadVector(zero_points + (kVectors - 1) * kLanes));
  }

  template <typename Function>
  OCTET_INLINE void Run(int64_t pixels, float alpha, float beta) {
    for (; pixels >= kPixels; pixels -= kPixels) Step<Function, kPixels>(alpha, beta);
    for (; pixels > 0; --pixels) Step<Function, 1>(alpha, beta);
  }

 private:
  // A step of one pixel repeats it to fill the group, and the compiler drops the repeats.
  template <typename Function, int kCount>
  OCTET_INLINE void Step(float alpha, float beta) {
    __m256 y[kGroup];
    LoadScaled<kCount>(y);
    AddResidual<kCount>(residual_first_, y);
    Function::Apply(y, alpha, beta);
    if (has_post_) {
      MultiplyAdd(y, post_scale_, post_shift_);
      AddResidual<kCount>(residual_last_, y);
    }
    if (byte_output_) {
      StoreBytes<kCount>(y);
    } else {
      StoreFloats<kCount>(y);
    }
    sums_ += kCount * kPanel;
    residual_ += kCount * residual_step_;
    output_ += kCount * output_step_;
  }

  OCTET_INLINE static void MultiplyAdd(__m256 (&y)[kGroup], const __m256* scale,
                                       const __m256* shift) {
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      y[i] = _mm256_fmadd_ps(y[i], scale[i % kVectors], shift[i % kVectors]);
    }
  }

  template <int kCount>
  OCTET_INLINE void LoadScaled(__m256 (&y)[kGroup]) {
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      const int32_t* sums = sums_ + i / kVectors % kCount * kPanel + i % kVectors * kLanes;
      y[i] = _mm256_cvtepi32_ps(LoadVector(sums));
    }
    if (pixel_scales_ != nullptr) {
      OCTET_UNROLL
      for (int i = 0; i < kGroup; ++i) y[i] *= Splat(pixel_scales_[i / kVectors % kCount]);
      pixel_scales_ += kCount;
    }
    MultiplyAdd(y, scale_, shift_);
  }

  OCTET_INLINE __m256 LoadFloats(const float* from) const {
    if (kVectors == 2) return _mm256_loadu_ps(from);
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(channels_), lanes));
  }

  template <int kCount>
  OCTET_INLINE void AddResidual(DType dtype, __m256 (&y)[kGroup]) const {
    if (dtype == DType::kUint8) {
      OCTET_UNROLL
      for (int i = 0; i < kGroup; ++i) {
        const uint8_t* pixel = residual_ + i / kVectors % kCount * residual_step_;
        const __m256i levels = _mm256_cvtepu8_epi32(_mm_loadu_si64(pixel + i % kVectors * kLanes));
        y[i] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(levels), residual_scale_[i % kVectors], y[i]);
      }
    } else if (dtype == DType::kFloat32) {
      OCTET_UNROLL
      for (int i = 0; i < kGroup; ++i) {
        const uint8_t* pixel = residual_ + i / kVectors % kCount * residual_step_;
        const __m256 x = LoadFloats(reinterpret_cast<const float*>(pixel) + i % kVectors * kLanes);
        y[i] = _mm256_fmadd_ps(x, residual_scale_[i % kVectors], y[i]);
      }
    }
  }

  template <int kCount>
  OCTET_INLINE void StoreBytes(const __m256 (&y)[kGroup]) const {
    // What is too large for int32 would come out as its lowest value.
    __m256i steps[kGroup];
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) steps[i] = _mm256_cvtps_epi32(_mm256_min_ps(Splat(1e9), y[i]));
    const __m256i bytes = PackLevels(steps[0], steps[1], steps[2], steps[3], zero_points_);
    if (kVectors == 2 || channels_ == kLanes) {
      return StoreByteRows<kVectors>(bytes, output_, output_step_, kCount);
    }
    uint64_t pixels[kGroup];
    StoreVector(pixels, bytes);
    for (int i = 0; i < kCount; ++i) {
      StoreFirstBytes(output_ + i * output_step_, pixels[i], channels_);
    }
  }

  // vmaskmovps would be shorter, but stores slowly on AMD.
  OCTET_INLINE void StoreFirstFloats(float* to, __m256 values) const {
    __m128 rest = _mm256_castps256_ps128(values);
    if (channels_ & 4) {
      _mm_storeu_ps(to, rest);
      rest = _mm256_extractf128_ps(values, 1);
    }
    if (channels_ & 2) {
      _mm_storeu_si64(to + (channels_ & 4), _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
    }
    if (channels_ & 1) _mm_store_ss(to + (channels_ & 6), rest);
  }

  template <int kCount>
  OCTET_INLINE void StoreFloats(const __m256 (&y)[kGroup]) const {
    OCTET_UNROLL
    for (int i = 0; i < kCount * kVectors; ++i) {
      auto* pixel = reinterpret_cast<float*>(output_ + i / kVectors * output_step_);
      if (kVectors == 2 || channels_ == kLanes) {
        _mm256_storeu_ps(pixel + i % kVectors * kLanes, y[i]);
      } else {
        StoreFirstFloats(pixel, y[i]);
      }
    }
  }

  const int32_t* sums_;
  const float* pixel_scales_;
  int channels_;
  bool has_post_;
  bool byte_output_;
  DType residual_first_;
  DType residual_last_;
  int64_t output_step_;  // In bytes, like the residual's.
  uint8_t* output_;
  int64_t residual_step_ = 0;
  const uint8_t* residual_ = nullptr;
  __m256 scale_[kVectors];
  __m256 shift_[kVectors];
  __m256 residual_scale_[kVectors];
  __m256 post_scale_[kVectors];
  __m256 post_shift_[kVectors];
  __m256i zero_points_;
};

template <typename Function>
void ApplyEpilogue(const Constants& c, const KernelArgs& args, const OutputBlock& block,
                   const int32_t* sums, const float* pixel_scales) {
  if (block.channels == kPanel) {
    return Column<2>(c, args, block, sums, pixel_scales)
        .Run<Function>(block.pixels, c.activation.alpha, c.activation.beta);
  }
  for (int first = 0; first < block.channels; first += kLanes) {
    OutputBlock part = block;
    part.channel += first;
    part.channels = std::min(kLanes, block.channels - first);
    Column<1>(c, args, part, sums + first, pixel_scales)
        .Run<Function>(block.pixels, c.activation.alpha, c.activation.beta);
  }
}

void CopySums(const Constants& c, const KernelArgs& args, const OutputBlock& block,
              const int32_t* sums, const float* /*pixel_scales*/) {
  for (int64_t i = 0; i < block.pixels; ++i) {
    const int64_t first = (block.pixel + i * block.pixel_step) * c.output_stride + block.channel;
    std::copy_n(sums + i * kPanel, block.channels, static_cast<int32_t*>(args.outputs[0]) + first);
  }
}

Epilogue::Function PreciseLoop(Activation::Kind kind) {
  return WithKind(kind, []<Activation::Kind kKind>() { return &ApplyEpilogue<Precise<kKind>>; });
}

OCTET_AVX2_END

}  // namespace

Epilogue::Function ChooseEpilogueLoop(const Constants& constants, bool quick_swish) {
  if (constants.output == DType::kInt32) return &CopySums;
  return quick_swish ? &ApplyEpilogue<QuickSwish> : PreciseLoop(constants.activation.kind);
}

}  // namespace octet::internal
