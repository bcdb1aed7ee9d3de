#include "kernels/avx2/float/panel.h"

#include <algorithm>
#include <span>

namespace octet::internal {
namespace {

constexpr int kUnroll = 4;

// Where the prefetches stand. They are spread evenly over the tiles.
struct Prefetcher {
  int64_t offset;
  int64_t step;
};

OCTET_AVX2_BEGIN

template <int kRows, int kVectors>
[[gnu::flatten]] void MultiplyTiles(const FloatPanelProduct& product, const FloatSink& sink,
                                    int64_t first_pixel, int64_t tiles, Prefetcher& prefetcher) {
  const int64_t depth = product.depth;
  const int64_t next_panel = product.segments * depth * kPanelWidth;
  const int64_t step = prefetcher.step;
  const float* const upcoming = product.upcoming;
  int64_t offset = prefetcher.offset;
  for (int64_t pixel = first_pixel; tiles > 0; --tiles, pixel += kRows) {
    FloatTile<kRows, kVectors> tile;
    StartTile(tile, sink, product.column);
    const float* weights = product.weights;
    const float* const* table = product.pointers.data + pixel;
    for (int64_t left = product.segments; left > 0; --left, table += product.pointers.row_stride) {
      const float* runs[kRows];
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) runs[row] = table[row];
      int64_t k = 0;
      for (; k + kUnroll <= depth; k += kUnroll, offset += step) {
        Prefetch(upcoming, offset);
#pragma GCC unroll kUnroll
        for (int i = 0; i < kUnroll; ++i, weights += kPanelWidth)
          tile.Step(runs, k + i, weights, next_panel);
      }
      for (; k < depth; ++k, weights += kPanelWidth) tile.Step(runs, k, weights, next_panel);
    }
    StoreTile(tile, sink, pixel, product.column);
  }
  prefetcher.offset = offset;
}

OCTET_AVX2_END

using TileLoop = decltype(&MultiplyTiles<1, 1>);

// By height. A single vector needs more rows to hide the latency of its sums.
constexpr TileLoop kWidestLoops[] = {MultiplyTiles<1, 3>, MultiplyTiles<2, 3>, MultiplyTiles<3, 3>,
                                     MultiplyTiles<4, 3>};
constexpr TileLoop kWideLoops[] = {MultiplyTiles<1, 2>, MultiplyTiles<2, 2>, MultiplyTiles<3, 2>,
                                   MultiplyTiles<4, 2>, MultiplyTiles<5, 2>, MultiplyTiles<6, 2>};
constexpr TileLoop kNarrowLoops[] = {MultiplyTiles<1, 1>, MultiplyTiles<2, 1>, MultiplyTiles<3, 1>,
                                     MultiplyTiles<4, 1>, MultiplyTiles<5, 1>, MultiplyTiles<6, 1>,
                                     MultiplyTiles<7, 1>, MultiplyTiles<8, 1>};

}  // namespace

void MultiplyFloatPanel(const FloatPanelProduct& product, const FloatSink& sink) {
  // Tiles of nearly equal height, since a short one would wait for the latency of its few sums.
  using Loops = std::span<const TileLoop>;
  const Loops loops = product.width > kPanelWidth   ? Loops(kWidestLoops)
                      : product.width > kFloatLanes ? Loops(kWideLoops)
                                                    : Loops(kNarrowLoops);
  const int64_t tiles = CeilDiv(product.pixels, std::ssize(loops));
  const int64_t height = CeilDiv(product.pixels, tiles);
  const int64_t shorter = tiles * height - product.pixels;
  constexpr int64_t kLine = kPanelWidth * sizeof(float);
  Prefetcher prefetcher{0, std::min(CeilDiv(kUnroll * kLine, tiles), kLine)};
  loops[height - 1](product, sink, 0, tiles - shorter, prefetcher);
  if (shorter > 0)
    loops[height - 2](product, sink, (tiles - shorter) * height, shorter, prefetcher);
}

}  // namespace octet::internal
