#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "graph/ops/operands.h"
#include "kernels/parallel.h"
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
  const AxisSplit split(x.shape(), axis);
  const bool exclusive = op.Int("exclusive") != 0;
  const bool reverse = op.Int("reverse") != 0;
  ComputeAs(x.dtype(), output, [&](Tensor& y) {
    ParallelFor(split.lines(), 1.0 * split.extent, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t start = split.LineStart(line);
        T total = identity;
        for (int64_t i = 0; i < split.extent; ++i) {
          const int64_t at = start + (reverse ? split.extent - 1 - i : i) * split.inner;
          const T before = total;
          total = Combine{}(total, x.data<T>()[at]);
          y.data<T>()[at] = exclusive ? before : total;
        }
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
