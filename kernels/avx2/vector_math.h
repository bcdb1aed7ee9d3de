// Exponentials and activations of eight floats, within about 1e-6 (relative above 1, absolute
// below). NaN stays NaN. No approximate instruction is used, so every vendor gives the same bits.
#ifndef OCTET_KERNELS_AVX2_VECTOR_MATH_H_
#define OCTET_KERNELS_AVX2_VECTOR_MATH_H_

#include "graph/ops/activation.h"
#include "kernels/avx2/target.h"

namespace octet::internal {

OCTET_AVX2_BEGIN

OCTET_INLINE __m256 Splat(float value) { return _mm256_set1_ps(value); }

OCTET_INLINE __m256 Abs(__m256 x) { return _mm256_andnot_ps(Splat(-0.0F), x); }

// vminps and vmaxps return their second operand if either is NaN.
OCTET_INLINE __m256 Clamp(__m256 x, float low, float high) {
  return _mm256_min_ps(Splat(high), _mm256_max_ps(Splat(low), x));
}

// Horner's rule, with the constant term first.
template <typename... Higher>
OCTET_INLINE __m256 Polynomial(__m256 x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return _mm256_fmadd_ps(Polynomial(x, higher...), x, Splat(constant));
  }
}

// exp(x) for x <= 89. Results below 8e-39 are 0, and those above 2.4e38 are infinity.
OCTET_INLINE __m256 ExpOfSmall(__m256 x) {
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the lowest bits with its bias.
  const __m256 rounder = Splat(12582912.0F + 127);
  x = _mm256_max_ps(Splat(-88), x);
  const __m256 biased = _mm256_fmadd_ps(x, Splat(1.44269504F), rounder);
  const __m256 exponent = biased - rounder;
  const __m256 rest = _mm256_fnmadd_ps(exponent, Splat(0.693147182F), x);
  const __m256 power = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(biased), 23));
  return power * Polynomial(rest, 1, 0.999999707F, 0.499991495F, 0.166676362F, 0.0418979294F,
                            0.00829031453F);
}

OCTET_INLINE __m256 Exp(__m256 x) { return ExpOfSmall(_mm256_min_ps(Splat(89), x)); }

// numerator * sigmoid(-x)
OCTET_INLINE __m256 OverOnePlusExp(__m256 numerator, __m256 x) {
  return numerator / (Splat(1) + Exp(x));
}

OCTET_INLINE __m256 Sigmoid(__m256 x) { return OverOnePlusExp(Splat(1), -x); }

OCTET_INLINE __m256 Tanh(__m256 x) {
  // Near zero the difference would cancel, so the Taylor series takes over.
  const __m256 far = Splat(1) - OverOnePlusExp(Splat(2), x + x);
  const __m256 near = x * Polynomial(x * x, 1, -1.0F / 3, 2.0F / 15, -17.0F / 315);
  return _mm256_blendv_ps(far, near, _mm256_cmp_ps(Abs(x), Splat(0.25F), _CMP_LT_OQ));
}

// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2, with erfc as the -16th power of a polynomial (Abramowitz
// and Stegun, 26.2.19).
OCTET_INLINE __m256 Gelu(__m256 x) {
  const __m256 distance = _mm256_min_ps(Splat(30), Abs(x));
  __m256 power = Polynomial(distance, 1, 0.0498673470F, 0.0211410061F, 0.0032776263F, 0.0000380036F,
                            0.0000488906F, 0.0000053830F);
  power *= power;
  power *= power;
  power *= power;
  return _mm256_max_ps(_mm256_setzero_ps(), x) - distance / (power * (power + power));
}

// Activation::operator() for a kind that is known at compile time.
template <Activation::Kind kKind>
OCTET_INLINE __m256 Activate(__m256 x, [[maybe_unused]] float alpha, [[maybe_unused]] float beta) {
  if constexpr (kKind == Activation::kClip) {
    return Clamp(x, alpha, beta);
  } else if constexpr (kKind == Activation::kLeakyRelu) {
    return _mm256_blendv_ps(x, x * Splat(alpha), x);
  } else if constexpr (kKind == Activation::kSigmoid) {
    return Sigmoid(x);
  } else if constexpr (kKind == Activation::kTanh) {
    return Tanh(x);
  } else if constexpr (kKind == Activation::kSwish) {
    return OverOnePlusExp(x, x * Splat(-alpha));
  } else if constexpr (kKind == Activation::kHardSigmoid) {
    return Clamp(Polynomial(x, beta, alpha), 0, 1);
  } else if constexpr (kKind == Activation::kHardSwish) {
    return x * Clamp(Polynomial(x, 0.5F, 1.0F / 6), 0, 1);
  } else if constexpr (kKind == Activation::kGelu) {
    return Gelu(x);
  } else if constexpr (kKind == Activation::kGeluTanh) {
    constexpr float kSlope = -2 * 0.7978845608F;
    return OverOnePlusExp(x, x * Polynomial(x * x, kSlope, kSlope * 0.044715F));
  } else {
    return x;
  }
}

// Returns body.template operator()<kind>(), which moves the choice out of the loops in `body`:
//   WithKind(activation.kind, [&]<Activation::Kind kKind>() { ... Activate<kKind>(x, a, b) ... });
template <typename Body>
OCTET_INLINE auto WithKind(Activation::Kind kind, const Body& body) {
  switch (kind) {
    case Activation::kNone:
      break;
    case Activation::kClip:
      return body.template operator()<Activation::kClip>();
    case Activation::kLeakyRelu:
      return body.template operator()<Activation::kLeakyRelu>();
    case Activation::kSigmoid:
      return body.template operator()<Activation::kSigmoid>();
    case Activation::kTanh:
      return body.template operator()<Activation::kTanh>();
    case Activation::kSwish:
      return body.template operator()<Activation::kSwish>();
    case Activation::kHardSigmoid:
      return body.template operator()<Activation::kHardSigmoid>();
    case Activation::kHardSwish:
      return body.template operator()<Activation::kHardSwish>();
    case Activation::kGelu:
      return body.template operator()<Activation::kGelu>();
    case Activation::kGeluTanh:
      return body.template operator()<Activation::kGeluTanh>();
  }
  return body.template operator()<Activation::kNone>();
}

// The same for a kind that is known at run time only.
OCTET_INLINE __m256 Activate(const Activation& activation, __m256 x) {
  WithKind(activation.kind, [&]<Activation::Kind kKind>() {
    x = Activate<kKind>(x, activation.alpha, activation.beta);
  });
  return x;
}

OCTET_AVX2_END

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_VECTOR_MATH_H_
