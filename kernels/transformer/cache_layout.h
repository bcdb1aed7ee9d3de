// Keys or values as attention reads them. Chunks of positions follow each other, so a cache grows
// at its end; within one, the heads follow each other, each as ChunkAttention describes it.
#ifndef OCTET_KERNELS_TRANSFORMER_CACHE_LAYOUT_H_
#define OCTET_KERNELS_TRANSFORMER_CACHE_LAYOUT_H_

#include <cstdint>

#include "kernels/micro/transformer/loops.h"

namespace octet::internal {

struct CacheLayout {
  const TransformerLoops* loops = nullptr;
  bool keys = false;
  int64_t heads = 0;  // Of all the batch.
  int64_t depth = 0;
  bool halves = false;  // Only for a cache that does not grow.

  bool operator==(const CacheLayout&) const = default;

  int64_t stored_depth() const { return keys ? depth : RoundUp(depth, loops->panel); }
  // These count floats.
  int64_t chunk_values() const { return kChunkKeys * stored_depth(); }
  int64_t chunk_size() const {
    return halves ? kHalvesHeader + chunk_values() / 2 : chunk_values();
  }
  int64_t ChunkOffset(int64_t chunk, int64_t head) const {
    return (chunk * heads + head) * chunk_size();
  }

  // Writes up to kChunkKeys rows as one chunk in float16. `spare` has room for chunk_values().
  void WriteHalves(const Block<const float>& rows, int64_t count, float* spare, float* chunk) const;

  // Both move `count` rows of one head in float32, from position `first` on.
  void Write(const Block<const float>& rows, int64_t head, int64_t first, int64_t count,
             float* cache) const;
  void Read(const float* cache, int64_t head, int64_t first, int64_t count,
            const Block<float>& rows) const;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_CACHE_LAYOUT_H_
