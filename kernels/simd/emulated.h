// The primitives as plain loops. They are the definition of what each does on every target.
#ifndef OCTET_KERNELS_SIMD_EMULATED_H_
#define OCTET_KERNELS_SIMD_EMULATED_H_

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/simd/types.h"

#define OCTET_PRIMITIVE [[gnu::noinline]] inline

OCTET_SIMD_BEGIN

template <typename Vector, typename Function>
Vector FromLanes(const Function& lane) {
  std::remove_cvref_t<decltype(Vector{}[0])> lanes[kVectorBytes / sizeof(Vector{}[0])];
  for (size_t i = 0; i < std::size(lanes); ++i) lanes[i] = lane(i);
  Vector vector;
  std::memcpy(&vector, lanes, sizeof(vector));
  return vector;
}

// Keeps a value in a register here, and the code that made it before the code that follows.
template <typename Vector>
void Pin(Vector&) {}

// The lanes that are not loaded are zero.
OCTET_PRIMITIVE Ints LoadInts(const void* from, int lanes = kLanes) {
  Ints vector = {};
  std::memcpy(&vector, from, lanes * sizeof(int32_t));
  return vector;
}
OCTET_PRIMITIVE void StoreInts(void* to, Ints vector, int lanes = kLanes) {
  std::memcpy(to, &vector, lanes * sizeof(int32_t));
}
OCTET_PRIMITIVE void StoreBytes(uint8_t* to, Bytes bytes, int count) {
  std::memcpy(to, &bytes, count);
}

// The four bytes at base + kScale * index + kOffset, in every lane.
template <int kScale, int kOffset>
OCTET_PRIMITIVE Ints Broadcast(const uint8_t* base, int64_t index) {
  int32_t value = 0;
  std::memcpy(&value, base + kScale * index + kOffset, sizeof(value));
  return FromLanes<Ints>([&](int) { return value; });
}

OCTET_PRIMITIVE Ints WidenToInts(const uint8_t* from) {
  return FromLanes<Ints>([&](int i) { return from[i]; });
}
OCTET_PRIMITIVE Words WidenToWords(const uint8_t* from) {
  return FromLanes<Words>([&](int i) { return from[i]; });
}

// Both give `b` if either is NaN.
OCTET_PRIMITIVE Floats Min(Floats a, Floats b) {
  return FromLanes<Floats>([&](int i) { return a[i] < b[i] ? a[i] : b[i]; });
}
OCTET_PRIMITIVE Floats Max(Floats a, Floats b) {
  return FromLanes<Floats>([&](int i) { return a[i] > b[i] ? a[i] : b[i]; });
}
OCTET_PRIMITIVE Floats Sqrt(Floats x) {
  return FromLanes<Floats>([&](int i) { return std::sqrt(x[i]); });
}

// c + a b and c - a b, rounded once.
OCTET_PRIMITIVE Floats MulAdd(Floats a, Floats b, Floats c) {
  return FromLanes<Floats>([&](int i) { return std::fma(a[i], b[i], c[i]); });
}
inline Floats NegMulAdd(Floats a, Floats b, Floats c) { return MulAdd(-a, b, c); }
inline void AddProduct(Floats& sum, Floats a, Floats b) { sum = MulAdd(a, b, sum); }

inline void ScaleAndAdd(Floats& y, Floats factor, Floats addend) { y = MulAdd(y, factor, addend); }

// Halves go to even. NaN, and what int32 cannot hold, gives INT32_MIN.
OCTET_PRIMITIVE Ints Round(Floats x) {
  return FromLanes<Ints>([&](int i) {
    return std::abs(x[i]) < 0x1p31F ? static_cast<int32_t>(std::nearbyint(x[i])) : INT32_MIN;
  });
}

// Sums wrap around.
OCTET_PRIMITIVE void Accumulate(Ints& sum, Ints addend) {
  sum = As<Ints>(As<WrappingInts>(sum) + As<WrappingInts>(addend));
}

// Each lane's four unsigned bytes of `inputs` times its four signed ones of `weights`.
OCTET_PRIMITIVE void AddByteProducts(Ints& sum, Ints inputs, Ints weights) {
  Accumulate(sum, FromLanes<Ints>([&](int i) {
               int32_t products = 0;
               for (int shift = 0; shift < 32; shift += 8) {
                 products += static_cast<uint8_t>(inputs[i] >> shift) *
                             static_cast<int8_t>(weights[i] >> shift);
               }
               return products;
             }));
}

// The same for each lane's two signed words.
OCTET_PRIMITIVE void AddWordProducts(Ints& sum, Ints inputs, Ints weights) {
  for (const int shift : {0, 16}) {
    Accumulate(sum, FromLanes<Ints>([&](int i) {
                 return static_cast<int16_t>(inputs[i] >> shift) *
                        static_cast<int16_t>(weights[i] >> shift);
               }));
  }
}

// Saturates to uint8, in order.
OCTET_PRIMITIVE Bytes Narrow(Ints a, Ints b, Ints c, Ints d) {
  const Ints all[] = {a, b, c, d};
  return FromLanes<Bytes>([&](int i) { return std::clamp(all[i / kLanes][i % kLanes], 0, 255); });
}

// Saturates to uint8, and stores rows of kVectors vectors, of whose last only `lanes` count.
template <int kVectors, int kCount>
OCTET_PRIMITIVE void StoreLevelRows(const Ints (&levels)[kCount], uint8_t* to, int64_t stride,
                                    int lanes) {
  for (int i = 0; i < kCount; ++i) {
    StoreBytes(to + i / kVectors * stride + i % kVectors * kLanes,
               Narrow(levels[i], Ints{}, Ints{}, Ints{}),
               i % kVectors + 1 == kVectors ? lanes : kLanes);
  }
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_SIMD_EMULATED_H_
