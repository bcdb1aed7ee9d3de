// Arithmetic on the compute types, defined for all operands: integers wrap, and NaN spreads.
#ifndef OCTET_KERNELS_PORTABLE_ARITHMETIC_H_
#define OCTET_KERNELS_PORTABLE_ARITHMETIC_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "graph/base/vectorized.h"

namespace octet::internal {

template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

struct AddValues {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
  }
};

struct SubtractValues {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
  }
};

struct MultiplyValues {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
  }
};

struct LargerValue {
  template <typename T>
  T operator()(T a, T b) const {
    return Choose((b > a) | std::isnan(b), b, a);
  }
};

struct SmallerValue {
  template <typename T>
  T operator()(T a, T b) const {
    return Choose((b < a) | std::isnan(b), b, a);
  }
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_ARITHMETIC_H_
