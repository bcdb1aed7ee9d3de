#include "kernels/avx2/float/panel.h"

namespace octet::internal {
namespace {

constexpr int kUnroll = 4;

// Where the prefetches stand. They are spread evenly over the tiles.
struct Prefetcher {
  uintptr_t address;
  int64_t step;
};

OCTET_AVX2_BEGIN

template <int kRows, int kVectors>
[[gnu::flatten]] void MultiplyTiles(const FloatPanelProduct& product, const FloatSink& sink,
                                    int64_t first_pixel, int64_t tiles, Prefetcher& prefetcher) {
  const int64_t depth = product.depth;
  const int64_t step = prefetcher.step;
  uintptr_t address = prefetcher.address;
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
      for (; k + kUnroll <= depth; k += kUnroll, address += step) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the weights.
        _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1);
#pragma GCC unroll kUnroll
        for (int i = 0; i < kUnroll; ++i, weights += kPanelWidth) tile.Step(runs, k + i, weights);
      }
      for (; k < depth; ++k, weights += kPanelWidth) tile.Step(runs, k, weights);
    }
    StoreTile(tile, sink, pixel, product.column);
  }
  prefetcher.address = address;
}

OCTET_AVX2_END

using TileLoop = decltype(&MultiplyTiles<1, 1>);

template <int kVectors>
constexpr TileLoop kLoops[kFloatTileRows] = {
    MultiplyTiles<1, kVectors>, MultiplyTiles<2, kVectors>, MultiplyTiles<3, kVectors>,
    MultiplyTiles<4, kVectors>, MultiplyTiles<5, kVectors>, MultiplyTiles<6, kVectors>};

}  // namespace

void MultiplyFloatPanel(const FloatPanelProduct& product, const FloatSink& sink) {
  // Tiles of nearly equal height, since a short one would wait for the latency of its few sums.
  const int64_t tiles = CeilDiv(product.pixels, kFloatTileRows);
  const int64_t height = CeilDiv(product.pixels, tiles);
  const int64_t shorter = tiles * height - product.pixels;
  const TileLoop* const loops = product.width > kFloatLanes ? kLoops<2> : kLoops<1>;
  constexpr int64_t kLine = kPanelWidth * sizeof(float);
  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(product.upcoming),
                        std::min(CeilDiv(kUnroll * kLine, tiles), kLine)};
  loops[height - 1](product, sink, 0, tiles - shorter, prefetcher);
  if (shorter > 0)
    loops[height - 2](product, sink, (tiles - shorter) * height, shorter, prefetcher);
}

}  // namespace octet::internal
