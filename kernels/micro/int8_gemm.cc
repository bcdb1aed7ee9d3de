// Rows of activations times one panel of weights.
#include <algorithm>

#include "graph/base/shape.h"
#include "kernels/micro/int8_epilogue.h"

OCTET_SIMD_BEGIN
namespace {

// Enough sums to hide the latency of a multiply-add, with registers left for the products that a
// target without VNNI holds, and on 512 bits for the epilogue.
constexpr int kTileRows = kRegisters > 16 ? 8 : kHasDot ? 6 : 4;
constexpr int kStepBytes = kStepRowBytes * kPanel;
constexpr int kPrefetches = kLanes / 8;  // Cache lines in half a step.

// The place that a tile has reached in its rows.
class TileRows {
 public:
  OCTET_INLINE TileRows(const uint8_t* first, int64_t stride, int rows)
      : bases_{first, rows > 4 ? first + 4 * stride : first}, stride_(stride) {}

  template <int kHalf>
  OCTET_INLINE Ints Read(int row) const {
    const uint8_t* const base = bases_[row / 4];
    if (row % 4 == 0) return Broadcast<0, 4 * kHalf>(base, 0);
    if (row % 4 == 2) return Broadcast<2, 4 * kHalf>(base, stride_);
    return Broadcast<1, 4 * kHalf>(base, row % 4 * stride_);
  }

  OCTET_INLINE void Advance() {
    bases_[0] += kStepRowBytes;
    bases_[1] += kStepRowBytes;
  }

 private:
  const uint8_t* bases_[2];
  int64_t stride_;
};

template <Summation kSummation, int kHalf, int kVectors, int kCount>
OCTET_INLINE void AddHalfStep(const TileRows& rows, const Ints* weights, [[maybe_unused]] Ints ones,
                              Ints (&tile)[kCount]) {
  Ints held[kVectors];
  OCTET_STAGE(held, v, LoadInts(weights + 2 * kHalf + v));
  OCTET_UNROLL
  for (int first = 0; first < kCount; first += kVectors) {
    const Ints inputs = rows.Read<kHalf>(first / kVectors);
#if OCTET_HAS_DOT
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if (kSummation == Summation::kDot) AddByteProducts(tile[first + v], inputs, held[v]);
      if (kSummation == Summation::kWide) AddWordProducts(tile[first + v], inputs, held[v]);
    }
#else
    Ints sums[kVectors];
    if constexpr (kSummation == Summation::kWide) {
      OCTET_STAGE(sums, v, MultiplyWords(inputs, held[v]));
    } else {
      OCTET_STAGE(sums, v, MultiplyBytes(inputs, held[v]));
      OCTET_STAGE(sums, v, MultiplyWords(sums[v], ones));
    }
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) Accumulate(tile[first + v], sums[v]);
#endif
  }
}

#if !OCTET_HAS_DOT
// The order of these instructions is worth 5 to 10% on Zen 3.
template <int kVectors, int kCount>
OCTET_INLINE void AddQuads(const TileRows& rows, const Ints* weights, Ints ones,
                           Ints (&tile)[kCount]) {
  const Ints held[] = {weights[0], weights[1], weights[2]};
  OCTET_UNROLL
  for (int first = 0; first < kCount; first += kVectors) {
    const Ints front = rows.Read<0>(first / kVectors);
    Ints sums[kVectors];
    OCTET_STAGE(sums, v, MultiplyBytes(front, held[v]));
    const Ints back = rows.Read<1>(first / kVectors);
    Ints more[2] = {MultiplyBytes(back, held[2])};
    // AVX2 has no register left for the fourth vector of weights.
    if constexpr (kVectors == 2) more[1] = MultiplyBytes(back, weights + 3);
    OCTET_STAGE(sums, v, As<Ints>(As<Words>(sums[v]) + As<Words>(more[v])));
    OCTET_STAGE(sums, v, MultiplyWords(sums[v], ones));
    OCTET_UNROLL
    for (int v = 0; v < kVectors; ++v) Accumulate(tile[first + v], sums[v]);
  }
}
#endif

template <Summation kSummation, int kVectors, int kCount>
OCTET_INLINE void AddStep(const TileRows& rows, const Ints* weights, Ints ones,
                          Ints (&tile)[kCount]) {
#if !OCTET_HAS_DOT
  if constexpr (kSummation == Summation::kQuads)
    return AddQuads<kVectors>(rows, weights, ones, tile);
#endif
  AddHalfStep<kSummation, 0, kVectors>(rows, weights, ones, tile);
  AddHalfStep<kSummation, 1, kVectors>(rows, weights, ones, tile);
}

// What is left of a product, as its tiles are done.
struct Progress {
  explicit Progress(const PanelProduct& whole)
      : product(whole), rows(whole.rows), weights(whole.weights), upcoming(whole.upcoming) {
    // The prefetches spread evenly over all tiles.
    const auto tiles = static_cast<uint32_t>(std::max<int64_t>(1, whole.row_count / kTileRows));
    prefetch_step = std::min<uint32_t>(kStepBytes / 2, (kStepBytes + tiles - 1) / tiles);
  }

  const PanelProduct& product;
  const uint8_t* rows;
  const uint8_t* weights;
  const uint8_t* upcoming;
  int64_t prefetch_step;
};

// The sink gets the rows as 0, row_step, 2 row_step and so on.
template <Summation kSummation, int kRows, int kVectors, typename Sink>
OCTET_INLINE void MultiplyTilesInline(Progress& progress, int64_t tiles, Sink sink,
                                      int64_t row_step) {
  const PanelProduct& p = progress.product;
  const int64_t row_stride = p.row_stride;
  const int64_t prefetch_step = progress.prefetch_step;
  const uint8_t* const end = progress.weights + p.steps * kStepBytes;
  const uint8_t* first_row = progress.rows;
  const uint8_t* upcoming = progress.upcoming;
  const uint8_t* const weights = progress.weights;
  const int32_t* const initial = p.initial;
  Ints ones = SplatInt(0x10001);
  if (!kHasDot && kSummation != Summation::kWide) Pin(ones);
  for (int64_t row = 0; tiles > 0; --tiles, row += kRows * row_step) {
    sink.template Expect<kRows>(row);
    Ints tile[kRows * kVectors];
    OCTET_STAGE(tile, i, LoadInts(initial + i % kVectors * kLanes));
    TileRows rows(first_row, row_stride, kRows);
    const uint8_t* step = weights;
    do {
      OCTET_UNROLL
      for (int line = 0; line < kPrefetches; ++line) Prefetch(upcoming, 64 * line);
      upcoming += prefetch_step;
      AddStep<kSummation, kVectors>(rows, reinterpret_cast<const Ints*>(step), ones, tile);
      rows.Advance();
      step += kStepBytes;
    } while (step != end);
    Settle(tile);
    sink.Put(tile, row);
    first_row += kRows * row_stride;
  }
  progress.rows = first_row;
  progress.upcoming = upcoming;
}

template <Summation kSummation, int kRows, int kVectors, typename Sink, typename Place>
[[gnu::noinline]] void MultiplyTiles(Progress& progress, int64_t tiles, const Place& place,
                                     int64_t row_step) {
  MultiplyTilesInline<kSummation, kRows, kVectors>(progress, tiles, Sink{place}, row_step);
}

// One tile of fewer than kTileRows rows.
template <Summation kSummation, int kVectors>
OCTET_INLINE void MultiplyShortTile(Progress& progress, int64_t rows, int32_t* sums) {
  WithRowCount<kTileRows - 1>(rows, [&]<int kRows>() OCTET_INLINE_LAMBDA {
    MultiplyTiles<kSummation, kRows, kVectors, SumSink<kVectors>>(progress, 1, sums, 1);
  });
}

// With VNNI a very short tile waits for its own sums, so it shares the rows of the one before.
int64_t WholeTiles(int64_t rows) {
  const int64_t tiles = rows / kTileRows;
  const int64_t rest = rows % kTileRows;
  return kHasDot && tiles > 0 && rest > 0 && rest < 3 ? tiles - 1 : tiles;
}

template <Summation kSummation, int kVectors>
void MultiplyRest(Progress& progress, int64_t rows, int32_t* sums) {
  const int64_t first = rows > kTileRows ? rows / 2 : 0;
  if (first > 0) MultiplyShortTile<kSummation, kVectors>(progress, first, sums);
  MultiplyShortTile<kSummation, kVectors>(progress, rows - first, sums + first * kPanel);
}

template <Summation kSummation, int kVectors, typename Sink>
OCTET_INLINE void MultiplyRows(const PanelProduct& product, const PanelOutput& to) {
  Progress progress(product);
  const int64_t tiles = WholeTiles(product.row_count);
  if (tiles > 0)
    MultiplyTiles<kSummation, kTileRows, kVectors, Sink>(progress, tiles, to, to.pixel_step);
  const int64_t rest = product.row_count - tiles * kTileRows;
  if (rest == 0) return;
  alignas(kVectorBytes) int32_t sums[2 * kTileRows * kPanel];
  MultiplyRest<kSummation, kVectors>(progress, rest, sums);
  Finish(sums, rest, Advanced(to, tiles * kTileRows * to.pixel_step));
}

template <typename Body>
OCTET_INLINE void WithSummation(Summation summation, const Body& body) {
  if (summation == Summation::kWide) return body.template operator()<Summation::kWide>();
#if OCTET_HAS_DOT
  body.template operator()<Summation::kDot>();
#else
  if (summation == Summation::kPairs) return body.template operator()<Summation::kPairs>();
  body.template operator()<Summation::kQuads>();
#endif
}

template <Summation kSummation>
void MultiplyPanel(const PanelProduct& product, const PanelOutput& to) {
  WithSink(to, [&]<int kVectors, typename Sink>() {
    MultiplyRows<kSummation, kVectors, Sink>(product, to);
  });
}

void Multiply(const PanelProduct& product, const PanelOutput& to) {
  WithSummation(product.summation,
                [&]<Summation kSummation>() { MultiplyPanel<kSummation>(product, to); });
}

template <Summation kSummation, int kRows>
[[gnu::noinline]] void MultiplyInTurns(const PanelProduct& product,
                                       std::span<const PanelStream> streams) {
  Ints sums[kStreams][2 * kRows];
  for (size_t s = 0; s < streams.size(); ++s) {
    OCTET_STAGE(sums[s], i, Ints{});
    PrefetchSums(streams[s].initial);
    ExpectFinish(streams[s].to);
  }
  const Ints ones = SplatInt(0x10001);
  TileRows rows(product.rows, product.row_stride, kRows);
  for (int64_t step = 0; step < product.steps; ++step, rows.Advance()) {
    for (size_t s = 0; s < streams.size(); ++s) {
      const uint8_t* const weights = streams[s].weights + step * kStepBytes;
      PrefetchStream<kStepBytes>(weights);
      Ints tile[2 * kRows];
      OCTET_STAGE(tile, i, sums[s][i]);
      AddStep<kSummation, 2>(rows, reinterpret_cast<const Ints*>(weights), ones, tile);
      OCTET_STAGE(sums[s], i, tile[i]);
    }
  }
  for (size_t s = 0; s < streams.size(); ++s) {
    for (int i = 0; i < 2 * kRows; ++i)
      Accumulate(sums[s][i], LoadInts(streams[s].initial + i % 2 * kLanes));
    Finish(reinterpret_cast<const int32_t*>(sums[s]), kRows, streams[s].to);
  }
}

void MultiplyStreams(const PanelProduct& product, std::span<const PanelStream> streams) {
  WithSummation(product.summation, [&]<Summation kSummation>() {
    WithRowCount<kMostStreamedRows>(product.row_count, [&]<int kRows>() {
      MultiplyInTurns<kSummation, kRows>(product, streams);
    });
  });
}

template <int kVectors>
void MultiplyEachPoint(const PanelProduct& first, int64_t row_point_bytes, int32_t* sums,
                       int64_t point_sums) {
  const PanelProduct product = first;
  const int64_t tiles = WholeTiles(product.row_count);
  const int64_t rest = product.row_count - tiles * kTileRows;
  const int64_t point_bytes = product.steps * kStepBytes;
  Progress progress(product);
  for (int point = 0; point < kTilePoints; ++point, sums += point_sums) {
    progress.rows = product.rows + point * row_point_bytes;
    progress.upcoming = progress.weights + point_bytes;
    MultiplyTilesInline<Summation::kWide, kTileRows, kVectors>(progress, tiles,
                                                               SumSink<kVectors>{sums}, 1);
    if (rest > 0)
      MultiplyRest<Summation::kWide, kVectors>(progress, rest, sums + tiles * kTileRows * kPanel);
    progress.weights += point_bytes;
  }
}

void MultiplyPoints(const PanelProduct& first, int64_t row_point_bytes, int32_t* sums,
                    int64_t point_sums) {
  (first.channels > kLanes ? MultiplyEachPoint<2> : MultiplyEachPoint<1>)(first, row_point_bytes,
                                                                          sums, point_sums);
}

}  // namespace

void AddInt8Gemm(Int8Loops& loops) {
  loops.panel = kPanel;
  loops.tile_rows = kTileRows;
  loops.has_dot = kHasDot;
  loops.multiply = Multiply;
  loops.multiply_streams = MultiplyStreams;
  loops.multiply_points = MultiplyPoints;
}

OCTET_SIMD_END
