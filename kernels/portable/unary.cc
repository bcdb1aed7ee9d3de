// Common float32 functions are vectorized; the others, and other float types, run in float64.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "graph/base/rounding.h"
#include "graph/base/vectorized.h"
#include "kernels/parallel.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/float_math.h"

namespace octet::internal {
namespace {

template <typename In, typename Out, typename Function>
absl::Status MapAs(const Tensor& input, Tensor& output, double nanoseconds_each,
                   Function function) {
  const Tensor x = Cast(input, DTypeOf<In>());
  ComputeAs(DTypeOf<Out>(), output, [&](Tensor& y) {
    ParallelFor(y.size(), nanoseconds_each, [&](int64_t begin, int64_t end, int) {
      std::transform(x.data<In>() + begin, x.data<In>() + end, y.data<Out>() + begin, function);
    });
  });
  return absl::OkStatus();
}

// The same for a function without branches.
template <typename In, typename Out, typename Function>
absl::Status MapVectors(const Tensor& input, Tensor& output, Function function) {
  const Tensor x = Cast(input, DTypeOf<In>());
  ComputeAs(DTypeOf<Out>(), output, [&](Tensor& y) {
    ParallelFor(y.size(), 0.3, [&](int64_t begin, int64_t end, int) {
      MapArray(x.data<In>() + begin, y.data<Out>() + begin, end - begin, function);
    });
  });
  return absl::OkStatus();
}

// For a function that is written once for float32 and float64.
template <typename Function>
absl::Status MapFloats(const Tensor& x, Tensor& y, Function function) {
  return x.dtype() == DType::kFloat64 ? MapVectors<double, double>(x, y, function)
                                      : MapVectors<float, float>(x, y, function);
}

// Returns false if the operator has no vectorized form for this input.
bool RunVectorized(const Operator& op, Inputs inputs, Tensor& output) {
  if (output.dtype() != DType::kFloat32) return false;
  const std::optional<Activation> activation = AsActivation(op, inputs);
  const FloatArrayFunction function = FindFloatArrayFunction(op.type);
  if (!activation && function == nullptr) return false;
  ParallelFor(output.size(), 0.5, [&](int64_t begin, int64_t end, int) {
    const float* x = inputs[0].data<float>() + begin;
    float* y = output.data<float>() + begin;
    activation ? ActivateFloats(*activation, x, y, end - begin) : function(x, y, end - begin);
  });
  return true;
}

absl::Status MapReal(const Operator& op, Inputs inputs, Outputs outputs,
                     absl::FunctionRef<double(double)> function) {
  if (RunVectorized(op, inputs, outputs[0])) return absl::OkStatus();
  if (outputs[0].dtype() == DType::kFloat32)
    return MapAs<float, float>(inputs[0], outputs[0], 10, function);
  return MapAs<double, double>(inputs[0], outputs[0], 10, function);
}

template <double (*kFunction)(double)>
absl::Status Real(const Operator& op, Inputs inputs, Outputs outputs) {
  return MapReal(op, inputs, outputs, [](double x) { return kFunction(x); });
}

// For a function with the attribute "alpha".
template <double (*kFunction)(double x, double alpha), float kDefault>
absl::Status RealWithAlpha(const Operator& op, Inputs inputs, Outputs outputs) {
  const double alpha = op.Float("alpha", kDefault);
  return MapReal(op, inputs, outputs, [=](double x) { return kFunction(x, alpha); });
}

// For a function that must be exact on 64-bit integers.
template <typename Function>
absl::Status Exact(const Operator& op, Inputs inputs, Outputs outputs) {
  const DType dtype = inputs[0].dtype();
  if (IsFloat(dtype)) return MapReal(op, inputs, outputs, Function{});
  if (dtype == DType::kUint64)
    return MapAs<uint64_t, uint64_t>(inputs[0], outputs[0], 1, Function{});
  if (dtype == DType::kInt32 || SizeOf(dtype) < 4)
    return MapVectors<int32_t, int32_t>(inputs[0], outputs[0], Function{});
  return MapVectors<int64_t, int64_t>(inputs[0], outputs[0], Function{});
}

struct Negate {
  template <typename T>
  T operator()(T x) const {
    return MultiplyValues{}(x, static_cast<T>(-1));
  }
};
struct Magnitude {
  template <typename T>
  T operator()(T x) const {
    if constexpr (std::is_unsigned_v<T>) {
      return x;
    } else if constexpr (std::is_integral_v<T>) {
      return x < 0 ? Negate{}(x) : x;
    } else {
      return std::abs(x);
    }
  }
};
struct SignOf {
  template <typename T>
  T operator()(T x) const {
    return Choose(x > 0, T{1}, Choose(std::less<T>{}(x, 0), static_cast<T>(-1), x));
  }
};
struct Rectify {
  template <typename T>
  T operator()(T x) const {
    return std::max<T>(x, 0);
  }
};

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double Softsign(double x) { return x / (1 + std::abs(x)); }
double Mish(double x) { return x * std::tanh(Softplus(x)); }
double Reciprocal(double x) { return 1 / x; }
double HardSwish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double LeakyRelu(double x, double alpha) { return x < 0 ? alpha * x : x; }
double Swish(double x, double alpha) { return x * Sigmoid(alpha * x); }

absl::Status RunSign(const Operator& op, Inputs inputs, Outputs outputs) {
  return IsFloat(inputs[0].dtype()) ? MapFloats(inputs[0], outputs[0], SignOf{})
                                    : Exact<SignOf>(op, inputs, outputs);
}

absl::Status RunThresholdedRelu(const Operator& op, Inputs inputs, Outputs outputs) {
  const float alpha = op.Float("alpha", 1);
  return MapFloats(inputs[0], outputs[0],
                   [=]<typename T>(T x) { return Choose(x > alpha, x, T{0}); });
}

absl::Status RunGelu(const Operator& op, Inputs inputs, Outputs outputs) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const bool approximate = op.String("approximate") == "tanh";
  return MapReal(op, inputs, outputs, [=](double x) {
    if (!approximate) return x / 2 * std::erfc(-x / sqrt2);
    return x / 2 * (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
  });
}

absl::Status RunHardSigmoid(const Operator& op, Inputs inputs, Outputs outputs) {
  const Activation line = *AsActivation(op, inputs);
  return MapReal(op, inputs, outputs,
                 [&](double x) { return std::clamp(line.alpha * x + line.beta, 0.0, 1.0); });
}

// Elu, Celu and Selu.
absl::Status RunExponentialUnit(const Operator& op, Inputs inputs, Outputs outputs) {
  const bool scaled = op.type == "Selu";
  const float alpha = op.Float("alpha", scaled ? 1.67326319F : 1);
  const float gamma = scaled ? op.Float("gamma", 1.05070102F) : 1;
  const float width = op.type == "Celu" ? alpha : 1;
  if (inputs[0].dtype() == DType::kFloat64 || width <= 0) {
    return MapReal(op, inputs, outputs,
                   [=](double x) { return gamma * (x < 0 ? alpha * std::expm1(x / width) : x); });
  }
  return MapVectors<float, float>(inputs[0], outputs[0], [=](float x) {
    return gamma * Choose(x < 0, alpha * BranchlessExpm1(-std::abs(x) / width), x);
  });
}

absl::Status RunShrink(const Operator& op, Inputs inputs, Outputs outputs) {
  const double bias = op.Float("bias");
  const double threshold = op.Float("lambd", 0.5F);
  return MapReal(op, inputs, outputs, [=](double x) {
    if (x < -threshold) return x + bias;
    return x > threshold ? x - bias : 0;
  });
}

absl::Status RunClip(const Operator& op, Inputs inputs, Outputs outputs) {
  if (RunVectorized(op, inputs, outputs[0])) return absl::OkStatus();
  Tensor result = inputs[0];
  for (int bound : {1, 2}) {
    if (!inputs[bound].defined()) continue;
    OCTET_ASSIGN_OR_RETURN(result,
                           Apply(bound == 1 ? "Max" : "Min", {result, inputs[bound].Reshaped({})}));
  }
  CastInto(result, outputs[0]);
  return absl::OkStatus();
}

absl::Status RunIsInf(const Operator& op, Inputs inputs, Outputs outputs) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr float kNever = std::numeric_limits<float>::quiet_NaN();
  const float low = op.Int("detect_negative", 1) != 0 ? -kInfinity : kNever;
  const float high = op.Int("detect_positive", 1) != 0 ? kInfinity : kNever;
  const auto test = [=](auto x) -> bool { return (x == low) | (x == high); };
  return inputs[0].dtype() == DType::kFloat64
             ? MapVectors<double, bool>(inputs[0], outputs[0], test)
             : MapVectors<float, bool>(inputs[0], outputs[0], test);
}

absl::Status RunIsNaN(const Operator&, Inputs inputs, Outputs outputs) {
  return MapAs<float, bool>(inputs[0], outputs[0], 0.5, [](float x) { return std::isnan(x); });
}

// Not and BitwiseNot.
absl::Status RunNot(const Operator&, Inputs inputs, Outputs outputs) {
  const uint8_t bits = inputs[0].dtype() == DType::kBool ? 1 : 0xff;
  const auto as_bytes = [](Tensor x) {
    return Tensor(DType::kUint8, {static_cast<int64_t>(x.bytes())}, x.data());
  };
  Tensor y = as_bytes(outputs[0]);
  return MapVectors<uint8_t, uint8_t>(as_bytes(inputs[0]), y,
                                      [=](uint8_t x) -> uint8_t { return x ^ bits; });
}

}  // namespace

PortableEntries UnaryKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Abs", Exact<Magnitude>},
      {"Acos", Real<std::acos>},
      {"Acosh", Real<std::acosh>},
      {"Asin", Real<std::asin>},
      {"Asinh", Real<std::asinh>},
      {"Atan", Real<std::atan>},
      {"Atanh", Real<std::atanh>},
      {"BitwiseNot", RunNot},
      {"Ceil", Real<std::ceil>},
      {"Celu", RunExponentialUnit},
      {"Clip", RunClip},
      {"Cos", Real<std::cos>},
      {"Cosh", Real<std::cosh>},
      {"Elu", RunExponentialUnit},
      {"Erf", Real<std::erf>},
      {"Exp", Real<std::exp>},
      {"Expm1", Real<std::expm1>},
      {"Floor", Real<std::floor>},
      {"Gelu", RunGelu},
      {"HardSigmoid", RunHardSigmoid},
      {"HardSwish", Real<HardSwish>},
      {"IsInf", RunIsInf},
      {"IsNaN", RunIsNaN},
      {"LeakyRelu", RealWithAlpha<LeakyRelu, 0.01F>},
      {"Log", Real<std::log>},
      {"Log1p", Real<std::log1p>},
      {"Mish", Real<Mish>},
      {"Neg", Exact<Negate>},
      {"Not", RunNot},
      {"Reciprocal", Real<Reciprocal>},
      {"Relu", Exact<Rectify>},
      {"Round", Real<RoundHalfEven<double>>},
      {"Selu", RunExponentialUnit},
      {"Shrink", RunShrink},
      {"Sigmoid", Real<Sigmoid>},
      {"Sign", RunSign},
      {"Sin", Real<std::sin>},
      {"Sinh", Real<std::sinh>},
      {"Softplus", Real<Softplus>},
      {"Softsign", Real<Softsign>},
      {"Sqrt", Real<std::sqrt>},
      {"Swish", RealWithAlpha<Swish, 1.0F>},
      {"Tan", Real<std::tan>},
      {"Tanh", Real<std::tanh>},
      {"ThresholdedRelu", RunThresholdedRelu},
  };
  return kTable;
}

}  // namespace octet::internal
