// Kernels that treat each row, or pixel, alike.
#ifndef OCTET_KERNELS_RESIZABLE_H_
#define OCTET_KERNELS_RESIZABLE_H_

#include <cstdint>
#include <memory>

#include "kernels/kernel.h"

namespace octet::internal {

// A second base of a Kernel that can share its per-channel data with copies of other sizes.
class Resizable {
 public:
  // The kernel that the same spec would give with `rows` rows, or null if that needs the spec.
  virtual std::unique_ptr<Kernel> WithRows(int64_t rows) const = 0;

 protected:
  ~Resizable() = default;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_RESIZABLE_H_
