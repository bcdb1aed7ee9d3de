// A kernel: one computation, prepared for fixed formats.
#ifndef OCTET_KERNELS_KERNEL_H_
#define OCTET_KERNELS_KERNEL_H_

#include <cstddef>
#include <memory>
#include <string>

#include "graph/base/cpu.h"
#include "graph/base/status.h"
#include "kernels/weight_cache.h"

namespace octet::internal {

// A kernel may read, but not write, this far past the end of a quantized input and of its scratch.
inline constexpr size_t kReadSlack = 128;

struct KernelArgs {
  const void* const* inputs;  // In the order that the spec gives; null where absent.
  void* const* outputs;       // Never overlapping an input.
  std::byte* scratch;         // scratch_bytes() of it, aligned to 64, with any contents.
};

// Immutable once made: any number of threads may run it at once, each with its own arguments.
// Run allocates nothing, and is called inside a ThreadScope of KernelContext::threads.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual absl::Status Run(const KernelArgs& args) const = 0;
  // "back end:variant", such as "avx2:winograd" or "onednn:brg_conv_fwd:avx2". It contains "ref"
  // only for a slow reference implementation.
  virtual std::string name() const = 0;
  virtual size_t scratch_bytes() const { return 0; }
};

// A null kernel means that this back end does not take the spec.
using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

struct KernelContext {
  int threads = 1;
  Isa isa = DetectIsa();
  bool prefer_onednn = false;      // Gives oneDNN every layer that it computes rightly.
  bool winograd = true;            // Faster 3x3 layers, whose packed weights are 8 times larger.
  WeightCache* weights = nullptr;  // Never null in use.
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_KERNEL_H_
