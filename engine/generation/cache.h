// One cache of a stream: the keys or the values of one layer.
#ifndef OCTET_ENGINE_GENERATION_CACHE_H_
#define OCTET_ENGINE_GENERATION_CACHE_H_

#include <cstdint>
#include <optional>

#include "graph/base/status.h"
#include "graph/base/tensor.h"
#include "kernels/transformer/cache_layout.h"

namespace octet::internal {

// It is held as its last user wanted it: as a tensor, or packed for attention with room to grow.
class Cache {
 public:
  // Positions count along `axis`. `feeder` is the graph output that gives its next contents.
  Cache(int axis, int64_t capacity, size_t feeder)
      : axis_(axis), capacity_(capacity), feeder_(feeder) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  // The cache never writes to the tensor.
  void Assign(Tensor contents);

  // Without data if it is packed, unless that has rounded it.
  const Tensor& type() const { return tensor_; }
  int axis() const { return axis_; }
  size_t feeder() const { return feeder_; }
  int64_t length() const { return tensor_.shape()[axis_]; }

  absl::Status CheckRoom(const Tensor& grown) const;
  // Keeps the first positions; or, if it is packed, also those that attention has written since.
  void SetLength(int64_t length);

  Tensor Dense() const;
  // For a float32 cache of rank 4 whose positions count along axis 2. There is room for the
  // capacity if it `grows`, and otherwise for its length.
  absl::StatusOr<float*> Packed(const CacheLayout& layout, bool grows);

 private:
  int axis_;
  int64_t capacity_;
  size_t feeder_;
  Tensor tensor_;
  std::optional<CacheLayout> layout_;  // If it is packed.
  float* pages_ = nullptr;             // Kept from one stream to the next.
  size_t bytes_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_CACHE_H_
