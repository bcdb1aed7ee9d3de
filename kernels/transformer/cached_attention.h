// Attention over a cache. The kernel is made for the new tokens alone; all that changes with the
// length of the cache comes with each call.
#ifndef OCTET_KERNELS_TRANSFORMER_CACHED_ATTENTION_H_
#define OCTET_KERNELS_TRANSFORMER_CACHED_ATTENTION_H_

#include <memory>

#include "kernels/format.h"
#include "kernels/kernel.h"
#include "kernels/micro/transformer/loops.h"

namespace octet::internal {

// Appends the new keys and values to the cache, and gives softmax(scale query key^T + mask) value.
// Query heads that follow each other share a head of the cache. All are float32 with a last stride
// of 1. Kernel inputs: query, key, value, and an AttentionCall.
struct CachedAttentionSpec {
  Format query;   // [batch, heads, queries, depth]
  Format key;     // [batch, cache heads, new keys, depth]; undefined if the cache is only read.
  Format value;   // [batch, cache heads, new keys, value depth]
  Format output;  // [batch, heads, queries, value depth]
};

// A cache of keys or of values.
struct CacheOperand {
  float* packed = nullptr;  // In its CacheLayout, with room to grow. If null, it is row-major:
  const float* past = nullptr;
  float* present = nullptr;  // Gets the past and what is new. Null if the cache is only read.
};

struct AttentionCall {
  CacheOperand keys;
  CacheOperand values;
  int64_t cache_heads = 0;
  int64_t past = 0;
  float scale = 1;
  bool zero_masked_rows = false;  // A query that sees nothing gives zeros, not NaN.
  bool halves = false;            // The caches are only read, and rounded to float16.
  // For [batch, head, query]; the last of the strides is 1.
  const VisibleKeys* visible = nullptr;
  int64_t visible_batch_stride = 0;
  int64_t visible_head_stride = 0;
  float* workspace = nullptr;  // AttentionWorkspace floats, aligned to 64 bytes.
};

// For `heads` query heads in all the batch, and `keys` keys with the new ones.
int64_t AttentionWorkspace(const TransformerLoops& loops, int64_t heads, int64_t queries,
                           int64_t keys, int64_t value_depth);

// The context's target must have TransformerLoops.
std::unique_ptr<Kernel> MakeCachedAttention(const CachedAttentionSpec& spec,
                                            const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_CACHED_ATTENTION_H_
