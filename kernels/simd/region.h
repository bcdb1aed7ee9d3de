// Which target a file is compiled for, and the region of it that may use the target's instructions.
//
// The binary runs on any x86-64 CPU, so there is no -march flag. Put OCTET_SIMD_BEGIN after all
// includes, so that no inline function of a shared header gets the target's code. It also opens the
// target's own namespace. A region holds no variable with a dynamic initializer, since that would
// run on every CPU.
#ifndef OCTET_KERNELS_SIMD_REGION_H_
#define OCTET_KERNELS_SIMD_REGION_H_

#if defined(OCTET_FOR_EMULATED)
#define OCTET_TARGET emulated
#define OCTET_FEATURES "sse2"
#define OCTET_LANES 16
#define OCTET_HAS_DOT true
#elif defined(OCTET_FOR_AVX512_VNNI)
#define OCTET_TARGET avx512_vnni
#define OCTET_FEATURES "avx512bw,avx512dq,avx512vl,avx512vnni,fma"
#define OCTET_LANES 16
#define OCTET_HAS_DOT true
#elif defined(OCTET_FOR_AVX512)
#define OCTET_TARGET avx512
#define OCTET_FEATURES "avx512bw,avx512dq,avx512vl,fma"
#define OCTET_LANES 16
#define OCTET_HAS_DOT false
#elif defined(OCTET_FOR_AVX_VNNI)
#define OCTET_TARGET avx_vnni
#define OCTET_FEATURES "avx2,avxvnni,fma"
#define OCTET_LANES 8
#define OCTET_HAS_DOT true
#else
#define OCTET_TARGET avx2
#define OCTET_FEATURES "avx2,fma"
#define OCTET_LANES 8
#define OCTET_HAS_DOT false
#endif

#define OCTET_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define OCTET_PUSH_FEATURES(features) \
  OCTET_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define OCTET_POP_FEATURES OCTET_PRAGMA(clang attribute pop)
#else
#define OCTET_PUSH_FEATURES(features) \
  OCTET_PRAGMA(GCC push_options) OCTET_PRAGMA(GCC target(features))
#define OCTET_POP_FEATURES OCTET_PRAGMA(GCC pop_options)
#endif

#define OCTET_SIMD_BEGIN                    \
  namespace octet::internal::OCTET_TARGET { \
  OCTET_PUSH_FEATURES(OCTET_FEATURES)
#define OCTET_SIMD_END \
  }                    \
  OCTET_POP_FEATURES

// OCTET_INLINE is for the helpers of inner loops, whose vectors must stay in registers, and
// OCTET_UNROLL goes before a loop over registers. Emulated, both would only slow the build.
#ifdef OCTET_FOR_EMULATED
#define OCTET_INLINE inline
#define OCTET_INLINE_LAMBDA
#define OCTET_UNROLL
#else
#define OCTET_INLINE [[gnu::always_inline]] inline
#define OCTET_INLINE_LAMBDA __attribute__((always_inline))
#define OCTET_UNROLL OCTET_PRAGMA(GCC unroll 32)
#endif

#endif  // OCTET_KERNELS_SIMD_REGION_H_
