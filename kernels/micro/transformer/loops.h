// The inner loops of generation, as the drivers see them. Each target has one table of them.
#ifndef OCTET_KERNELS_MICRO_TRANSFORMER_LOOPS_H_
#define OCTET_KERNELS_MICRO_TRANSFORMER_LOOPS_H_

#include <cstdint>

#include "kernels/glue/row_ops.h"

namespace octet::internal {

// Blocked products take their inputs this many at a time. A group is padded to whole blocks.
inline constexpr int64_t kBlockDepth = 32;

// A panel of blocked weights. For each group it holds the columns' scales, then their zero points,
// then its blocks. A block is a run of [column] 32-bit words. A word holds four 8-bit levels in
// order, or eight 4-bit ones: the first four in the low halves of its bytes.
struct BlockedLayout {
  int bits = 4;
  int64_t depth = 0;
  int64_t group_size = 0;
  int64_t groups = 0;
  int64_t blocks_per_group = 0;
  bool half_scales = false;  // float16, or else float32.
  bool zero_points = false;  // One byte each. Without them, all are the midpoint.

  int64_t blocks() const { return groups * blocks_per_group; }
  // In bytes for each column.
  int64_t header_bytes() const { return (half_scales ? 2 : 4) + (zero_points ? 1 : 0); }
  int64_t column_bytes() const { return groups * header_bytes() + blocks() * 4 * bits; }
};

// Some rows times one panel.
struct BlockedProduct {
  const BlockedLayout* layout;
  const uint8_t* inputs;  // As `prepare` wrote them.
  int64_t rows;
  const uint8_t* weights;
  uint8_t* scratch;             // UnpackedColumnBytes for each column of a panel.
  int64_t width;                // The panel's columns that exist.
  const float* bias;            // May be null.
  Block<const float> residual;  // May have no data.
  Block<float> to;
};

inline int64_t UnpackedColumnBytes(const BlockedLayout& layout) {
  return layout.groups * 8 + layout.blocks() * kBlockDepth;
}

struct BlockedLoops {
  int tile_rows;
  // What a block of one row takes when it is prepared.
  int64_t (*block_bytes)(int bits);
  // Writes up to `tile_rows` rows as [block][row]. Tiles follow each other without a gap.
  void (*prepare)(const BlockedLayout& layout, const Block<const float>& from, int64_t rows,
                  uint8_t* to);
  void (*multiply)(const BlockedProduct& product);
};

// Attention takes its keys this many at a time, at the same places whatever the thread count.
inline constexpr int64_t kChunkKeys = 128;

// The keys that a query sees, and what is added to its scores: null for zeros.
struct VisibleKeys {
  int64_t first = 0;
  int64_t last = 0;
  const float* mask = nullptr;  // Indexed by key.
};

// A softmax over some keys is kept as a row of floats: the values times their weights, padded to
// whole panels; then the highest score, which has a weight of 1; and the sum of the weights.
inline constexpr int64_t kSoftmaxTail = 16;

// Up to `attention_rows` queries, and one chunk of one head.
struct ChunkAttention {
  const float* queries;  // [row][depth], scaled.
  const VisibleKeys* visible;
  int64_t rows;
  int64_t depth;
  int64_t value_depth;  // Padded to whole panels.
  int64_t first_key;
  int64_t key_count;      // Up to the last that a query sees.
  const float* keys;      // [key / panel][depth][key % panel]
  const float* values;    // [column / panel][key][column % panel]
  const float* upcoming;  // Keys to fetch into the cache meanwhile; null if all is there.
  float* softmaxes;       // Written: [row][value_depth + kSoftmaxTail].
};

// Turns `pairs` pairs in each head of one token.
struct Rotation {
  Block<const float> from;  // [head][column]
  Block<float> to;
  int64_t heads;
  int64_t pairs;
  bool interleaved;  // A pair is two neighbours, or else `pairs` apart.
  const float* cosines;
  const float* sines;
  int64_t second_angles;  // How much further on both are for the second of a pair.
};

struct TransformerLoops {
  const RowOps* rows;
  int64_t cache_bytes;
  int64_t panel;  // Two vectors.

  BlockedLoops rounded;  // Rounds each block of inputs to 8 bits, and sums it in integers.
  BlockedLoops exact;

  int attention_rows;
  void (*attend)(const ChunkAttention& chunk);
  // Makes each of `totals` the softmax over its own keys and those of its part.
  void (*merge_softmaxes)(float* totals, const float* parts, int64_t rows, int64_t value_depth);
  void (*rotate)(const Rotation& rotation);
};

// Each fills its part of the table, and may be called only on a CPU that runs its target.
namespace avx2 {
void AddRoundedProducts(TransformerLoops& loops);
void AddExactProducts(TransformerLoops& loops);
void AddAttention(TransformerLoops& loops);
}  // namespace avx2
namespace avx512 {
void AddRoundedProducts(TransformerLoops& loops);
void AddExactProducts(TransformerLoops& loops);
void AddAttention(TransformerLoops& loops);
}  // namespace avx512
namespace emulated {
void AddRoundedProducts(TransformerLoops& loops);
void AddExactProducts(TransformerLoops& loops);
void AddAttention(TransformerLoops& loops);
}  // namespace emulated
namespace avx_vnni {
void AddRoundedProducts(TransformerLoops& loops);
}  // namespace avx_vnni
namespace avx512_vnni {
void AddRoundedProducts(TransformerLoops& loops);
}  // namespace avx512_vnni

}  // namespace octet::internal

#endif  // OCTET_KERNELS_MICRO_TRANSFORMER_LOOPS_H_
