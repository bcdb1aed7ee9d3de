#include "kernels/onednn/cache.h"

#include <mutex>

#include "oneapi/dnnl/dnnl.h"

namespace octet::internal {

void EmptyOneDnnCache() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  int capacity = 0;
  if (dnnl_get_primitive_cache_capacity(&capacity) != dnnl_success) return;
  dnnl_set_primitive_cache_capacity(0);
  dnnl_set_primitive_cache_capacity(capacity);
}

}  // namespace octet::internal
