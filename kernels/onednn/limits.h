// What oneDNN computes rightly and fast. docs/onednn.md gives the reasons.
#ifndef OCTET_KERNELS_ONEDNN_LIMITS_H_
#define OCTET_KERNELS_ONEDNN_LIMITS_H_

#include <string_view>

#include "kernels/conv_spec.h"

namespace octet::internal {

// Whether what follows the bias may become post-ops.
bool TakesEpilogue(const ConvSpec& spec);

// Each of these takes the name that oneDNN gives the implementation that it chose.
bool HasExactSums(const ConvSpec& spec, std::string_view implementation);
// The fallback on a plain matrix product, whose post-ops are reference code.
bool CopiesWindows(std::string_view implementation);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_LIMITS_H_
