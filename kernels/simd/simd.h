// The primitives of the target that a file is compiled for, and what follows from them on all.
#ifndef OCTET_KERNELS_SIMD_SIMD_H_
#define OCTET_KERNELS_SIMD_SIMD_H_

#include <iterator>
#include <utility>

#include "kernels/simd/types.h"

#if defined(OCTET_FOR_EMULATED)
#include "kernels/simd/emulated.h"
#elif OCTET_LANES == 16
#include "kernels/simd/x86_512.h"
#else
#include "kernels/simd/x86_256.h"
#endif

// Sets each vectors[i] to an expression of i, and keeps the compiler from interleaving this stage
// of a computation with the next. Long chains of dependent instructions then overlap as written,
// where the CPU would not look far enough ahead to overlap them by itself.
#define OCTET_STAGE(vectors, i, ...)                               \
  OCTET_UNROLL                                                     \
  for (int i = 0; i < static_cast<int>(std::size(vectors)); ++i) { \
    (vectors)[i] = (__VA_ARGS__);                                  \
    Pin((vectors)[i]);                                             \
  }

OCTET_SIMD_BEGIN

// Goes after the loop that makes `sums`. Otherwise GCC carries a second copy of each through the
// loop, in the type that the code after it uses.
template <typename Vector, int kCount>
OCTET_INLINE void Settle(Vector (&sums)[kCount]) {
  OCTET_UNROLL
  for (Vector& sum : sums) Pin(sum);
}

OCTET_INLINE Floats Splat(float value) { return value - Floats{}; }
OCTET_INLINE Ints SplatInt(int32_t value) { return value - Ints{}; }
OCTET_INLINE Floats ToFloats(Ints x) { return __builtin_convertvector(x, Floats); }

template <typename Lanes = AllLanes>
OCTET_INLINE Floats LoadFloats(const float* from, Lanes lanes = {}) {
  return As<Floats>(LoadInts(from, lanes));
}
template <typename Lanes = AllLanes>
OCTET_INLINE void StoreFloats(float* to, Floats values, Lanes lanes = {}) {
  StoreInts(to, As<Ints>(values), lanes);
}
OCTET_INLINE Words LoadWords(const void* from) { return As<Words>(LoadInts(from)); }

template <typename Vector>
OCTET_INLINE Vector MaxOfIntegers(Vector a, Vector b) {
  return a > b ? a : b;
}
template <typename Vector>
OCTET_INLINE Vector MinOfIntegers(Vector a, Vector b) {
  return a < b ? a : b;
}

template <int... kLane>
OCTET_INLINE Ints LaneNumbers(std::integer_sequence<int, kLane...>) {
  return Ints{kLane...};
}

// The first `lanes` of `values`, and the rest of `filler`.
OCTET_INLINE Floats FirstLanes(Floats values, AllLanes, Floats) { return values; }
OCTET_INLINE Floats FirstLanes(Floats values, int lanes, Floats filler) {
  return LaneNumbers(std::make_integer_sequence<int, kLanes>()) < lanes ? values : filler;
}

template <int kDistance, int... kLane>
OCTET_INLINE Floats SwapLanes(Floats x, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(x, x, (kLane ^ kDistance)...);
}

// Folds the upper half onto the lower until one lane is left, and gives it in all lanes.
template <int kDistance = kLanes / 2, typename Fold>
OCTET_INLINE Floats FoldLanes(Floats x, const Fold& fold) {
  x = fold(x, SwapLanes<kDistance>(x, std::make_integer_sequence<int, kLanes>()));
  if constexpr (kDistance > 1) x = FoldLanes<kDistance / 2>(x, fold);
  return x;
}

template <int kFirst, int... kWord>
OCTET_INLINE Ints InterleaveFrom(Words a, Words b, std::integer_sequence<int, kWord...>) {
  return As<Ints>(__builtin_shufflevector(a, b, (kFirst + kWord / 2 + kWord % 2 * 2 * kLanes)...));
}

// The lower (0) or upper (1) half of both: lane i holds a[i] in its low word and b[i] in its high.
template <int kHalf>
OCTET_INLINE Ints Interleave(Words a, Words b) {
  return InterleaveFrom<kHalf * kLanes>(a, b, std::make_integer_sequence<int, 2 * kLanes>());
}

// Calls body(index, lanes) for the vectors of [begin, end), where `lanes` is AllLanes or an int.
template <typename Body>
OCTET_INLINE void ForEachVector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) body(begin, AllLanes{});
  if (begin < end) body(begin, static_cast<int>(end - begin));
}

// Into the second-level cache. The address need not be valid.
OCTET_INLINE void Prefetch(const void* base, int64_t bytes = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(base) + bytes), 0,
                     2);
}

// Makes the compiler read an object from memory where it needs it. Left to itself, GCC keeps
// constants in registers and then saves and restores them around every inner loop.
template <typename T>
OCTET_INLINE const T& FromMemory(const T& object) {
  const T* address = &object;
  asm volatile("" : "+r"(address) : "m"(object));
  return *address;
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_SIMD_H_
