// Vectorized work on one contiguous row. No result depends on the CPU.
#ifndef OCTET_KERNELS_PORTABLE_ROWS_H_
#define OCTET_KERNELS_PORTABLE_ROWS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>

#include "graph/base/vectorized.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/float_math.h"

namespace octet::internal {

// Combines term(0) to term(count - 1), in interleaved lanes.
template <typename Combine, typename Total, typename Term>
Total FoldTerms(int64_t count, Total identity, Term term) {
  static constexpr int64_t kLanes = 128 / sizeof(Total);
  if (count < kLanes) {
    for (int64_t i = 0; i < count; ++i) identity = Combine{}(identity, static_cast<Total>(term(i)));
    return identity;
  }
  return Vectorized([=] {
    Total lanes[kLanes];
#pragma omp simd
    for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = static_cast<Total>(term(lane));
    int64_t i = kLanes;
    // The lanes stay in memory, so each visit to one brings it several terms.
    for (; i + 3 * kLanes <= count; i += 3 * kLanes) {
#pragma omp simd
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        const auto first = static_cast<Total>(term(i + lane));
        const auto second = static_cast<Total>(term(i + kLanes + lane));
        const auto third = static_cast<Total>(term(i + 2 * kLanes + lane));
        lanes[lane] = Combine{}(lanes[lane], Combine{}(Combine{}(first, second), third));
      }
    }
    for (; i + kLanes <= count; i += kLanes) {
#pragma omp simd
      for (int64_t lane = 0; lane < kLanes; ++lane)
        lanes[lane] = Combine{}(lanes[lane], static_cast<Total>(term(i + lane)));
    }
    const int64_t rest = count - i;
#pragma omp simd
    for (int64_t lane = 0; lane < rest; ++lane)
      lanes[lane] = Combine{}(lanes[lane], static_cast<Total>(term(i + lane)));
#pragma GCC unroll 8
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
#pragma omp simd
      for (int64_t lane = 0; lane < half; ++lane)
        lanes[lane] = Combine{}(lanes[lane], lanes[lane + half]);
    }
    return lanes[0];
  });
}

template <typename Term>
double SumTerms(int64_t count, Term term) {
  return FoldTerms<AddValues>(count, 0.0, term);
}

// The largest or smallest value of a row that is not empty; NaN if it has one.
template <typename Extreme, typename T>
T ExtremeOf(const T* x, int64_t count) {
  return FoldTerms<Extreme>(count, x[0], [x](int64_t i) { return x[i]; });
}

// The first or last place of that value.
template <typename Extreme, typename T>
int64_t PlaceOfExtreme(const T* x, int64_t count, bool last = false) {
  const T extreme = ExtremeOf<Extreme>(x, count);
  const int64_t step = last ? -1 : 1;
  int64_t i = last ? count - 1 : 0;
  // Nothing but that value, or NaN, fails this test.
  while (std::is_same_v<Extreme, LargerValue> ? x[i] < extreme : x[i] > extreme) i += step;
  while (std::isnan(extreme) && !std::isnan(x[i])) i += step;
  return i;
}

// In place, of a row that is not empty.
template <typename Real>
void SoftmaxRow(std::span<Real> row) {
  Real* x = row.data();
  const int64_t count = std::ssize(row);
  const Real largest = ExtremeOf<LargerValue>(x, count);
  MapArray(x, x, count, [=](Real value) {
    if constexpr (std::is_same_v<Real, float>) {
      return BranchlessExp(value - largest);
    } else {
      return std::exp(value - largest);
    }
  });
  const auto sum = static_cast<Real>(SumTerms(count, [x](int64_t i) { return x[i]; }));
  MapArray(x, x, count, [=](Real value) { return value / sum; });
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_ROWS_H_
