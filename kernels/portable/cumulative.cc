#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "graph/ops/operands.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

struct AddLogarithms {
  double operator()(double a, double b) const {
    const double larger = LargerValue{}(a, b);
    return std::isfinite(larger) ? larger + std::log1p(std::exp(-std::abs(a - b))) : larger;
  }
};

template <typename Combine, typename T>
void RunningTotals(const Operator& op, const Tensor& input, int axis, T identity, Tensor& output) {
  const Tensor x = Cast(input, DTypeOf<T>());
  if (x.size() == 0) return;
  const AxisSplit split(x.shape(), axis);
  const bool exclusive = op.Int("exclusive") != 0;
  const bool reverse = op.Int("reverse") != 0;
  ComputeAs(x.dtype(), output, [&](Tensor& y) {
    ForEachBundle(split, 1, [&](int64_t, int64_t start, int64_t count) {
      const int64_t step = reverse ? -split.inner : split.inner;
      const int64_t first = start + (reverse ? (split.extent - 1) * split.inner : 0);
      const T* values = x.data<T>() + first;
      T* totals = y.data<T>() + first;
      // An exclusive total lags one step behind.
      const int64_t lag = exclusive ? step : 0;
      for (int64_t j = 0; j < count; ++j)
        totals[j] = exclusive ? identity : Combine{}(identity, values[j]);
      T total = totals[0];
      for (int64_t i = 1, at = step; i < split.extent; ++i, at += step) {
        if (count == 1) {
          totals[at] = total = Combine{}(total, values[at - lag]);
          continue;
        }
#pragma omp simd
        for (int64_t j = at; j < at + count; ++j)
          totals[j] = Combine{}(totals[j - step], values[j - lag]);
      }
    });
  });
}

template <typename Combine, int kIdentity>
absl::Status RunCumulative(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int64_t given, ReadInt(inputs[1], "axis"));
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, inputs[0].rank()));
  VisitComputeType(inputs[0].dtype(), [&]<typename T>(T) {
    RunningTotals<Combine, T>(op, inputs[0], axis, kIdentity, outputs[0]);
  });
  return absl::OkStatus();
}

absl::Status RunLogCumSumExp(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), inputs[0].rank()));
  RunningTotals<AddLogarithms>(op, inputs[0], axis, -std::numeric_limits<double>::infinity(),
                               outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries CumulativeKernels() {
  static constexpr PortableEntry kTable[] = {
      {"CumProd", RunCumulative<MultiplyValues, 1>},
      {"CumSum", RunCumulative<AddValues, 0>},
      {"LogCumSumExp", RunLogCumSumExp},
  };
  return kTable;
}

}  // namespace octet::internal
