// Packed weights, shared by all plans of one model.
#ifndef OCTET_KERNELS_WEIGHT_CACHE_H_
#define OCTET_KERNELS_WEIGHT_CACHE_H_

#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

// What is made of a pinned constant lives as long as the cache, and anything else as long as some
// kernel holds it. Thread-safe: a thread waits only for the very entry that it asks for.
class WeightCache {
 public:
  WeightCache();
  ~WeightCache();

  // Returns what `pack` made earlier of the same constant under the same `layout`, or calls it.
  // `layout` names the type T, and everything but `source` that the result depends on; over all
  // input shapes there must be few. A Tensor that is made of a pinned constant is pinned too.
  template <typename T>
  std::shared_ptr<const T> Get(const Tensor& source, const std::string& layout,
                               const std::function<T()>& pack) {
    return std::static_pointer_cast<const T>(
        GetErased(source, layout, std::is_same_v<T, Tensor>,
                  [&] { return std::make_shared<const T>(pack()); }));
  }

  // Marks a constant that the model has for all shapes.
  void Pin(const Tensor& constant);

  // How often `pack` was called.
  int64_t pack_count() const;

 private:
  using Packed = std::shared_ptr<const void>;
  Packed GetErased(const Tensor& source, const std::string& layout, bool makes_tensor,
                   absl::FunctionRef<Packed()> pack);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_WEIGHT_CACHE_H_
