// Plain loops that the compiler vectorizes twice: for any x86-64 CPU, and for AVX2. Neither form
// fuses a multiplication with an addition, so both give the same bits.
#ifndef OCTET_GRAPH_BASE_VECTORIZED_H_
#define OCTET_GRAPH_BASE_VECTORIZED_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "graph/base/cpu.h"

namespace octet::internal {

inline bool CanRunAvx2() {
  static const bool can = CanRun(Isa::kAvx2);
  return can;
}

template <typename Loops>
[[gnu::target("avx2"), gnu::flatten]] auto RunWithAvx2(Loops loops) {
  return loops();
}

// Returns loops(), which should capture by value: a store may change what a reference refers to.
template <typename Loops>
auto Vectorized(Loops loops) {
  return CanRunAvx2() ? RunWithAvx2(loops) : loops();
}

// `yes` or `no`, by bits: the compiler turns a conditional into a branch, which does not vectorize.
template <typename T>
T Choose(bool condition, T yes, T no) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const Bits mask = -static_cast<Bits>(condition);
  return std::bit_cast<T>((std::bit_cast<Bits>(yes) & mask) | (std::bit_cast<Bits>(no) & ~mask));
}

// y[i] = function(x[i]), for a function without branches. `x` and `y` may be the same array.
template <typename In, typename Out, typename Function>
void MapArray(const In* x, Out* y, int64_t count, Function function) {
  Vectorized([=] {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) y[i] = function(x[i]);
  });
}

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_VECTORIZED_H_
