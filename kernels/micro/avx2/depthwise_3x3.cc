// Interleaving the bytes of two pixels lets one vpmaddubsw apply two taps to 16 channels. The upper
// two kernel rows are paired column by column, and the third row's taps with each other:
//
//   a a b     The products marked a add up in 16 bits, and so do those marked b. One vpmaddwd
//   a a b     then widens and adds the two.
//   b b b
#include <algorithm>

#include "graph/base/shape.h"
#include "kernels/micro/avx2/shuffles.h"
#include "kernels/micro/int8_epilogue.h"

OCTET_SIMD_BEGIN
namespace {

using Strip = Depthwise3x3Strip;

constexpr int kPixels = Strip::kTilePixels;

// In assembly, since GCC would spend another instruction on the address.
OCTET_INLINE __m256d Broadcast16Bytes(const uint8_t* base, int64_t offset) {
  __m256d bytes;
  asm volatile("vbroadcastf128 (%1,%2), %0" : "=x"(bytes) : "r"(base), "r"(offset));
  return bytes;
}

OCTET_INLINE __m256i InterleavePixels(const uint8_t* first, const uint8_t* second, int64_t offset) {
  const __m256i order = _mm256_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15,  //
                                         0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
  const __m256d halves =
      _mm256_shuffle_pd(Broadcast16Bytes(first, offset), Broadcast16Bytes(second, offset), 0xc);
  return _mm256_shuffle_epi8(_mm256_castpd_si256(halves), order);
}

template <int kStride>
OCTET_INLINE void SumTile(const Strip::TileRun& run, int64_t offset, const Strip::Weights& weights,
                          __m256i (&a)[kPixels], __m256i (&b)[kPixels]) {
  constexpr int kColumns = (kPixels - 1) * kStride + 3;
  const auto& pixels = run.pixels;
  const auto* const w = reinterpret_cast<const __m256i*>(weights.pairs);
  __m256i upper[kColumns];
  OCTET_STAGE(upper, i, InterleavePixels(pixels[0][i], pixels[1][i], offset));
  OCTET_STAGE(a, i,
              _mm256_add_epi16(_mm256_maddubs_epi16(upper[i * kStride], w[0]),
                               _mm256_maddubs_epi16(upper[i * kStride + 1], w[1])));
  OCTET_STAGE(b, i, _mm256_maddubs_epi16(upper[i * kStride + 2], w[2]));
  __m256i lower[CeilDiv(kColumns, 2)];
  OCTET_STAGE(
      lower, i,
      InterleavePixels(pixels[2][2 * i], pixels[2][std::min(2 * i + 1, kColumns - 1)], offset));
  OCTET_UNROLL
  for (int half = 0; half < 2; ++half) {
    // A window that starts in an odd column takes the last two vectors of weights.
    OCTET_STAGE(b, i,
                _mm256_add_epi16(b[i], _mm256_maddubs_epi16(lower[i * kStride / 2 + half],
                                                            w[3 + i * kStride % 2 * 2 + half])));
  }
}

// Unpacking words leaves channels 0-3 with 8-11, and 4-7 with 12-15. This gives vector `v` of such
// a pair in order, or the other way round.
OCTET_INLINE Ints Rearrange(__m256i first, __m256i second, int v) {
  return As<Ints>(v == 0 ? _mm256_permute2x128_si256(first, second, 0x20)
                         : _mm256_permute2x128_si256(first, second, 0x31));
}

// Puts the channels in order for any epilogue.
template <int kVectors, typename Sink>
class OrderedSink {
 public:
  OCTET_INLINE OrderedSink(const PanelOutput& to, const int32_t* initial)
      : sink_(to), initial_(initial) {}

  OCTET_INLINE void Put(const __m256i (&a)[kPixels], const __m256i (&b)[kPixels],
                        int64_t pixel) const {
    Ints tile[kPixels * kVectors];
    OCTET_STAGE(tile, i,
                MultiplyWords(Rearrange(_mm256_unpacklo_epi16(a[i / kVectors], b[i / kVectors]),
                                        _mm256_unpackhi_epi16(a[i / kVectors], b[i / kVectors]),
                                        i % kVectors),
                              SplatInt(0x10001)));
    if (initial_ != nullptr)
      OCTET_STAGE(tile, i, tile[i] + LoadInts(initial_ + i % kVectors * kLanes));
    sink_.Put(tile, pixel);
  }

 private:
  Sink sink_;
  const int32_t* initial_;
};

// For a whole panel that is only requantized, where packing undoes the unpacking for free.
class UnpackedSink {
 public:
  OCTET_INLINE UnpackedSink(const PanelOutput& to, const int32_t* initial)
      : output_(to.output),
        stride_(to.output_stride),
        step_(to.output_step),
        has_initial_(initial != nullptr) {
    OCTET_UNROLL
    for (int v = 0; v < 2; ++v) {
      scale_[v] = As<Floats>(Load(to.constants + EpilogueSteps::kScale * kWidestPanel, v));
      shift_[v] = As<Floats>(Load(to.constants + EpilogueSteps::kShift * kWidestPanel, v));
      initial_[v] = has_initial_ ? Load(initial, v) : Ints{};
    }
  }

  OCTET_INLINE void Put(const __m256i (&a)[kPixels], const __m256i (&b)[kPixels],
                        int64_t pixel) const {
    const UnpackedSink& sink = FromMemory(*this);
    Ints sums[2 * kPixels];
    Floats y[2 * kPixels];
    OCTET_STAGE(sums, i,
                MultiplyWords(As<Ints>(i % 2 == 0 ? _mm256_unpacklo_epi16(a[i / 2], b[i / 2])
                                                  : _mm256_unpackhi_epi16(a[i / 2], b[i / 2])),
                              SplatInt(0x10001)));
    if (sink.has_initial_) OCTET_STAGE(sums, i, sums[i] + sink.initial_[i % 2]);
    OCTET_STAGE(y, i, ToFloats(sums[i]));
    OCTET_STAGE(y, i, MulAdd(y[i], sink.scale_[i % 2], sink.shift_[i % 2]));
    OCTET_STAGE(sums, i, Round(y[i]));
    __m256i bytes[kPixels / 2];
    OCTET_STAGE(bytes, i,
                NarrowHalves(sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]));
    uint8_t* to = sink.output_ + pixel * sink.stride_;
    const int64_t step = sink.step_;
    OCTET_UNROLL
    for (int i = 0; i < kPixels; ++i, to += step) {
      const __m128i low = _mm256_castsi256_si128(bytes[i / 2]);
      const __m128i high = _mm256_extracti128_si256(bytes[i / 2], 1);
      StoreFirstBytes(
          to, i % 2 == 0 ? _mm_unpacklo_epi64(low, high) : _mm_unpackhi_epi64(low, high), kPanel);
    }
  }

 private:
  template <typename T>
  OCTET_INLINE static Ints Load(const T* list, int v) {
    return Rearrange(As<__m256i>(LoadInts(list)), As<__m256i>(LoadInts(list + kLanes)), v);
  }

  Floats scale_[2];
  Floats shift_[2];
  Ints initial_[2];
  uint8_t* output_;
  int64_t stride_;
  int64_t step_;
  bool has_initial_;
};

template <int kStride, typename Sink>
void FilterTiles(const Strip& strip, const PanelOutput& to) {
  const Strip s = strip;
  const Sink sink(to, s.initial);
  const int64_t tile_step = kPixels * to.pixel_step;
  for (const Strip::TileRun* run = s.runs; run != s.runs + s.run_count; ++run) {
    const int64_t end = run->first_output + run->tiles * tile_step;
    int64_t offset = s.channel;
    for (int64_t pixel = run->first_output; pixel < end; pixel += tile_step) {
      __m256i a[kPixels];
      __m256i b[kPixels];
      SumTile<kStride>(*run, offset, *s.weights, a, b);
      sink.Put(a, b, pixel);
      offset += s.tile_bytes;
    }
  }
}

template <typename Sink>
void FilterInto(const Strip& strip, const PanelOutput& to) {
  (strip.stride == 1 ? FilterTiles<1, Sink> : FilterTiles<2, Sink>)(strip, to);
}

void Filter(const Strip& strip, const PanelOutput& to) {
  if (to.channels == kPanel && to.steps->form == EpilogueSteps::kRequantizes && !to.steps->has_high)
    return FilterInto<UnpackedSink>(strip, to);
  WithSink(to, [&]<int kVectors, typename Sink>() {
    FilterInto<OrderedSink<kVectors, Sink>>(strip, to);
  });
}

}  // namespace

void AddDepthwise3x3(Int8Loops& loops) { loops.depthwise_3x3 = Filter; }

OCTET_SIMD_END
