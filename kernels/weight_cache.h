// Packed weights, shared by all plans of one model.
#ifndef OCTET_KERNELS_WEIGHT_CACHE_H_
#define OCTET_KERNELS_WEIGHT_CACHE_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

// An entry lives as long as some kernel holds it. Thread-safe.
class WeightCache {
 public:
  // Returns what `pack` made earlier of the same constant under the same `layout`, or calls it.
  // `layout` names the type T, and everything but `source` that the result depends on.
  template <typename T>
  std::shared_ptr<const T> Get(const Tensor& source, const std::string& layout,
                               const std::function<T()>& pack) {
    return std::static_pointer_cast<const T>(
        GetErased(source, layout, [&] { return std::make_shared<const T>(pack()); }));
  }

  // How often `pack` was called.
  int64_t pack_count() const;

 private:
  using Packed = std::shared_ptr<const void>;
  Packed GetErased(const Tensor& source, const std::string& layout,
                   const std::function<Packed()>& pack);

  mutable std::recursive_mutex mutex_;
  std::map<std::pair<const void*, std::string>, std::weak_ptr<const void>> entries_;
  size_t sweep_at_ = 0;
  int64_t pack_count_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_WEIGHT_CACHE_H_
