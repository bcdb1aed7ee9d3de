// One tile and one panel of a depthwise layer: see DepthwiseTile.
#include "kernels/micro/int8_epilogue.h"

OCTET_SIMD_BEGIN
namespace {

constexpr int kEntryBytes = kPanel * sizeof(int32_t);
constexpr int kTileSums = 8;

// An entry as it slides along a line, one tap at a time.
template <int kTapBits, int kVectors>
class SlidingEntry {
 public:
  // A line in the padding has a width of 0.
  OCTET_INLINE SlidingEntry(const DepthwiseTile& t, const uint8_t* line, int64_t width)
      : line_(line), padding_(t.padding), width_(width), pixel_stride_(t.pixel_stride) {}

  OCTET_INLINE void ShiftIn(int64_t column) {
    const uint8_t* const pixel =
        static_cast<uint64_t>(column) < width_ ? line_ + column * pixel_stride_ : padding_;
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v)
      taps_[v] = taps_[v] << kTapBits | As<WrappingInts>(WidenToInts(pixel + v * kLanes));
  }

  OCTET_INLINE void Store(uint8_t* entry) const {
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) StoreInts(entry + v * kVectorBytes, As<Ints>(taps_[v]));
  }

 private:
  const uint8_t* line_;
  const uint8_t* padding_;
  uint64_t width_;
  int64_t pixel_stride_;
  WrappingInts taps_[kVectors] = {};
};

// kNewTaps is 0 for a count that is known at run time only.
template <int kTapBits, int kVectors, int kNewTaps>
[[gnu::noinline]] void Spread(const DepthwiseTile& tile) {
  const DepthwiseTile t = tile;
  const int new_taps = kNewTaps > 0 ? kNewTaps : t.new_taps;
  const int64_t advance = t.chains * t.spacing;
  for (int64_t line = 0; line < t.lines; ++line) {
    const int64_t y = t.top + line * t.line_spacing;
    const bool inside = y >= 0 && y < t.image_height;
    uint8_t* const entries = t.plane + line * t.entries * kEntryBytes;
    for (int64_t chain = 0; chain < t.chains; ++chain) {
      SlidingEntry<kTapBits, kVectors> entry(
          t, t.image + (inside ? y * t.image_width * t.pixel_stride : 0),
          inside ? t.image_width : 0);
      int64_t column = t.left + chain * t.spacing;
      for (int tap = new_taps; tap < t.taps; ++tap, column += t.dilation) entry.ShiftIn(column);
      for (int64_t i = chain; i < t.entries; i += t.chains, column += advance) {
        for (int tap = 0; tap < new_taps; ++tap) entry.ShiftIn(column + tap * t.dilation);
        entry.Store(entries + i * kEntryBytes);
      }
    }
  }
}

template <int kTapBits, int kVectors, int kCount>
OCTET_INLINE void SumPixels(const DepthwiseTile& t, const uint8_t* entries, Ints (&tile)[kCount]) {
  Ints initial[kVectors];
  OCTET_STAGE(initial, v, LoadInts(t.initial + v * kLanes));
  OCTET_STAGE(tile, i, initial[i % kVectors]);
  const int64_t pixel_step = t.pixel_step;
  const uint8_t* weights = t.weights;
  const int64_t* offset = t.offsets;
  const int64_t* const end = offset + t.offset_count;
  do {
    const uint8_t* const first = entries + *offset;
    Ints held[kVectors];
    OCTET_STAGE(held, v, LoadInts(weights + v * kVectorBytes));
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Ints taps = LoadInts(first + i / kVectors * pixel_step + i % kVectors * kVectorBytes);
#if OCTET_HAS_DOT
      if (kTapBits == 8) AddByteProducts(tile[i], taps, held[i % kVectors]);
      if (kTapBits == 16) AddWordProducts(tile[i], taps, held[i % kVectors]);
#else
      Accumulate(tile[i], MultiplyWords(held[i % kVectors], taps));
#endif
    }
    weights += kEntryBytes;
  } while (++offset != end);
  Settle(tile);
}

template <int kTapBits, int kVectors, typename Sink>
[[gnu::noinline]] void Filter(const DepthwiseTile& t, const PanelOutput& to) {
  constexpr int kPixels = kTileSums / 2;
  const Sink sink(to);
  for (int64_t y = 0; y < t.height; ++y) {
    const uint8_t* entries = t.plane + y * t.line_step;
    int64_t pixel = y * t.destination_line;
    int64_t left = t.width;
    for (; left >= kPixels; left -= kPixels) {
      Ints tile[kPixels * kVectors];
      SumPixels<kTapBits, kVectors>(t, entries, tile);
      sink.Put(tile, pixel);
      entries += kPixels * t.pixel_step;
      pixel += kPixels * to.pixel_step;
    }
    for (; left > 0; --left, entries += t.pixel_step, pixel += to.pixel_step) {
      Ints tile[kVectors];
      SumPixels<kTapBits, kVectors>(t, entries, tile);
      sink.Put(tile, pixel);
    }
  }
}

template <int kTapBits>
void RunTile(const DepthwiseTile& tile, const PanelOutput& to) {
  WithSink(to, [&]<int kVectors, typename Sink>() {
    (tile.new_taps == 1   ? Spread<kTapBits, kVectors, 1>
     : tile.new_taps == 2 ? Spread<kTapBits, kVectors, 2>
                          : Spread<kTapBits, kVectors, 0>)(tile);
    Filter<kTapBits, kVectors, Sink>(tile, to);
  });
}

void Depthwise(const DepthwiseTile& tile, const PanelOutput& to) {
#if OCTET_HAS_DOT
  if (tile.summation == Summation::kDot) return RunTile<8>(tile, to);
#endif
  RunTile<16>(tile, to);
}

}  // namespace

void AddInt8Depthwise(Int8Loops& loops) { loops.depthwise = Depthwise; }

OCTET_SIMD_END
