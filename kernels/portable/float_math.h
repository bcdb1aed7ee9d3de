// Vectorized float32 functions. An element's result does not depend on its place in the array.
#ifndef OCTET_KERNELS_PORTABLE_FLOAT_MATH_H_
#define OCTET_KERNELS_PORTABLE_FLOAT_MATH_H_

#include <cstdint>
#include <string_view>

#include "graph/ops/activation.h"

namespace octet::internal {

// `x` and `y` may be the same array.
using FloatArrayFunction = void (*)(const float* x, float* y, int64_t count);

// The function of a unary operator without attributes, such as "Exp"; null if it has none.
FloatArrayFunction FindFloatArrayFunction(std::string_view type);

void ActivateFloats(const Activation& activation, const float* x, float* y, int64_t count);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_FLOAT_MATH_H_
