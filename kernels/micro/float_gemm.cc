// The inner loop of float32 convolutions: some pixels times one panel of weights.
#include <algorithm>
#include <array>

#include "graph/base/shape.h"
#include "kernels/micro/float_tile.h"

OCTET_SIMD_BEGIN
namespace {

constexpr int kUnroll = 4;
constexpr int64_t kRowBytes = kPanel * sizeof(float);  // Of a panel.

// Where the prefetches stand. They are spread evenly over the tiles.
struct Prefetcher {
  int64_t offset;
  int64_t step;
};

template <int kRows, int kVectors>
[[gnu::flatten]] void MultiplyTiles(const FloatPanelProduct& product, const FloatSink& sink,
                                    int64_t first_pixel, int64_t tiles, Prefetcher& prefetcher) {
  const int64_t depth = product.depth;
  const int64_t next_panel = product.segments * depth * kPanel;
  const int64_t step = prefetcher.step;
  const float* const upcoming = product.upcoming;
  int64_t offset = prefetcher.offset;
  for (int64_t pixel = first_pixel; tiles > 0; --tiles, pixel += kRows) {
    FloatTile<kRows, kVectors> tile;
    tile.Start(sink, product.column);
    const float* weights = product.weights;
    const float* const* table = product.pointers.data + pixel;
    for (int64_t left = product.segments; left > 0; --left, table += product.pointers.row_stride) {
      const float* runs[kRows];
      OCTET_UNROLL
      for (int row = 0; row < kRows; ++row) runs[row] = table[row];
      int64_t k = 0;
      for (; k + kUnroll <= depth; k += kUnroll, offset += step) {
        OCTET_UNROLL
        for (int line = 0; line < kRowBytes; line += 64) Prefetch(upcoming, offset + line);
        OCTET_UNROLL
        for (int i = 0; i < kUnroll; ++i, weights += kPanel)
          tile.Step(runs, k + i, weights, next_panel);
      }
      for (; k < depth; ++k, weights += kPanel) tile.Step(runs, k, weights, next_panel);
    }
    tile.Store(sink, pixel, product.column);
  }
  prefetcher.offset = offset;
}

// Tiles of nearly equal height, since a short one would wait for the latency of its few sums.
template <int kVectors, int... kIndex>
void MultiplyEvenly(const FloatPanelProduct& product, const FloatSink& sink,
                    std::integer_sequence<int, kIndex...>) {
  static constexpr std::array kByHeight = {&MultiplyTiles<kIndex + 1, kVectors>...};
  const int64_t tiles = CeilDiv(product.pixels, std::ssize(kByHeight));
  const int64_t height = CeilDiv(product.pixels, tiles);
  const int64_t shorter = tiles * height - product.pixels;
  Prefetcher prefetcher{0, std::min(CeilDiv(kUnroll * kRowBytes, tiles), kRowBytes)};
  kByHeight[height - 1](product, sink, 0, tiles - shorter, prefetcher);
  if (shorter > 0)
    kByHeight[height - 2](product, sink, (tiles - shorter) * height, shorter, prefetcher);
}

void Multiply(const FloatPanelProduct& product, const FloatSink& sink) {
  if (product.width > kPanel)
    return MultiplyEvenly<3>(product, sink, std::make_integer_sequence<int, kRegisters / 4>());
  if (product.width > kLanes)
    return MultiplyEvenly<2>(product, sink, std::make_integer_sequence<int, kFloatTileRows>());
  // A single vector needs more rows to hide the latency of its sums.
  MultiplyEvenly<1>(product, sink, std::make_integer_sequence<int, 8>());
}

template <int kRows>
[[gnu::flatten]] void MultiplyInTurns(const FloatPanelProduct& product,
                                      std::span<const FloatStream> streams) {
  FloatTile<kRows, 2> tiles[kStreams];
  for (size_t s = 0; s < streams.size(); ++s) tiles[s].Start(streams[s].sink, 0);
  for (int64_t segment = 0; segment < product.segments; ++segment) {
    const float* runs[kRows];
    OCTET_UNROLL
    for (int row = 0; row < kRows; ++row) runs[row] = product.pointers[segment][row];
    const auto take_turns = [&]<int kSteps>(int64_t k) OCTET_INLINE_LAMBDA {
      for (size_t s = 0; s < streams.size(); ++s) {
        const float* const weights = streams[s].weights + (segment * product.depth + k) * kPanel;
        PrefetchStream<kSteps * kRowBytes>(weights);
        FloatTile<kRows, 2> tile;
        tile.ForEach([&](int row, int v, Floats& sum) { sum = tiles[s].sums[row][v]; });
        OCTET_UNROLL
        for (int i = 0; i < kSteps; ++i) tile.Step(runs, k + i, weights + i * kPanel);
        tile.ForEach([&](int row, int v, Floats& sum) { tiles[s].sums[row][v] = sum; });
      }
    };
    int64_t k = 0;
    for (; k + 2 <= product.depth; k += 2) take_turns.template operator()<2>(k);
    if (k < product.depth) take_turns.template operator()<1>(k);
  }
  for (size_t s = 0; s < streams.size(); ++s) tiles[s].Store(streams[s].sink, 0, 0);
}

void MultiplyStreams(const FloatPanelProduct& product, std::span<const FloatStream> streams) {
  WithRowCount<kMostStreamedRows>(product.pixels,
                                  [&]<int kRows>() { MultiplyInTurns<kRows>(product, streams); });
}

// Several pixels at once, so that their sums overlap. The last stands in for missing ones.
[[gnu::flatten]] void MultiplyNarrow(const FloatPanelProduct& product, const FloatSink& sink) {
  constexpr int kRows = 8;
  for (int64_t pixel = 0; pixel < product.pixels; pixel += kRows) {
    const int64_t rows = std::min<int64_t>(kRows, product.pixels - pixel);
    const float* weights = product.weights;
    for (int64_t channel = 0; channel < product.width; ++channel) {
      Floats sums[kRows] = {};
      for (int64_t segment = 0; segment < product.segments; ++segment, weights += product.depth) {
        const float* runs[kRows];
        OCTET_UNROLL
        for (int row = 0; row < kRows; ++row)
          runs[row] = product.pointers[segment][pixel + std::min<int64_t>(row, rows - 1)];
        ForEachVector(0, product.depth, [&](int64_t k, auto lanes) {
          const Floats right = LoadFloats(weights + k, lanes);
          OCTET_UNROLL
          for (int row = 0; row < kRows; ++row)
            AddProduct(sums[row], LoadFloats(runs[row] + k, lanes), right);
        });
      }
      OCTET_UNROLL
      for (int row = 0; row < kRows; ++row) {
        if (row == rows) break;
        float y = FoldLanes(sums[row], [](Floats a, Floats b) { return a + b; })[0];
        y += sink.bias[channel];
        if (sink.residual.data != nullptr) y += sink.residual[pixel + row][channel];
        if (sink.clip.kind != Activation::kNone)
          y = std::min(std::max(y, sink.clip.alpha), sink.clip.beta);
        sink.to[pixel + row][channel] = y;
      }
    }
  }
}

void PointAtPixels(const PixelLine& line, int64_t first, int64_t step, int64_t count,
                   const float* zeros, const float** table) {
  int64_t begin = line.pixels == nullptr ? count : 0;
  for (; begin < count && first + begin * step < 0;) ++begin;
  int64_t end = count;
  for (; end > begin && first + (end - 1) * step >= line.width;) --end;
  std::fill(table, table + begin, zeros);
  std::fill(table + end, table + count, zeros);
  if (begin == end) return;
  const float* const pixel = line.pixels + (first + begin * step) * line.stride;
  const int64_t distance = end - begin > 1 ? step * line.stride : 0;
#pragma omp simd
  for (int64_t i = 0; i < end - begin; ++i) table[begin + i] = pixel + i * distance;
}

}  // namespace

void AddFloatGemm(FloatLoops& loops) {
  loops.lanes = kLanes;
  loops.tile_rows = kFloatTileRows;
  loops.point_at_pixels = PointAtPixels;
  loops.multiply = Multiply;
  loops.multiply_streams = MultiplyStreams;
  loops.multiply_narrow = MultiplyNarrow;
}

OCTET_SIMD_END
