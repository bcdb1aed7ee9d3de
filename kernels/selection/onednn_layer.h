// A layer on oneDNN, with Octet's own steps around it for what oneDNN would get wrong or do slowly.
#ifndef OCTET_KERNELS_SELECTION_ONEDNN_LAYER_H_
#define OCTET_KERNELS_SELECTION_ONEDNN_LAYER_H_

#include "kernels/onednn/onednn.h"

namespace octet::internal {

// Null if oneDNN cannot compute the layer's sums rightly with such `code`.
KernelOr MakeOneDnnLayer(const ConvSpec& spec, const KernelContext& context, OneDnnCode code);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_ONEDNN_LAYER_H_
