// Common float32 functions are vectorized; the others, and other float types, run in float64.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "graph/base/rounding.h"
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
  return MapAs<int64_t, int64_t>(inputs[0], outputs[0], 1, Function{});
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
    return std::signbit(x) ? Negate{}(x) : x;
  }
};
struct SignOf {
  template <typename T>
  T operator()(T x) const {
    return x == 0 || std::isnan(x) ? x : static_cast<T>(x > 0 ? 1 : -1);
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
double Elu(double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
double Celu(double x, double alpha) { return x < 0 ? alpha * std::expm1(x / alpha) : x; }
double LeakyRelu(double x, double alpha) { return x < 0 ? alpha * x : x; }
double Swish(double x, double alpha) { return x * Sigmoid(alpha * x); }
double ThresholdedRelu(double x, double alpha) { return x > alpha ? x : 0; }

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

absl::Status RunSelu(const Operator& op, Inputs inputs, Outputs outputs) {
  const double alpha = op.Float("alpha", 1.67326319F);
  const double gamma = op.Float("gamma", 1.05070102F);
  return MapReal(op, inputs, outputs, [=](double x) { return gamma * Elu(x, alpha); });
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
  const bool negative = op.Int("detect_negative", 1) != 0;
  const bool positive = op.Int("detect_positive", 1) != 0;
  return MapAs<double, bool>(inputs[0], outputs[0], 1, [=](double x) {
    return std::isinf(x) && (x < 0 ? negative : positive);
  });
}

absl::Status RunIsNaN(const Operator&, Inputs inputs, Outputs outputs) {
  return MapAs<float, bool>(inputs[0], outputs[0], 0.5, [](float x) { return std::isnan(x); });
}

absl::Status RunNot(const Operator&, Inputs inputs, Outputs outputs) {
  return MapAs<bool, bool>(inputs[0], outputs[0], 0.3, [](bool x) { return !x; });
}

absl::Status RunBitwiseNot(const Operator&, Inputs inputs, Outputs outputs) {
  return MapAs<int64_t, int64_t>(inputs[0], outputs[0], 1, [](int64_t x) { return ~x; });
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
      {"BitwiseNot", RunBitwiseNot},
      {"Ceil", Real<std::ceil>},
      {"Celu", RealWithAlpha<Celu, 1.0F>},
      {"Clip", RunClip},
      {"Cos", Real<std::cos>},
      {"Cosh", Real<std::cosh>},
      {"Elu", RealWithAlpha<Elu, 1.0F>},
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
      {"Selu", RunSelu},
      {"Shrink", RunShrink},
      {"Sigmoid", Real<Sigmoid>},
      {"Sign", Exact<SignOf>},
      {"Sin", Real<std::sin>},
      {"Sinh", Real<std::sinh>},
      {"Softplus", Real<Softplus>},
      {"Softsign", Real<Softsign>},
      {"Sqrt", Real<std::sqrt>},
      {"Swish", RealWithAlpha<Swish, 1.0F>},
      {"Tan", Real<std::tan>},
      {"Tanh", Real<std::tanh>},
      {"ThresholdedRelu", RealWithAlpha<ThresholdedRelu, 1.0F>},
  };
  return kTable;
}

}  // namespace octet::internal
