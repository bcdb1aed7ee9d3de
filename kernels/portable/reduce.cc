// Floats are summed in float64, in an order that does not depend on the thread count.
#include "graph/ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/parallel.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/rows.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// An input in its compute type, arranged so that each output element reduces one line.
struct Lines {
  Tensor values;
  AxisSplit split;
};

absl::StatusOr<Lines> ArrangeLines(const Operator& op, Inputs inputs) {
  OCTET_ASSIGN_OR_RETURN(const Shape axes, ParseReduceAxes(op, inputs));
  const Tensor x = ToComputeType(inputs[0]);
  const int count = static_cast<int>(axes.size());
  const int first = axes.empty() ? x.rank() : static_cast<int>(axes[0]);
  if (axes.empty() || axes.back() == first + count - 1)
    return Lines{x, {x.shape(), first, first + count}};
  Shape order;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  OCTET_ASSIGN_OR_RETURN(const Tensor moved, Apply({"Transpose", {{"perm", order}}}, {x}));
  return Lines{moved, {moved.shape(), x.rank() - count, x.rank()}};
}

// Reduces `count` lines that lie side by side.
template <typename Combine, typename T, typename Total>
void FoldColumns(const T* x, const AxisSplit& split, int64_t count, Total identity, Total* totals) {
  std::fill_n(totals, count, identity);
  for (int64_t row = 0; row < split.extent; ++row) {
    const T* values = x + row * split.inner;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i)
      totals[i] = Combine{}(totals[i], static_cast<Total>(values[i]));
  }
}

template <typename Combine, typename T, typename Total>
Tensor FoldLines(const Lines& lines, Total identity) {
  const AxisSplit& split = lines.split;
  Tensor result = Tensor::Uninitialized(DTypeOf<Total>(), {split.lines()});
  Total* totals = result.data<Total>();
  ForEachBundle(split, 0.15, [&](int64_t line, int64_t start, int64_t count) {
    const T* x = lines.values.data<T>() + start;
    if (split.inner > 1) return FoldColumns<Combine>(x, split, count, identity, totals + line);
    totals[line] = FoldTerms<Combine>(split.extent, identity, [x](int64_t i) { return x[i]; });
  });
  return result;
}

// Sums or multiplies each line, into float64, int64 or uint64.
template <typename Combine>
Tensor Accumulate(const Lines& lines) {
  return VisitComputeType(lines.values.dtype(), [&]<typename T>(T) {
    using Total = std::conditional_t<std::is_integral_v<T>, T, double>;
    return FoldLines<Combine, T>(lines,
                                 static_cast<Total>(std::is_same_v<Combine, MultiplyValues>));
  });
}

// Of an empty line, it is an infinity, which a cast to an integer type saturates.
template <typename Combine>
Tensor Extremes(const Lines& lines) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor identity = MakeScalar(std::is_same_v<Combine, LargerValue> ? -kInfinity : kInfinity);
  if (lines.split.extent == 0) {
    Tensor result = Tensor::Uninitialized(DType::kFloat64, {lines.split.lines()});
    FillWith(identity, result);
    return result;
  }
  return VisitComputeType(lines.values.dtype(), [&]<typename T>(T) {
    return FoldLines<Combine, T>(lines, *Cast(identity, DTypeOf<T>()).template data<T>());
  });
}

absl::StatusOr<Tensor> SumOfSquares(const Lines& lines) {
  OCTET_ASSIGN_OR_RETURN(const Tensor squares, Apply("Mul", {lines.values, lines.values}));
  return Accumulate<AddValues>({squares, lines.split});
}

absl::StatusOr<Tensor> L1Norms(const Lines& lines) {
  OCTET_ASSIGN_OR_RETURN(const Tensor magnitudes, Apply("Abs", {lines.values}));
  return Accumulate<AddValues>({magnitudes, lines.split});
}

absl::StatusOr<Tensor> L2Norms(const Lines& lines) {
  OCTET_ASSIGN_OR_RETURN(const Tensor sums, SumOfSquares(lines));
  return Apply("Sqrt", {Cast(sums, DType::kFloat64)});
}

absl::StatusOr<Tensor> Means(const Lines& lines) {
  const Tensor sums = Accumulate<AddValues>(lines);
  return Apply("Div", {sums, Cast(MakeScalar(lines.split.extent), sums.dtype())});
}

absl::StatusOr<Tensor> LogSums(const Lines& lines) {
  return Apply("Log", {Cast(Accumulate<AddValues>(lines), DType::kFloat64)});
}

absl::StatusOr<Tensor> LogSumExps(const Lines& lines) {
  const AxisSplit& split = lines.split;
  const Tensor x = Cast(lines.values, DType::kFloat64);
  Tensor result = Extremes<LargerValue>({x, split});
  ParallelFor(split.lines(), 10.0 * split.extent, [&](int64_t begin, int64_t end, int) {
    for (int64_t line = begin; line < end; ++line) {
      double& peak = result.data<double>()[line];
      if (!std::isfinite(peak)) continue;
      const double* values = x.data<double>() + split.LineStart(line);
      double sum = 0;
      for (int64_t i = 0; i < split.extent; ++i) sum += std::exp(values[i * split.inner] - peak);
      peak += std::log(sum);
    }
  });
  return result;
}

template <auto kReduce>
absl::Status RunReduce(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Lines lines, ArrangeLines(op, inputs));
  OCTET_ASSIGN_OR_RETURN(Tensor result, absl::StatusOr<Tensor>(kReduce(lines)));
  // Through uint8, minus infinity becomes false.
  if (outputs[0].dtype() == DType::kBool) result = Cast(result, DType::kUint8);
  CastInto(result, outputs[0]);
  return absl::OkStatus();
}

// The places of the extremes of `count` lines that lie side by side. As in NumPy, NaN is extreme.
template <typename Extreme, typename T>
void FindInColumns(const T* x, const AxisSplit& split, int64_t count, bool last, int64_t* places) {
  Vectorized([=] {
    T records[StridedRun::kMaxCount];
    const int64_t first = last ? split.extent - 1 : 0;
    std::copy_n(x + first * split.inner, count, records);
    std::fill_n(places, count, first);
    for (int64_t step = 1; step < split.extent; ++step) {
      const int64_t row = last ? first - step : step;
      const T* values = x + row * split.inner;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        const T extreme = Extreme{}(records[i], values[i]);
        places[i] = Choose((extreme != records[i]) & !std::isnan(records[i]), row, places[i]);
        records[i] = extreme;
      }
    }
  });
}

template <typename Extreme>
absl::Status RunArgExtreme(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor x = ToComputeType(inputs[0]);
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), x.rank()));
  const AxisSplit split(x.shape(), axis);
  const bool last = op.Int("select_last_index") != 0;
  auto* places = outputs[0].data<int64_t>();
  VisitComputeType(x.dtype(), [&]<typename T>(T) {
    ForEachBundle(split, 0.4, [&](int64_t line, int64_t start, int64_t count) {
      if (split.inner > 1)
        return FindInColumns<Extreme>(x.data<T>() + start, split, count, last, places + line);
      places[line] = PlaceOfExtreme<Extreme>(x.data<T>() + start, split.extent, last);
    });
  });
  return absl::OkStatus();
}

}  // namespace

PortableEntries ReduceKernels() {
  static constexpr PortableEntry kTable[] = {
      {"ArgMax", RunArgExtreme<LargerValue>},
      {"ArgMin", RunArgExtreme<SmallerValue>},
      {"ReduceL1", RunReduce<L1Norms>},
      {"ReduceL2", RunReduce<L2Norms>},
      {"ReduceLogSum", RunReduce<LogSums>},
      {"ReduceLogSumExp", RunReduce<LogSumExps>},
      {"ReduceMax", RunReduce<Extremes<LargerValue>>},
      {"ReduceMean", RunReduce<Means>},
      {"ReduceMin", RunReduce<Extremes<SmallerValue>>},
      {"ReduceProd", RunReduce<Accumulate<MultiplyValues>>},
      {"ReduceSum", RunReduce<Accumulate<AddValues>>},
      {"ReduceSumSquare", RunReduce<SumOfSquares>},
  };
  return kTable;
}

}  // namespace octet::internal
