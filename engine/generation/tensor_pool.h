// Memory for the caches that a caller passes by hand. They are new tensors with every token, and
// fresh pages for them would cost more than all else.
#ifndef OCTET_ENGINE_GENERATION_TENSOR_POOL_H_
#define OCTET_ENGINE_GENERATION_TENSOR_POOL_H_

#include <memory>

#include "graph/base/tensor.h"

namespace octet::internal {

// Thread-safe. It keeps no more blocks than were once in use together. Tensors may outlive it.
class TensorPool {
 public:
  TensorPool();

  // Uninitialized.
  Tensor Take(const Tensor& type) const;

 private:
  struct Blocks;
  std::shared_ptr<Blocks> blocks_;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_TENSOR_POOL_H_
