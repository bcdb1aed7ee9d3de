// Runs a transposed convolution whose windows tile its output as a 1x1 convolution, with a channel
// for each output channel and tap, and then moves the taps into place.
#ifndef OCTET_KERNELS_SELECTION_UNFOLD_H_
#define OCTET_KERNELS_SELECTION_UNFOLD_H_

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

using ConvBackEnd = KernelOr (*)(const ConvSpec&, const KernelContext&);

// Null unless the layer has so few output channels that they would leave most of a vector idle, as
// the last layer of a segmentation model does. `make` makes the 1x1 convolution.
KernelOr MakeUnfoldedConvTranspose(const ConvSpec& spec, const KernelContext& context,
                                   ConvBackEnd make);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_UNFOLD_H_
