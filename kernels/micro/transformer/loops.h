// The inner loops of generation, as the drivers see them. Each target has one table of them.
#ifndef OCTET_KERNELS_MICRO_TRANSFORMER_LOOPS_H_
#define OCTET_KERNELS_MICRO_TRANSFORMER_LOOPS_H_

#include <cstdint>
#include <span>

#include "graph/ops/panels.h"
#include "kernels/glue/row_ops.h"

namespace octet::internal {

// Some rows times the weights of one layer.
struct BlockedProduct {
  BlockedLayout layout;
  const uint8_t* inputs;  // As `prepare` wrote them.
  int64_t rows;
  const uint8_t* weights;
  int64_t panel_bytes;
  uint8_t* scratch;  // UnpackedColumnBytes for each column of a panel.
  int64_t width;
  const float* bias;            // May be null.
  Block<const float> residual;  // May have no data.
  Block<float> to;
};

// One panel of it.
struct BlockedPanel {
  const BlockedProduct* product;
  int64_t index;

  const uint8_t* weights() const { return product->weights + index * product->panel_bytes; }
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
  void (*multiply)(BlockedPanel panel);
  // The same for at most kMostStreamedRows rows, and panels of one layout that are read in
  // turn. Null if the loop would not wait for its weights.
  void (*multiply_streams)(std::span<const BlockedPanel> streams);
};

// Attention takes its keys this many at a time, at the same places whatever the thread count.
inline constexpr int64_t kChunkKeys = 128;

// A chunk in float16 starts with this many floats. The first is a power of two, by which the values
// that follow are to be multiplied; it keeps them within float16's range.
inline constexpr int64_t kHalvesHeader = 16;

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
  int64_t key_count;    // Up to the last that a query sees.
  bool halves;          // The chunks are in float16.
  const float* keys;    // [key / panel][depth][key % panel]
  const float* values;  // [column / panel][key][column % panel]
  // The keys and the values of another chunk, to fetch into the cache meanwhile. May be null.
  const float* upcoming_keys;
  const float* upcoming_values;
  float* softmaxes;  // Written: [row][value_depth + kSoftmaxTail].
};

// Attention in 16 bits holds two values in each 32-bit word, the first in its low half. Two that
// lie half the depth apart are a pair of a query or key. Of the values and their weights, those of
// keys i and i + kKeyRun / 2 are a pair, in each run of kKeyRun keys.
inline constexpr int64_t kKeyRun = 32;
// No word passes kWordSteps, which is also the length of the longest query and key. The largest
// value of a column becomes kValueSteps, and the weights of kWeighedKeys keys sum to at most
// kWeightSteps before they are rounded. So no sum of products leaves 32 bits.
inline constexpr float kWordSteps = 32000;
inline constexpr float kValueSteps = 8000;
inline constexpr float kWeightSteps = 1 << 18;
inline constexpr int64_t kWeighedKeys = 256;
static_assert((kWeightSteps + kWeighedKeys) * kValueSteps < 0x1p31F);

// Up to `attention_rows` queries, and all keys of one head.
struct WordAttention {
  const int32_t* queries;  // [row][pair]
  int64_t rows;
  int64_t pairs;
  int64_t key_count;
  int64_t value_depth;    // Padded to whole panels.
  const int32_t* keys;    // [key / panel][pair][key % panel], padded to whole runs.
  const int32_t* values;  // [column / panel][pair of keys][column % panel], likewise.
  float scale;            // From a sum of products to a score; positive.
  float* scores;          // Scratch for the rows times the padded keys.
  float* mixed;           // Written: [row][value_depth], in the steps of the values.
};

struct WordAttentionLoops {
  // The largest sum of squares of a row; not finite if any is not.
  float (*longest_row)(const Block<const float>& from, Extent extent);
  // The largest magnitude in each column; likewise.
  void (*column_tops)(const Block<const float>& from, Extent extent, float* tops);
  // Each word of `to` gets `low` and `high`, times the factor of their column and rounded.
  void (*round_pairs)(const Block<const float>& low, const Block<const float>& high,
                      const float* factors, const Block<int32_t>& to, Extent extent);
  void (*attend)(const WordAttention& attention);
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
  // From a chunk of `count` floats, in whole panels, to one in float16.
  void (*to_halves)(const float* chunk, int64_t count, float* to);
  // Makes each of `totals` the softmax over its own keys and those of its part.
  void (*merge_softmaxes)(float* totals, const float* parts, int64_t rows, int64_t value_depth);
  void (*rotate)(const Rotation& rotation);
  WordAttentionLoops words;
};

// Each fills its part of the table, and may be called only on a CPU that runs its target.
namespace avx2 {
void AddRoundedProducts(TransformerLoops& loops);
void AddWordAttention(TransformerLoops& loops);
void AddExactProducts(TransformerLoops& loops);
void AddAttention(TransformerLoops& loops);
}  // namespace avx2
namespace avx512 {
void AddRoundedProducts(TransformerLoops& loops);
void AddWordAttention(TransformerLoops& loops);
void AddExactProducts(TransformerLoops& loops);
void AddAttention(TransformerLoops& loops);
}  // namespace avx512
namespace emulated {
void AddRoundedProducts(TransformerLoops& loops);
void AddWordAttention(TransformerLoops& loops);
void AddExactProducts(TransformerLoops& loops);
void AddAttention(TransformerLoops& loops);
}  // namespace emulated
namespace avx_vnni {
void AddRoundedProducts(TransformerLoops& loops);
void AddWordAttention(TransformerLoops& loops);
}  // namespace avx_vnni
namespace avx512_vnni {
void AddRoundedProducts(TransformerLoops& loops);
void AddWordAttention(TransformerLoops& loops);
}  // namespace avx512_vnni

}  // namespace octet::internal

#endif  // OCTET_KERNELS_MICRO_TRANSFORMER_LOOPS_H_
