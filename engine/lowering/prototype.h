// A node's kernel, kept so that a shape that differs only in its number of rows needs no spec.
#ifndef OCTET_ENGINE_LOWERING_PROTOTYPE_H_
#define OCTET_ENGINE_LOWERING_PROTOTYPE_H_

#include <atomic>
#include <memory>

#include "engine/lowering/quantizers.h"
#include "kernels/resizable.h"

namespace octet::internal {

// How an operand's rows lie in memory, however many they are.
struct RowFormat {
  DType dtype = DType::kUndefined;
  int64_t stride = 0;
  Quantization quantization;

  bool Fits(const Format& format, int64_t row_stride) const {
    return dtype == format.dtype && stride == row_stride && quantization == format.quantization;
  }
};

// The rule that has made it checks that the other members still hold.
struct Prototype {
  const Destination* destination = nullptr;
  int64_t output_stride = 0;
  RowFormat input;
  RowFormat residual;
  bool int8 = false;
  int64_t multiply_adds_per_row = 0;

  const Resizable* kernel = nullptr;
  std::unique_ptr<Kernel> owner;
};

// Takes the first prototype that any thread offers.
class PrototypeSlot {
 public:
  PrototypeSlot() = default;
  PrototypeSlot(const PrototypeSlot&) = delete;
  PrototypeSlot& operator=(const PrototypeSlot&) = delete;
  ~PrototypeSlot() { delete prototype_.load(); }

  const Prototype* Get() const { return prototype_.load(std::memory_order_acquire); }

  // Does nothing unless `kernel` can be resized. `describe` returns a Prototype without a kernel.
  template <typename Describe>
  void Offer(const KernelOr& kernel, const Describe& describe) const {
    if (Get() != nullptr || !kernel.ok()) return;
    const auto* resizable = dynamic_cast<const Resizable*>(kernel->get());
    std::unique_ptr<Kernel> copy = resizable != nullptr ? resizable->WithRows(1) : nullptr;
    if (copy == nullptr) return;
    auto prototype = std::make_unique<Prototype>(describe());
    prototype->kernel = dynamic_cast<const Resizable*>(copy.get());
    prototype->owner = std::move(copy);
    const Prototype* none = nullptr;
    const Prototype* const offered = prototype.release();
    if (!prototype_.compare_exchange_strong(none, offered)) delete offered;
  }

 private:
  mutable std::atomic<const Prototype*> prototype_ = nullptr;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_PROTOTYPE_H_
