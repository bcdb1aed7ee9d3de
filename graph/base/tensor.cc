#include "graph/base/tensor.h"

#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "graph/base/rounding.h"
#include "graph/base/status.h"
#include "graph/base/vectorized.h"

namespace octet::internal {
namespace {

struct Half {
  uint16_t bits;
};
struct BrainHalf {
  uint16_t bits;
};

template <typename Visitor>
void VisitStorage(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kFloat16:
      return visit(Half{});
    case DType::kBFloat16:
      return visit(BrainHalf{});
    case DType::kBool:
      return visit(bool{});
    case DType::kUint8:
      return visit(uint8_t{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kUint16:
      return visit(uint16_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kUint32:
      return visit(uint32_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kUint64:
      return visit(uint64_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kUndefined:
      return;
  }
}

template <typename To, typename From>
To CastValue(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return CastValue<To>(Float16ToFloat(value.bits));
  } else if constexpr (std::is_same_v<From, BrainHalf>) {
    return CastValue<To>(BFloat16ToFloat(value.bits));
  } else if constexpr (std::is_same_v<To, Half>) {
    return {FloatToFloat16(static_cast<double>(value))};
  } else if constexpr (std::is_same_v<To, BrainHalf>) {
    return {FloatToBFloat16(static_cast<float>(value))};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    constexpr From kTwoTo63 = 0x1p63;
    if (std::abs(value) < kTwoTo63) return static_cast<To>(static_cast<int64_t>(value));
    if (std::is_same_v<To, uint64_t> && value > 0 && value < 2 * kTwoTo63)
      return static_cast<To>(value);
    return value > 0 ? std::numeric_limits<To>::max() : std::numeric_limits<To>::min();
  } else {
    return static_cast<To>(value);
  }
}

// These two convert whole vectors, and return how many elements that was.
[[gnu::target("avx2,f16c")]] int64_t CastVectors(const Half* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8)
    _mm256_storeu_ps(to + i,
                     _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  return i;
}

[[gnu::target("avx2,f16c")]] int64_t CastVectors(const float* from, Half* to, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8)
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  return i;
}

// Returns false, leaving `to` unspecified, unless every value fits in an int32.
template <typename To>
bool TruncateSmallFloats(const float* from, To* to, int64_t count) {
  return Vectorized([=] {
    int32_t large = 0;
#pragma omp simd reduction(| : large)
    for (int64_t i = 0; i < count; ++i) {
      const bool fits = std::abs(from[i]) < 0x1p31F;
      large |= fits ? 0 : 1;
      to[i] = static_cast<To>(static_cast<int32_t>(Choose(fits, from[i], 0.0F)));
    }
    return large == 0;
  });
}

template <typename From, typename To>
void CastArray(const From* from, To* to, int64_t count) {
  int64_t first = 0;
  if constexpr (std::is_same_v<From, bool>) {
    return CastArray(reinterpret_cast<const uint8_t*>(from), to, count);
  } else if constexpr (requires { CastVectors(from, to, count); }) {
    if (CanRunAvx2() && __builtin_cpu_supports("f16c")) first = CastVectors(from, to, count);
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    if (TruncateSmallFloats(from, to, count)) return;
  } else if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To>) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) to[i] = CastValue<To>(from[i]);
    return;
  }
  for (int64_t i = first; i < count; ++i) to[i] = CastValue<To>(from[i]);
}

template <typename T>
std::vector<T> ToVector(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  Tensor target(DTypeOf<T>(), tensor.shape(), values.data());
  CastInto(tensor, target);
  return values;
}

}  // namespace

std::string_view Name(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return "float32";
    case DType::kFloat64:
      return "float64";
    case DType::kFloat16:
      return "float16";
    case DType::kBFloat16:
      return "bfloat16";
    case DType::kBool:
      return "bool";
    case DType::kUint8:
      return "uint8";
    case DType::kInt8:
      return "int8";
    case DType::kUint16:
      return "uint16";
    case DType::kInt16:
      return "int16";
    case DType::kUint32:
      return "uint32";
    case DType::kInt32:
      return "int32";
    case DType::kUint64:
      return "uint64";
    case DType::kInt64:
      return "int64";
    default:
      return "undefined";
  }
}

bool IsFloat(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 ||
         dtype == DType::kBFloat16;
}

std::string Describe(const Tensor& tensor) {
  return tensor.defined() ? absl::StrCat(Name(tensor.dtype()), ToString(tensor.shape())) : "none";
}

absl::StatusOr<Tensor> AllocateTensor(DType dtype, Shape shape) {
  OCTET_RETURN_IF_ERROR(CheckShape(dtype, shape));
  return Tensor::Uninitialized(dtype, std::move(shape));
}

Tensor Clone(const Tensor& tensor) {
  Tensor copy = Tensor::Uninitialized(tensor.dtype(), tensor.shape());
  CastInto(tensor, copy);
  return copy;
}

bool Identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.bytes() == 0 || a.data() == b.data() ||
          std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

void CastInto(const Tensor& from, Tensor& to) {
  const int64_t count = from.size();
  if (count == 0) return;
  if (from.dtype() == to.dtype()) {
    std::memcpy(to.data(), from.data(), from.bytes());
    return;
  }
  VisitStorage(from.dtype(), [&]<typename From>(From) {
    VisitStorage(to.dtype(),
                 [&]<typename To>(To) { CastArray(from.data<From>(), to.data<To>(), count); });
  });
}

Tensor Cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = Tensor::Uninitialized(dtype, tensor.shape());
  CastInto(tensor, result);
  return result;
}

std::vector<float> ToFloats(const Tensor& tensor) { return ToVector<float>(tensor); }
std::vector<int64_t> ToInts(const Tensor& tensor) { return ToVector<int64_t>(tensor); }

}  // namespace octet::internal
