// Blocked weights times inputs that are rounded to int8 in blocks. A block's sum is exact: the
// unsigned levels of the weights are multiplied first, and their zero point is taken off after.
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/micro/transformer/blocked_tile.h"

OCTET_SIMD_BEGIN
namespace {

constexpr int kTileRows = 4;

// How the loop finds its weights.
enum Weights {
  kNibbles,
  kBytes,
  kUnpacked,  // 4-bit levels as bytes, behind float32 scales and zero points.
};

constexpr int BitsOf(Weights weights) { return weights == kBytes ? 8 : 4; }
// Of one block of a panel.
constexpr int64_t StoredBytes(Weights weights) {
  return kPanel * kBlockDepth / (weights == kNibbles ? 2 : 1);
}

// Without VNNI, products of two full bytes could saturate, so they are made of words.
constexpr bool InWords(int bits) { return bits == 8 && !kHasDot; }

// The levels, as bytes or as the even and then the odd words; their scale; and their sum.
constexpr int64_t LevelBytes(int bits) { return (InWords(bits) ? 2 : 1) * kBlockDepth; }
constexpr int64_t BlockBytes(int bits) { return LevelBytes(bits) + 8; }

template <int kBits>
OCTET_INLINE void RoundBlock(const Floats (&values)[kBlockVectors], uint8_t* to) {
  // Compared as integers, NaN is the highest magnitude, and so reaches the output.
  Ints bits = SplatInt(std::bit_cast<int32_t>(1e-30F));
  OCTET_UNROLL
  for (const Floats& value : values) bits = MaxOfIntegers(bits, As<Ints>(value) & INT32_MAX);
  const Floats top = FoldLanes(As<Floats>(bits), [&](Floats a, Floats b) OCTET_INLINE_LAMBDA {
    return As<Floats>(MaxOfIntegers(As<Ints>(a), As<Ints>(b)));
  });
  const Floats factor = 127 / top;
  Ints shifted[4] = {};
  Floats sum = {};
  OCTET_UNROLL
  for (int i = 0; i < kBlockVectors; ++i) {
    const Ints levels = Round(values[i] * factor);
    sum += ToFloats(levels);
    shifted[i] = levels + 128;
  }
  const Bytes bytes = Narrow(shifted[0], shifted[1], shifted[2], shifted[3]) ^ 128;
  if constexpr (InWords(kBits)) {
    const Words words[] = {As<Words>(As<WrappingInts>(bytes) << 8) >> 8, As<Words>(bytes) >> 8};
    std::memcpy(to, &words[0], kBlockDepth);
    std::memcpy(to + kBlockDepth, &words[1], kBlockDepth);
  } else {
    std::memcpy(to, &bytes, kBlockDepth);
  }
  sum = FoldLanes(sum, [&](Floats a, Floats b) OCTET_INLINE_LAMBDA { return a + b; });
  const float tail[] = {top[0] * (1.0F / 127), sum[0]};
  std::memcpy(to + LevelBytes(kBits), tail, sizeof(tail));
}

void Prepare(const BlockedLayout& layout, const Block<const float>& from, int64_t rows,
             uint8_t* to) {
  const int bits = layout.bits;
  ForEachInputBlock(layout, from, rows, [&](const auto& values) OCTET_INLINE_LAMBDA {
    bits == 4 ? RoundBlock<4>(values, to) : RoundBlock<8>(values, to);
    to += BlockBytes(bits);
  });
}

OCTET_INLINE Ints SplatWord(const uint8_t* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return SplatInt(word);
}

OCTET_INLINE Ints HalfOfBytes(Ints bytes, int half) {
  return As<Ints>(As<WrappingInts>(bytes) >> (4 * half)) & 0x0f0f0f0f;
}

// The integer sums of one block.
template <Weights kWeights, int kRows>
OCTET_INLINE void SumBlock(const uint8_t* inputs, const uint8_t* weights, Ints (&sums)[kRows][2]) {
  constexpr int kBits = BitsOf(kWeights);
  OCTET_UNROLL
  for (int step = 0; step < kBlockDepth / 4; ++step) {
    Ints levels[2];
    OCTET_UNROLL
    for (int v = 0; v < 2; ++v) {
      levels[v] =
          LoadInts(weights + (step / (kWeights == kNibbles ? 2 : 1) * 2 + v) * kVectorBytes);
      if constexpr (kWeights == kNibbles) levels[v] = HalfOfBytes(levels[v], step % 2);
    }
    OCTET_UNROLL
    for (int half = 0; half < (InWords(kBits) ? 2 : 1); ++half) {
      OCTET_UNROLL
      for (int row = 0; row < kRows; ++row) {
        Ints four = SplatWord(inputs + row * BlockBytes(kBits) + half * kBlockDepth + 4 * step);
        Pin(four);
        OCTET_UNROLL
        for (int v = 0; v < 2; ++v) {
          Ints& sum = sums[row][v];
#if OCTET_HAS_DOT
          if (step == 0) sum = Ints{};
          AddByteProducts(sum, levels[v], four);
#else
          if constexpr (InWords(kBits)) {
            using UnsignedWords = uint16_t __attribute__((vector_size(kVectorBytes)));
            const auto both = As<UnsignedWords>(levels[v]);
            const Ints words = As<Ints>(half == 0 ? both & 255 : both >> 8);
            const Ints pairs = MultiplyWords(words, four);
            sum = step + half == 0 ? pairs : sum + pairs;
          } else {
            // Sixteen products of 15 and 127 fit in a word.
            const Ints pairs = MultiplyBytes(levels[v], four);
            sum = step == 0 ? pairs : As<Ints>(As<Words>(sum) + As<Words>(pairs));
          }
          Pin(sum);
#endif
        }
      }
    }
  }
}

template <Weights kWeights>
OCTET_INLINE Floats BlockSumToFloats(Ints sum) {
#if !OCTET_HAS_DOT
  if constexpr (kWeights != kBytes) sum = MultiplyWords(sum, SplatInt(0x00010001));
#endif
  return ToFloats(sum);
}

template <Weights kWeights, int kRows>
OCTET_INLINE void AddBlock(const BlockedLayout& layout, const uint8_t* inputs,
                           const uint8_t* header, const uint8_t* weights,
                           Floats (&totals)[kRows][2]) {
  constexpr int kBits = BitsOf(kWeights);
  Ints sums[kRows][2];
  SumBlock<kWeights>(inputs, weights, sums);
  Floats scales[2];
  Floats zero_points[2];
  OCTET_UNROLL
  for (int v = 0; v < 2; ++v) {
    if constexpr (kWeights == kUnpacked) {
      scales[v] = As<Floats>(LoadInts(header + v * kVectorBytes));
      zero_points[v] = As<Floats>(LoadInts(header + (2 + v) * kVectorBytes));
    } else {
      scales[v] = LoadScales(layout, header, v);
      zero_points[v] = LoadZeroPoints(layout, header, v);
    }
  }
  OCTET_UNROLL
  for (int row = 0; row < kRows; ++row, inputs += BlockBytes(kBits)) {
    const auto scale = As<Floats>(SplatWord(inputs + LevelBytes(kBits)));
    const auto input_sum = As<Floats>(SplatWord(inputs + LevelBytes(kBits) + 4));
    OCTET_UNROLL
    for (int v = 0; v < 2; ++v) {
      const Floats sum =
          NegMulAdd(zero_points[v], input_sum, BlockSumToFloats<kWeights>(sums[row][v]));
      Floats total = MulAdd(sum, scales[v] * scale, totals[row][v]);
      Pin(total);
      totals[row][v] = total;
    }
  }
}

template <Weights kWeights, int kRows>
[[gnu::noinline]] void MultiplyTile(BlockedPanel panel, int64_t first_row) {
  const BlockedProduct& product = *panel.product;
  constexpr int kBits = BitsOf(kWeights);
  const BlockedLayout layout = product.layout;
  const uint8_t* inputs = product.inputs + first_row * layout.blocks() * BlockBytes(kBits);
  const uint8_t* weights = kWeights == kUnpacked ? product.scratch : panel.weights();
  const int64_t header_bytes = kPanel * (kWeights == kUnpacked ? 8 : layout.header_bytes());
  Floats totals[kRows][2] = {};
  for (int64_t group = 0; group < layout.groups; ++group) {
    const uint8_t* const header = weights;
    weights += header_bytes;
    for (int64_t block = 0; block < layout.blocks_per_group; ++block) {
      if constexpr (kWeights != kUnpacked) PrefetchBlock<kBits>(weights);
      AddBlock<kWeights>(layout, inputs, header, weights, totals);
      inputs += kRows * BlockBytes(kBits);
      weights += StoredBytes(kWeights);
    }
  }
  StoreBlockedRows(panel, totals[0], first_row, kRows);
}

template <Weights kWeights, int kRows>
[[gnu::noinline]] void MultiplyInTurns(std::span<const BlockedPanel> streams) {
  constexpr int kBits = BitsOf(kWeights);
  const BlockedLayout layout = streams[0].product->layout;
  const uint8_t* inputs = streams[0].product->inputs;
  const int64_t header_bytes = kPanel * layout.header_bytes();
  const uint8_t* starts[kStreams];
  Floats totals[kStreams][kRows][2];
  for (size_t s = 0; s < streams.size(); ++s) {
    starts[s] = streams[s].weights();
    for (auto& row : totals[s]) OCTET_STAGE(row, v, Floats{});
  }
  for (int64_t group = 0, offset = 0; group < layout.groups; ++group) {
    const int64_t header = std::exchange(offset, offset + header_bytes);
    for (int64_t block = 0; block < layout.blocks_per_group; ++block) {
      for (size_t s = 0; s < streams.size(); ++s) {
        const uint8_t* const weights = starts[s];
        PrefetchStream<kPanelBlockBytes<kBits>>(weights + offset);
        AddBlock<kWeights>(layout, inputs, weights + header, weights + offset, totals[s]);
      }
      inputs += kRows * BlockBytes(kBits);
      offset += StoredBytes(kWeights);
    }
  }
  for (size_t s = 0; s < streams.size(); ++s) StoreBlockedRows(streams[s], totals[s][0], 0, kRows);
}

void MultiplyStreams(std::span<const BlockedPanel> streams) {
  static_assert(kMostStreamedRows <= kTileRows);
  WithRowCount<kMostStreamedRows>(streams[0].product->rows, [&]<int kRows>() {
    streams[0].product->layout.bits == 4 ? MultiplyInTurns<kNibbles, kRows>(streams)
                                         : MultiplyInTurns<kBytes, kRows>(streams);
  });
}

void Unpack(const BlockedLayout& layout, const uint8_t* from, uint8_t* to) {
  for (int64_t group = 0; group < layout.groups; ++group) {
    for (int v = 0; v < 2; ++v) {
      StoreInts(to + v * kVectorBytes, As<Ints>(LoadScales(layout, from, v)));
      StoreInts(to + (2 + v) * kVectorBytes, As<Ints>(LoadZeroPoints(layout, from, v)));
    }
    from += kPanel * layout.header_bytes();
    to += 4 * kVectorBytes;
    for (int64_t word = 0; word < layout.blocks_per_group * kBlockDepth / 8; ++word) {
      OCTET_UNROLL
      for (int i = 0; i < 4; ++i)
        StoreInts(to + i * kVectorBytes, HalfOfBytes(LoadInts(from + i % 2 * kVectorBytes), i / 2));
      from += 2 * kVectorBytes;
      to += 4 * kVectorBytes;
    }
  }
}

void Multiply(BlockedPanel panel) {
  const BlockedProduct& product = *panel.product;
  const BlockedLayout& layout = product.layout;
  int64_t row = 0;
  if (layout.bits == 4 && product.rows >= 4 * kTileRows) {
    Unpack(layout, panel.weights(), product.scratch);
    // The tiles share the fetching of the next panel.
    const int64_t panel_bytes = product.panel_bytes;
    const int64_t share = RoundUp(CeilDiv(panel_bytes, product.rows / kTileRows), 64);
    for (int64_t fetched = panel_bytes; row + kTileRows <= product.rows; row += kTileRows) {
      for (const int64_t end = fetched + share; fetched < end; fetched += 64)
        Prefetch(panel.weights(), fetched);
      MultiplyTile<kUnpacked, kTileRows>(panel, row);
    }
  }
  ForEachRowTile<kTileRows>(row, product.rows, [&]<int kRows>(int64_t first) {
    layout.bits == 4 ? MultiplyTile<kNibbles, kRows>(panel, first)
                     : MultiplyTile<kBytes, kRows>(panel, first);
  });
}

}  // namespace

void AddRoundedProducts(TransformerLoops& loops) {
  loops.rounded = {kTileRows, BlockBytes, Prepare, Multiply, MultiplyStreams};
}

OCTET_SIMD_END
