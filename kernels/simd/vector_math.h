// Exponentials and activations of a vector, within about 1e-6 (relative above 1, absolute
// below). NaN stays NaN. No approximate instruction is used, so every vendor gives the same bits.
#ifndef OCTET_KERNELS_SIMD_VECTOR_MATH_H_
#define OCTET_KERNELS_SIMD_VECTOR_MATH_H_

#include <numbers>

#include "graph/ops/activation.h"
#include "kernels/simd/simd.h"

OCTET_SIMD_BEGIN

OCTET_INLINE Floats Abs(Floats x) { return As<Floats>(As<Ints>(x) & INT32_MAX); }

OCTET_INLINE Floats Clamp(Floats x, float low, float high) {
  return Min(Splat(high), Max(Splat(low), x));
}

// All that follows works in place on several vectors, a stage at a time: see OCTET_STAGE.

// Horner's rule, with the constant term first.
template <int kCount, typename... Higher>
OCTET_INLINE void Polynomial(const Floats (&x)[kCount], Floats (&y)[kCount], float constant,
                             Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    OCTET_UNROLL
    for (Floats& each : y) each = Splat(constant);
  } else {
    Polynomial(x, y, higher...);
    OCTET_STAGE(y, i, MulAdd(y[i], x[i], Splat(constant)));
  }
}

// 2^x as a whole power and a factor, for x <= 128. Below -126.5 the power is 0, and from 127.5 on
// it is infinity.
template <int kCount>
OCTET_INLINE void SplitPowerOfTwo(Floats (&x)[kCount], Floats (&power)[kCount]) {
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the lowest bits with its bias.
  const Floats rounder = Splat(12582912.0F + 127);
  Floats rest[kCount];
  OCTET_STAGE(x, i, Max(Splat(-127), x[i]));
  OCTET_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats biased = x[i] + rounder;
    Pin(rest[i] = x[i] - (biased - rounder));
    Pin(power[i] = As<Floats>(As<WrappingInts>(biased) << 23));
  }
  Polynomial(rest, x, 1, 0.693146977F, 0.240222421F, 0.0555073374F, 0.00967151266F, 0.00132647269F);
}

// exp(x) for x <= 0.
template <int kCount>
OCTET_INLINE void ExpOfSmall(Floats (&x)[kCount]) {
  Floats power[kCount];
  OCTET_STAGE(x, i, x[i] * std::numbers::log2e_v<float>);
  SplitPowerOfTwo(x, power);
  OCTET_STAGE(x, i, power[i] * x[i]);
}

// 1 + exp(slope x)
template <int kCount>
OCTET_INLINE void OnePlusExp(Floats (&x)[kCount], float slope) {
  Floats power[kCount];
  OCTET_STAGE(x, i, Min(Splat(128), x[i] * (slope * std::numbers::log2e_v<float>)));
  SplitPowerOfTwo(x, power);
  OCTET_STAGE(x, i, MulAdd(power[i], x[i], Splat(1)));
}

template <int kCount>
OCTET_INLINE void Tanh(Floats (&x)[kCount]) {
  Floats far[kCount];
  OCTET_STAGE(far, i, x[i]);
  OnePlusExp(far, 2);
  OCTET_STAGE(far, i, 1 - 2 / far[i]);
  // Near zero that difference would cancel, so the Taylor series takes over.
  Floats square[kCount];
  Floats near[kCount];
  OCTET_STAGE(square, i, x[i] * x[i]);
  Polynomial(square, near, 1, -1.0F / 3, 2.0F / 15, -17.0F / 315);
  OCTET_STAGE(x, i, Abs(x[i]) < 0.25F ? x[i] * near[i] : far[i]);
}

// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2, with erfc as the -16th power of a polynomial (Abramowitz
// and Stegun, 26.2.19).
template <int kCount>
OCTET_INLINE void Gelu(Floats (&x)[kCount]) {
  Floats distance[kCount];
  Floats power[kCount];
  OCTET_STAGE(distance, i, Min(Splat(30), Abs(x[i])));
  Polynomial(distance, power, 1, 0.0498673470F, 0.0211410061F, 0.0032776263F, 0.0000380036F,
             0.0000488906F, 0.0000053830F);
  OCTET_UNROLL
  for (int squarings = 0; squarings < 3; ++squarings) OCTET_STAGE(power, i, power[i] * power[i]);
  OCTET_STAGE(x, i, Max(Floats{}, x[i]) - distance[i] / (power[i] * (power[i] + power[i])));
}

// Activation::operator() for a kind that is known at compile time.
template <Activation::Kind kKind, int kCount>
OCTET_INLINE void Activate(Floats (&x)[kCount], [[maybe_unused]] float alpha,
                           [[maybe_unused]] float beta) {
  if constexpr (kKind == Activation::kClip) {
    OCTET_STAGE(x, i, Clamp(x[i], alpha, beta));
  } else if constexpr (kKind == Activation::kLeakyRelu) {
    OCTET_STAGE(x, i, As<Ints>(x[i]) < 0 ? x[i] * alpha : x[i]);
  } else if constexpr (kKind == Activation::kSigmoid) {
    OnePlusExp(x, -1);
    OCTET_STAGE(x, i, 1 / x[i]);
  } else if constexpr (kKind == Activation::kTanh) {
    Tanh(x);
  } else if constexpr (kKind == Activation::kHardSigmoid) {
    OCTET_STAGE(x, i, Clamp(MulAdd(x[i], Splat(alpha), Splat(beta)), 0, 1));
  } else if constexpr (kKind == Activation::kHardSwish) {
    OCTET_STAGE(x, i, x[i] * Clamp(MulAdd(x[i], Splat(1.0F / 6), Splat(0.5F)), 0, 1));
  } else if constexpr (kKind == Activation::kGelu) {
    Gelu(x);
  } else if constexpr (kKind == Activation::kSwish || kKind == Activation::kGeluTanh) {
    constexpr bool kIsSwish = kKind == Activation::kSwish;
    Floats divisor[kCount];
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i)
      divisor[i] = kIsSwish ? x[i] : x[i] * MulAdd(x[i] * x[i], Splat(0.044715F), Splat(1));
    OnePlusExp(divisor, kIsSwish ? -alpha : -2 * 0.7978845608F);
    OCTET_STAGE(x, i, x[i] / divisor[i]);
  }
}

// to = function(from) along a row, where `function` works in place on an array of vectors.
template <typename Function>
OCTET_INLINE void MapRow(const float* from, float* to, int64_t width, const Function& function) {
  constexpr int kGroup = 4;
  int64_t first = 0;
  for (; first + kGroup * kLanes <= width; first += kGroup * kLanes) {
    Floats x[kGroup];
    OCTET_STAGE(x, i, LoadFloats(from + first + i * kLanes));
    function(x);
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) StoreFloats(to + first + i * kLanes, x[i]);
  }
  ForEachVector(first, width, [&](int64_t i, auto lanes) {
    Floats x[] = {LoadFloats(from + i, lanes)};
    function(x);
    StoreFloats(to + i, x[0], lanes);
  });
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

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_VECTOR_MATH_H_
