// The primitives that are the same instruction at both widths; emulated.h defines what they do.
//
// They are assembly because GCC, given the intrinsics, copies a tile's sums between registers,
// spills some, reorders the multiplications, and spends an instruction on each address.
#ifndef OCTET_KERNELS_SIMD_X86_H_
#define OCTET_KERNELS_SIMD_X86_H_

#include "kernels/simd/types.h"

// Without AVX-512, the assembler must be told to take the shorter encoding of VNNI.
#if OCTET_LANES == 8
#define OCTET_VNNI_PREFIX "%{vex%} "
#else
#define OCTET_VNNI_PREFIX ""
#endif

OCTET_SIMD_BEGIN

template <typename Vector>
OCTET_INLINE void Pin(Vector& vector) {
  asm volatile("" : "+v"(vector));
}

template <int kScale, int kOffset>
OCTET_INLINE Ints Broadcast(const uint8_t* base, int64_t index) {
  Ints lanes;
  if constexpr (kScale == 0) {
    asm volatile("vbroadcastss %c2(%1), %0" : "=v"(lanes) : "r"(base), "i"(kOffset));
  } else {
    asm volatile("vbroadcastss %c4(%1,%2,%c3), %0"
                 : "=v"(lanes)
                 : "r"(base), "r"(index), "i"(kScale), "i"(kOffset));
  }
  return lanes;
}

OCTET_INLINE void AddProduct(Floats& sum, Floats a, Floats b) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}

OCTET_INLINE void ScaleAndAdd(Floats& y, const Floats& factor, Floats addend) {
  asm volatile("vfmadd132ps %2, %1, %0" : "+v"(y) : "v"(addend), "vm"(factor));
}

OCTET_INLINE void Accumulate(Ints& sum, Ints addend) {
  asm volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(addend));
}

#if OCTET_HAS_DOT

OCTET_INLINE void AddByteProducts(Ints& sum, Ints inputs, Ints weights) {
  asm volatile(OCTET_VNNI_PREFIX "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
}

OCTET_INLINE void AddWordProducts(Ints& sum, Ints inputs, Ints weights) {
  asm volatile(OCTET_VNNI_PREFIX "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
}

#else

// Unsigned bytes times signed ones, with neighbours added in 16 bits, where they saturate.
OCTET_INLINE Ints MultiplyBytes(Ints inputs, Ints weights) {
  Ints pairs;
  asm volatile("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(inputs), "v"(weights));
  return pairs;
}
OCTET_INLINE Ints MultiplyBytes(Ints inputs, const Ints* weights) {
  Ints pairs;
  asm volatile("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(inputs), "m"(*weights));
  return pairs;
}

// Signed words, with neighbours added in 32 bits.
OCTET_INLINE Ints MultiplyWords(Ints a, Ints b) {
  Ints pairs;
  asm volatile("vpmaddwd %2, %1, %0" : "=v"(pairs) : "v"(a), "vm"(b));
  return pairs;
}

#endif

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_X86_H_
