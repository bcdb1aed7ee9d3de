// The kernels of each operator family, defined in the file of that name.
#ifndef OCTET_KERNELS_PORTABLE_FAMILIES_H_
#define OCTET_KERNELS_PORTABLE_FAMILIES_H_

#include <span>
#include <string_view>

#include "kernels/portable/evaluate.h"

namespace octet::internal {

struct PortableEntry {
  std::string_view type;
  PortableKernel kernel;
};
using PortableEntries = std::span<const PortableEntry>;

PortableEntries ConvKernels();
PortableEntries MatMulKernels();
PortableEntries NormalizationKernels();
PortableEntries PoolKernels();
PortableEntries ResizeKernels();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_FAMILIES_H_
