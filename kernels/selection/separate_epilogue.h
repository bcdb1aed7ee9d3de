// Spares a kernel all that follows the bias, by doing it in elementwise passes.
#ifndef OCTET_KERNELS_SELECTION_SEPARATE_EPILOGUE_H_
#define OCTET_KERNELS_SELECTION_SEPARATE_EPILOGUE_H_

#include "kernels/selection/chain.h"

namespace octet::internal {

// `make` gets the layer with only its bias, and a dense float32 output. Null if nothing follows the
// bias.
KernelOr MakeWithSeparateEpilogue(const ConvSpec& spec, const KernelContext& context,
                                  ConvMaker make);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_SEPARATE_EPILOGUE_H_
