#include "kernels/avx2/int8/epilogue_loops.h"

#include <algorithm>

#include "kernels/avx2/int8/vectors.h"
#include "kernels/avx2/lanes.h"
#include "kernels/avx2/vector_math.h"

namespace octet::internal {
namespace {

using Constants = Epilogue::Constants;

// The vectors that are worked on together: four pixels of 16 channels, or eight of up to 8.
constexpr int kGroup = 8;

OCTET_AVX2_BEGIN

template <Activation::Kind kKind>
class Precise {
 public:
  OCTET_INLINE explicit Precise(const Constants& c)
      : alpha_(c.activation.alpha), beta_(c.activation.beta) {}

  template <int kCount>
  OCTET_INLINE void Apply(__m256 (&y)[kCount]) const {
    OCTET_STAGE(y, i, Activate<kKind>(y[i], alpha_, beta_));
  }

 private:
  float alpha_;
  float beta_;
};

class Quick {
 public:
  OCTET_INLINE explicit Quick(const Constants& c) : quick_(*c.quick) {}

  template <int kCount>
  OCTET_INLINE void Apply(__m256 (&y)[kCount]) const {
    // Floats that are not negative compare as integers, which leaves the multipliers free.
    const __m256i limit = _mm256_castps_si256(Splat(quick_.limit));
    __m256 a[kCount];
    __m256 relu[kCount];
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      a[i] = _mm256_castsi256_ps(_mm256_min_epi32(_mm256_castps_si256(Abs(y[i])), limit));
      relu[i] =
          _mm256_castsi256_ps(_mm256_max_epi32(_mm256_castps_si256(y[i]), _mm256_setzero_si256()));
    }
    // Both stay in memory, so that the registers go to the polynomial.
    const auto& stored_relu = FromMemory(relu);
    OCTET_STAGE(y, i,
                _mm256_fmadd_ps(a[i], Splat(quick_.polynomial[4]), Splat(quick_.polynomial[3])));
    OCTET_UNROLL
    for (int power = 2; power >= 0; --power) {
      const auto& stored_a = FromMemory(a);
      OCTET_STAGE(y, i, _mm256_fmadd_ps(y[i], stored_a[i], Splat(quick_.polynomial[power])));
    }
    OCTET_UNROLL
    for (int squarings = 0; squarings < 3; ++squarings) OCTET_STAGE(y, i, y[i] * y[i]);
    const auto& stored_a = FromMemory(a);
    OCTET_STAGE(y, i, _mm256_fnmadd_ps(y[i], stored_a[i], stored_relu[i]));
  }

 private:
  const QuickActivation& quick_;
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
  OCTET_INLINE void Run(int64_t pixels, const Function& function) const {
    int64_t pixel = 0;
    for (; pixel + kPixels <= pixels; pixel += kPixels) Step<kPixels>(pixel, function);
    for (; pixel < pixels; ++pixel) Step<1>(pixel, function);
  }

 private:
  template <int kRows, typename Function>
  OCTET_INLINE void Step(int64_t pixel, const Function& function) const {
    __m256 y[kRows * kVectors];
    OCTET_STAGE(y, i,
                _mm256_cvtepi32_ps(
                    LoadVector(sums_ + (pixel + i / kVectors) * kPanel + i % kVectors * kLanes)));
    if (pixel_scales_ != nullptr) {
      OCTET_STAGE(y, i, y[i] * Splat(pixel_scales_[pixel + i / kVectors]));
    }
    OCTET_STAGE(y, i, _mm256_fmadd_ps(y[i], scale_[i % kVectors], shift_[i % kVectors]));
    AddResidual(residual_first_, pixel, y);
    function.Apply(y);
    if (has_post_) {
      OCTET_STAGE(y, i,
                  _mm256_fmadd_ps(y[i], post_scale_[i % kVectors], post_shift_[i % kVectors]));
      AddResidual(residual_last_, pixel, y);
    }
    if (byte_output_) {
      StoreBytes(y, output_ + pixel * output_step_);
    } else {
      StoreFloats(y, output_ + pixel * output_step_);
    }
  }

  template <typename T>
  OCTET_INLINE __m256 LoadResidual(int64_t pixel, int i) const {
    const auto* from = reinterpret_cast<const T*>(residual_ + pixel * residual_step_ +
                                                  i / kVectors * residual_step_) +
                       i % kVectors * kLanes;
    if constexpr (sizeof(T) == 1) {
      return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
    } else {
      return kVectors == 2 ? LoadLanes(from) : LoadLanes(from, channels_);
    }
  }

  template <int kCount>
  OCTET_INLINE void AddResidual(DType dtype, int64_t pixel, __m256 (&y)[kCount]) const {
    if (dtype == DType::kUndefined) return;
    if (dtype == DType::kUint8) {
      OCTET_STAGE(
          y, i,
          _mm256_fmadd_ps(LoadResidual<uint8_t>(pixel, i), residual_scale_[i % kVectors], y[i]));
    } else {
      OCTET_STAGE(
          y, i,
          _mm256_fmadd_ps(LoadResidual<float>(pixel, i), residual_scale_[i % kVectors], y[i]));
    }
  }

  template <int kCount>
  OCTET_INLINE void StoreBytes(__m256 (&y)[kCount], uint8_t* to) const {
    // What is too large for int32 would come out as its lowest value.
    OCTET_STAGE(y, i, _mm256_min_ps(Splat(1e9), y[i]));
    __m256i steps[kCount];
    OCTET_STAGE(steps, i, _mm256_cvtps_epi32(y[i]));
    __m256i words[CeilDiv(kCount, 2)];
    PackWords(steps, words);
    OCTET_STAGE(words, i, _mm256_adds_epi16(words[i], zero_points_));
    if (kVectors == 2 || channels_ == kLanes) {
      return StoreByteRows<kCount / kVectors, kVectors>(words, to, output_step_);
    }
    uint8_t pixels[kCount][kLanes];
    StoreByteRows<kCount, 1>(words, pixels[0], kLanes);
    for (int i = 0; i < kCount; ++i) {
      StoreFirstBytes(to + i * output_step_, _mm_loadu_si64(pixels[i]), channels_);
    }
  }

  template <int kCount>
  OCTET_INLINE void StoreFloats(const __m256 (&y)[kCount], uint8_t* to) const {
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      float* const floats =
          reinterpret_cast<float*>(to + i / kVectors * output_step_) + i % kVectors * kLanes;
      if (kVectors == 2 || channels_ == kLanes) {
        StoreLanes(floats, y[i]);
      } else {
        StoreLanes(floats, y[i], channels_);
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
    return Column<2>(c, args, block, sums, pixel_scales).Run(block.pixels, Function(c));
  }
  for (int first = 0; first < block.channels; first += kLanes) {
    OutputBlock part = block;
    part.channel += first;
    part.channels = std::min(kLanes, block.channels - first);
    Column<1>(c, args, part, sums + first, pixel_scales).Run(block.pixels, Function(c));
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

Epilogue::Function ChooseEpilogueLoop(const Constants& constants) {
  if (constants.output == DType::kInt32) return &CopySums;
  return constants.quick ? &ApplyEpilogue<Quick> : PreciseLoop(constants.activation.kind);
}

}  // namespace octet::internal
