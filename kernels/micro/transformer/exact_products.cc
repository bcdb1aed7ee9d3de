// Blocked weights times float32 inputs. The weights are dequantized in registers.
#include "kernels/micro/transformer/blocked_tile.h"

OCTET_SIMD_BEGIN
namespace {

constexpr int kTileRows = 4;

constexpr int64_t BlockBytes(int /*bits*/) { return kBlockDepth * sizeof(float); }

void Prepare(const BlockedLayout& layout, const Block<const float>& from, int64_t rows,
             uint8_t* to) {
  ForEachInputBlock(layout, from, rows, [&](const auto& values) OCTET_INLINE_LAMBDA {
    for (const Floats& value : values) {
      StoreInts(to, As<Ints>(value));
      to += kVectorBytes;
    }
  });
}

template <int kBits, int kRows>
[[gnu::noinline]] void MultiplyTile(BlockedPanel panel, int64_t first_row) {
  const BlockedProduct& product = *panel.product;
  constexpr int kPerWord = 32 / kBits;
  const BlockedLayout layout = product.layout;
  const float* inputs =
      reinterpret_cast<const float*>(product.inputs) + first_row * layout.blocks() * kBlockDepth;
  const uint8_t* weights = panel.weights();
  Floats sums[kRows][2] = {};
  for (int64_t group = 0; group < layout.groups; ++group) {
    const Floats scales[] = {LoadScales(layout, weights, 0), LoadScales(layout, weights, 1)};
    const Floats zero_points[] = {LoadZeroPoints(layout, weights, 0),
                                  LoadZeroPoints(layout, weights, 1)};
    weights += kPanel * layout.header_bytes();
    for (int64_t block = 0; block < layout.blocks_per_group; ++block) {
      PrefetchBlock<kBits>(weights);
      for (int first = 0; first < kBlockDepth; first += kPerWord, weights += 2 * kVectorBytes) {
        OCTET_UNROLL
        for (int k = 0; k < kPerWord; ++k) {
          OCTET_UNROLL
          for (int v = 0; v < 2; ++v) {
            const Ints words = LoadInts(weights + v * kVectorBytes);
            const Ints levels = (words >> (k % 4 * 8 + k / 4 * 4)) & ((1 << kBits) - 1);
            const Floats reals = (ToFloats(levels) - zero_points[v]) * scales[v];
            OCTET_UNROLL
            for (int row = 0; row < kRows; ++row)
              AddProduct(sums[row][v], Splat(inputs[row * kBlockDepth + first + k]), reals);
          }
        }
      }
      inputs += kRows * kBlockDepth;
    }
  }
  // A copy, so that the sums need no address.
  Floats totals[2 * kRows];
  OCTET_STAGE(totals, i, sums[i / 2][i % 2]);
  StoreBlockedRows(panel, totals, first_row, kRows);
}

void Multiply(BlockedPanel panel) {
  const BlockedProduct& product = *panel.product;
  ForEachRowTile<kTileRows>(0, product.rows, [&]<int kRows>(int64_t first) {
    product.layout.bits == 4 ? MultiplyTile<4, kRows>(panel, first)
                             : MultiplyTile<8, kRows>(panel, first);
  });
}

}  // namespace

void AddExactProducts(TransformerLoops& loops) {
  loops.panel = kPanel;
  loops.exact = {kTileRows, BlockBytes, Prepare, Multiply};
}

OCTET_SIMD_END
