// Vectorized float32 functions. An element's result does not depend on its place in the array.
#ifndef OCTET_KERNELS_PORTABLE_FLOAT_MATH_H_
#define OCTET_KERNELS_PORTABLE_FLOAT_MATH_H_

#include <bit>
#include <cstdint>
#include <string_view>

#include "graph/base/vectorized.h"
#include "graph/ops/activation.h"

namespace octet::internal {

// exp(x) = (1 + excess) 2^exponent
struct ExpParts {
  float excess;
  int32_t exponent;
};

// For x from -104 to 89.
inline ExpParts SplitExp(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves a whole number in the lowest bits.
  const float shifted = x * 1.44269504F + kRounder;
  const float whole = shifted - kRounder;
  const float r = (x - whole * 0.693359375F) + whole * 2.12194440e-4F;  // log 2 in two parts.
  const float square = r * r;
  const float series =
      (1.0F / 2 + r * (1.0F / 6)) +
      square * ((1.0F / 24 + r * (1.0F / 120)) + square * (1.0F / 720 + r * (1.0F / 5040)));
  return {r + square * series, static_cast<int32_t>(std::bit_cast<uint32_t>(shifted) -
                                                    std::bit_cast<uint32_t>(kRounder))};
}

inline float PowerOfTwo(int32_t exponent) {
  return std::bit_cast<float>((static_cast<uint32_t>(exponent) + 127) << 23);
}

// These two vectorize, and are within 2 units in the last place.
inline float BranchlessExp(float x) {
  const bool vanishes = x < -104;
  const auto [excess, exponent] = SplitExp(Choose(x > 89, 89.0F, Choose(vanishes, 0.0F, x)));
  const int32_t half = exponent >> 1;
  return Choose(vanishes, 0.0F, (1 + excess) * PowerOfTwo(half) * PowerOfTwo(exponent - half));
}

// exp(x) - 1, for x <= 0.
inline float BranchlessExpm1(float x) {
  const auto [excess, exponent] = SplitExp(Choose(x < -30, -30.0F, x));
  return excess * PowerOfTwo(exponent) + (PowerOfTwo(exponent) - 1);
}

// `x` and `y` may be the same array.
using FloatArrayFunction = void (*)(const float* x, float* y, int64_t count);

// The function of a unary operator without attributes, such as "Exp"; null if it has none.
FloatArrayFunction FindFloatArrayFunction(std::string_view type);

// The sum of exp(x[i] - largest), where `largest` is the largest x[i].
double SumOfExponentials(const float* x, int64_t count, float largest);

void ActivateFloats(const Activation& activation, const float* x, float* y, int64_t count);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_FLOAT_MATH_H_
