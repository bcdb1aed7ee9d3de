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

PortableEntries AttentionKernels();
PortableEntries BinaryKernels();
PortableEntries BlockedKernels();
PortableEntries CastKernels();
PortableEntries ConvKernels();
PortableEntries CumulativeKernels();
PortableEntries DetectionKernels();
PortableEntries EinsumKernels();
PortableEntries ExpandKernels();
PortableEntries GatherKernels();
PortableEntries GridKernels();
PortableEntries LossKernels();
PortableEntries MatMulKernels();
PortableEntries NgramKernels();
PortableEntries NormalizationKernels();
PortableEntries PadKernels();
PortableEntries PatternKernels();
PortableEntries PoolKernels();
PortableEntries QuantizeLinearKernels();
PortableEntries RandomKernels();
PortableEntries RecurrentKernels();
PortableEntries ReduceKernels();
PortableEntries ReshapeKernels();
PortableEntries ResizeKernels();
PortableEntries SearchKernels();
PortableEntries SignalKernels();
PortableEntries SliceKernels();
PortableEntries TransposeKernels();
PortableEntries UnaryKernels();

// For a library above this one, while it is being loaded.
void AddPortableKernels(PortableEntries family);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_FAMILIES_H_
