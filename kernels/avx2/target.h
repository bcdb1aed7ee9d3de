// Compiles a region of a file for AVX2 and FMA, in a binary that runs on any x86-64 CPU.
//
// Put OCTET_AVX2_BEGIN after all includes, so that no inline function of a shared header gets AVX2
// code, and enter the region only if the Isa is at least kAvx2. A region holds no variable with a
// dynamic initializer, since that would run on every CPU. OCTET_AVX512_BEGIN is the same for
// where CanRun(Isa::kAvx512).
#ifndef OCTET_KERNELS_AVX2_TARGET_H_
#define OCTET_KERNELS_AVX2_TARGET_H_

#include <immintrin.h>

#define OCTET_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define OCTET_TARGET_BEGIN(features) \
  OCTET_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define OCTET_AVX2_END OCTET_PRAGMA(clang attribute pop)
#else
#define OCTET_TARGET_BEGIN(features) \
  OCTET_PRAGMA(GCC push_options) OCTET_PRAGMA(GCC target(features))
#define OCTET_AVX2_END OCTET_PRAGMA(GCC pop_options)
#endif
#define OCTET_AVX2_BEGIN OCTET_TARGET_BEGIN("avx2,fma")
#define OCTET_AVX512_BEGIN OCTET_TARGET_BEGIN("avx512bw,avx512dq,avx512vl,fma")
#define OCTET_AVX512_END OCTET_AVX2_END

// For the helpers of inner loops, whose vectors must stay in registers.
#define OCTET_INLINE [[gnu::always_inline]] inline

#endif  // OCTET_KERNELS_AVX2_TARGET_H_
