// Each function is one loop over contiguous arrays; a broadcast operand is repeated into a buffer.
#include <algorithm>
#include <cmath>
#include <functional>
#include <type_traits>

#include "graph/base/vectorized.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// One function on one type.
struct Loop {
  DType operands;
  DType result;
  void (*run)(const void* a, const void* b, void* y, int64_t count);
};

template <typename T, typename Function>
Loop LoopOf() {
  using Result = decltype(Function{}(T{}, T{}));
  return {DTypeOf<T>(), DTypeOf<Result>(),
          [](const void* a, const void* b, void* y, int64_t count) {
            const auto loop = [=] {
#pragma omp simd
              for (int64_t i = 0; i < count; ++i)
                static_cast<Result*>(y)[i] =
                    Function{}(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
            };
            // The other types are too rare to be compiled twice.
            if constexpr (sizeof(T) == 4) {
              Vectorized(loop);
            } else {
              loop();
            }
          }};
}

template <typename Function>
Loop LoopFor(DType dtype) {
  return VisitComputeType(dtype, []<typename T>(T) { return LoopOf<T, Function>(); });
}

// The same in 32 bits for the integers that those hold, which is several times as fast.
template <typename Function>
Loop NarrowLoopFor(DType dtype) {
  const bool narrow = dtype == DType::kInt32 || (SizeOf(dtype) < 4 && !IsFloat(dtype));
  return narrow ? LoopOf<int32_t, Function>() : LoopFor<Function>(dtype);
}

// For a function that is the same for signed and unsigned integers.
template <typename Function>
Loop LoopOnBits(DType dtype) {
  Loop loop{};
  VisitBits(dtype, [&]<typename T>(T) { loop = {dtype, dtype, LoopOf<T, Function>().run}; });
  return loop;
}

struct RunBuffer {
  alignas(64) std::byte bytes[StridedRun::kMaxCount * sizeof(uint64_t)];
};

// The elements of operand `k` in a run, whose step is 0 or 1.
const void* Contiguous(const Tensor& tensor, const StridedRun& run, int k, RunBuffer& buffer) {
  const size_t size = SizeOf(tensor.dtype());
  const std::byte* first = tensor.data<std::byte>() + run.offset[k] * size;
  if (run.step[k] == 1 || run.count == 1) return first;
  VisitBits(tensor.dtype(), [&]<typename T>(T value) {
    std::memcpy(&value, first, sizeof(T));
    Vectorized([value, count = run.count, bytes = buffer.bytes] {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) std::memcpy(bytes + i * sizeof(T), &value, sizeof(T));
    });
  });
  return buffer.bytes;
}

absl::Status Combine(const Loop& loop, const Tensor& first, const Tensor& second, Tensor& output) {
  const Tensor a = Cast(first, loop.operands);
  const Tensor b = Cast(second, loop.operands);
  ComputeAs(loop.result, output, [&](Tensor& y) {
    const Shape& shape = y.shape();
    const size_t size = SizeOf(loop.result);
    ForEachRun(shape, {StridesAs(a, shape), StridesAs(b, shape), DenseStrides(shape)}, 0.25,
               [&](const StridedRun& run) {
                 RunBuffer buffers[2];
                 loop.run(Contiguous(a, run, 0, buffers[0]), Contiguous(b, run, 1, buffers[1]),
                          y.data<std::byte>() + run.offset[2] * size, run.count);
               });
  });
  return absl::OkStatus();
}

// Folds any number of inputs from the left.
absl::Status Fold(const Loop& loop, Inputs inputs, Tensor& output) {
  if (inputs.size() == 1) {
    CopyAllBytes(inputs[0], output);
    return absl::OkStatus();
  }
  Tensor partial = inputs[0];
  for (size_t i = 1; i + 1 < inputs.size(); ++i) {
    Tensor next = i == 1 ? Tensor::Uninitialized(loop.result, output.shape()) : partial;
    OCTET_RETURN_IF_ERROR(Combine(loop, partial, inputs[i], next));
    partial = next;
  }
  return Combine(loop, partial, inputs[inputs.size() - 1], output);
}

template <typename Function>
absl::Status Numeric(const Operator&, Inputs inputs, Outputs outputs) {
  return Fold(NarrowLoopFor<Function>(inputs[0].dtype()), inputs, outputs[0]);
}

template <typename Function>
absl::Status Swapped(const Operator&, Inputs inputs, Outputs outputs) {
  return Combine(NarrowLoopFor<Function>(inputs[0].dtype()), inputs[1], inputs[0], outputs[0]);
}

template <typename Function>
struct KeepingType {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(Function{}(a, b));
  }
};

template <typename Function>
absl::Status Bitwise(const Operator&, Inputs inputs, Outputs outputs) {
  return Combine(LoopOnBits<KeepingType<Function>>(inputs[0].dtype()), inputs[0], inputs[1],
                 outputs[0]);
}

// Dividing the lowest integer by -1 would trap.
template <typename T>
bool IsIntegerMinusOne(T value) {
  return std::is_integral_v<T> && std::is_signed_v<T> && value == static_cast<T>(-1);
}

struct Quotient {
  template <typename T>
  T operator()(T a, T b) const {
    return IsIntegerMinusOne(b) ? SubtractValues{}(T{0}, a) : a / b;
  }
};

// Has the sign of `a`.
struct TruncatedRemainder {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return IsIntegerMinusOne(b) ? 0 : a % b;
    } else {
      return std::fmod(a, b);
    }
  }
};

// Has the sign of `b`.
struct FlooredRemainder {
  template <typename T>
  T operator()(T a, T b) const {
    const T remainder = TruncatedRemainder{}(a, b);
    if (remainder == 0) return static_cast<T>(std::copysign(0, b));
    return std::signbit(remainder) == std::signbit(b) ? remainder : remainder + b;
  }
};

struct Power {
  template <typename T>
  T operator()(T base, T exponent) const {
    if constexpr (std::is_integral_v<T>) {
      // The fraction that a negative exponent gives truncates to 0.
      if (std::signbit(exponent) && base != 1 && !IsIntegerMinusOne(base)) return 0;
      uint64_t result = 1;
      uint64_t square = base;
      for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square)
        result *= (bits & 1) != 0 ? square : 1;
      return static_cast<T>(result);
    } else {
      return std::pow(base, exponent);
    }
  }
};

struct Cube {
  float operator()(float a, float b) const { return a * b * b; }
};

struct Leak {
  template <typename T>
  T operator()(T x, T slope) const {
    return MultiplyValues{}(x, x > 0 ? T{1} : slope);
  }
};

struct ShiftLeft {
  template <typename T>
  T operator()(T x, T bits) const {
    return bits < 8 * sizeof(T) ? static_cast<T>(uint64_t{x} << bits) : 0;
  }
};

struct ShiftRight {
  template <typename T>
  T operator()(T x, T bits) const {
    constexpr size_t kWidth = 8 * sizeof(T);
    return static_cast<T>(static_cast<uint64_t>(bits) < kWidth ? x >> bits
                                                               : x >> (kWidth - 1) >> 1);
  }
};

template <typename Function>
absl::Status Dividing(const Operator& op, Inputs inputs, Outputs outputs) {
  if (!IsFloat(inputs[1].dtype()) && outputs[0].size() > 0) {
    const Tensor nonzero = Cast(inputs[1], DType::kBool);
    OCTET_REQUIRE(std::memchr(nonzero.data(), 0, nonzero.bytes()) == nullptr,
                  "integer division by zero");
  }
  return Numeric<Function>(op, inputs, outputs);
}

absl::Status RunMod(const Operator& op, Inputs inputs, Outputs outputs) {
  return op.Int("fmod") != 0 ? Dividing<TruncatedRemainder>(op, inputs, outputs)
                             : Dividing<FlooredRemainder>(op, inputs, outputs);
}

absl::Status RunPow(const Operator&, Inputs inputs, Outputs outputs) {
  const Tensor& base = inputs[0];
  const Tensor& exponent = inputs[1];
  if (base.dtype() == DType::kFloat32 && exponent.size() == 1) {
    const float power = ToFloats(exponent)[0];
    if (power == 2) return Combine(LoopOf<float, MultiplyValues>(), base, base, outputs[0]);
    if (power == 3) return Combine(LoopOf<float, Cube>(), base, base, outputs[0]);
  }
  const bool mixed = IsFloat(base.dtype()) != IsFloat(exponent.dtype());
  return Combine(LoopFor<Power>(mixed ? DType::kFloat64 : base.dtype()), base, exponent,
                 outputs[0]);
}

absl::Status RunMean(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(Numeric<AddValues>(op, inputs, outputs));
  return Combine(LoopFor<Quotient>(outputs[0].dtype()), outputs[0], MakeScalar(inputs.size()),
                 outputs[0]);
}

absl::Status RunBitShift(const Operator& op, Inputs inputs, Outputs outputs) {
  const DType dtype = inputs[0].dtype();
  const bool is_signed = dtype == DType::kInt8 || dtype == DType::kInt16 ||
                         dtype == DType::kInt32 || dtype == DType::kInt64;
  Loop loop = is_signed ? LoopOf<int64_t, ShiftRight>() : LoopOnBits<ShiftRight>(dtype);
  if (op.String("direction") == "LEFT") loop = LoopOnBits<ShiftLeft>(dtype);
  return Combine(loop, inputs[0], inputs[1], outputs[0]);
}

absl::Status RunGated(const Operator& op, Inputs inputs, Outputs outputs) {
  const Operator activation(op.type == "GeGLU" ? "Gelu" : "Swish", op.attributes);
  OCTET_ASSIGN_OR_RETURN(const Tensor gate, Apply(activation, {ToComputeType(inputs[0])}));
  return Combine(LoopFor<MultiplyValues>(gate.dtype()), gate, inputs[1], outputs[0]);
}

template <typename T>
void Select(const uint8_t* condition, const T* a, const T* b, T* y, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T mask = condition[i] != 0 ? static_cast<T>(-1) : 0;
    y[i] = (a[i] & mask) | (b[i] & ~mask);
  }
}

absl::Status RunWhere(const Operator&, Inputs inputs, Outputs outputs) {
  Tensor& y = outputs[0];
  const Shape& shape = y.shape();
  ForEachRun(shape,
             {StridesAs(inputs[0], shape), StridesAs(inputs[1], shape), StridesAs(inputs[2], shape),
              DenseStrides(shape)},
             0.4, [&](const StridedRun& run) {
               RunBuffer buffers[3];
               const void* operands[3];
               for (int k = 0; k < 3; ++k) operands[k] = Contiguous(inputs[k], run, k, buffers[k]);
               VisitBits(y.dtype(), [&]<typename T>(T) {
                 Select(static_cast<const uint8_t*>(operands[0]),
                        static_cast<const T*>(operands[1]), static_cast<const T*>(operands[2]),
                        y.data<T>() + run.offset[3], run.count);
               });
             });
  return absl::OkStatus();
}

}  // namespace

PortableEntries BinaryKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Add", Numeric<AddValues>},
      {"And", Bitwise<std::bit_and<>>},
      {"BitShift", RunBitShift},
      {"BitwiseAnd", Bitwise<std::bit_and<>>},
      {"BitwiseOr", Bitwise<std::bit_or<>>},
      {"BitwiseXor", Bitwise<std::bit_xor<>>},
      {"Div", Dividing<Quotient>},
      {"Equal", Numeric<std::equal_to<>>},
      {"GeGLU", RunGated},
      {"Greater", Swapped<std::less<>>},
      {"GreaterOrEqual", Swapped<std::less_equal<>>},
      {"Less", Numeric<std::less<>>},
      {"LessOrEqual", Numeric<std::less_equal<>>},
      {"Max", Numeric<LargerValue>},
      {"Mean", RunMean},
      {"Min", Numeric<SmallerValue>},
      {"Mod", RunMod},
      {"Mul", Numeric<MultiplyValues>},
      {"Or", Bitwise<std::bit_or<>>},
      {"PRelu", Numeric<Leak>},
      {"Pow", RunPow},
      {"Sub", Numeric<SubtractValues>},
      {"Sum", Numeric<AddValues>},
      {"SwiGLU", RunGated},
      {"Where", RunWhere},
      {"Xor", Bitwise<std::bit_xor<>>},
  };
  return kTable;
}

}  // namespace octet::internal
