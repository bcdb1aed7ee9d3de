// Spares a kernel all padding, by writing it out in a copy of the input.
#ifndef OCTET_KERNELS_SELECTION_PADDING_H_
#define OCTET_KERNELS_SELECTION_PADDING_H_

#include "kernels/selection/chain.h"

namespace octet::internal {

// `make` gets the layer on a dense image that its windows span exactly. Null if that image would be
// far larger than the layer's operands. The layer is not transposed, and has one zero point at
// most.
KernelOr MakeWithPaddedInput(const ConvSpec& spec, ConvMaker make);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_PADDING_H_
