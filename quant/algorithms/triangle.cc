#include "quant/algorithms/triangle.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "graph/base/cpu.h"
#include "graph/base/shape.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

template <typename Vector>
[[gnu::always_inline]] inline void AddProductsWith(const float* factors, int64_t factor_stride,
                                                   const float* panel, int64_t count, float* sums) {
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  constexpr int kRegisters = std::min<int>(8, kPanelLanes / kLanes);
  for (int first = 0; first < kPanelLanes; first += kRegisters * kLanes) {
    Vector totals[kRegisters] = {};
    for (int64_t i = 0; i < count; ++i) {
      const float factor = factors[i * factor_stride];
#pragma GCC unroll 8
      for (int r = 0; r < kRegisters; ++r) {
        Vector values;
        std::memcpy(&values, panel + i * kPanelLanes + first + r * kLanes, sizeof(values));
        totals[r] += values * factor;
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRegisters; ++r) {
      Vector values;
      std::memcpy(&values, sums + first + r * kLanes, sizeof(values));
      values += totals[r];
      std::memcpy(sums + first + r * kLanes, &values, sizeof(values));
    }
  }
}

using FourFloats = float __attribute__((vector_size(16)));
using EightFloats = float __attribute__((vector_size(32)));
using SixteenFloats = float __attribute__((vector_size(64)));

[[gnu::target("avx2")]] void AddProductsWithAvx2(const float* factors, int64_t factor_stride,
                                                 const float* panel, int64_t count, float* sums) {
  AddProductsWith<EightFloats>(factors, factor_stride, panel, count, sums);
}

[[gnu::target("avx512f")]] void AddProductsWithAvx512(const float* factors, int64_t factor_stride,
                                                      const float* panel, int64_t count,
                                                      float* sums) {
  AddProductsWith<SixteenFloats>(factors, factor_stride, panel, count, sums);
}

auto* WidestAddProducts() {
  if (CanRun(Isa::kAvx512)) return &AddProductsWithAvx512;
  return DetectIsa() >= Isa::kAvx2 ? &AddProductsWithAvx2 : &AddProductsWith<FourFloats>;
}

}  // namespace

void AddProducts(const float* factors, int64_t factor_stride, const float* panel, int64_t count,
                 float* sums) {
  static auto* const widest = WidestAddProducts();
  widest(factors, factor_stride, panel, count, sums);
}

Triangle::Triangle(int64_t size)
    : size_(size), values_(Offset(size, (size - 1) / kPanelLanes * kPanelLanes)) {}

void Triangle::AddGram(const float* x, int64_t capacity, int64_t rows) {
  const auto column = [&](int64_t index) {
    return x + index / kPanelLanes * capacity * kPanelLanes + index % kPanelLanes;
  };
  for (int64_t first = 0; first < size_; first += kPanelLanes) {
    ParallelFor(std::min(first + kPanelLanes, size_), 3.0 * rows,
                [&](int64_t begin, int64_t end, int) {
                  for (int64_t row = begin; row < end; ++row)
                    AddProducts(column(row), kPanelLanes, column(first), rows,
                                &values_[Offset(row, first)]);
                });
  }
}

bool Triangle::Factorize() {
  for (int64_t first = 0; first < size_; first += kPanelLanes) {
    for (int64_t row = 0; row < std::min(first + kPanelLanes, size_); ++row) {
      std::array<float, kPanelLanes> known{};
      AddProducts(&values_[Offset(0, row)], kPanelLanes, &values_[Offset(0, first)], row,
                  known.data());
      float* entries = &values_[Offset(row, first)];
      const float pivot =
          row < first ? at(row, row) : std::sqrt(entries[row - first] - known[row - first]);
      if (!(pivot > 0) || std::isinf(pivot)) return false;
      for (int64_t j = 0; j < kPanelLanes; ++j)
        entries[j] = first + j < row ? 0 : (entries[j] - known[j]) / pivot;
    }
  }
  return true;
}

// Solves R^T R x = 1 for one panel of columns after another, from the diagonal down.
std::vector<float> Triangle::Inverse() const {
  std::vector<float> inverse(size_ * size_);
  std::vector<float> panel(size_ * kPanelLanes);
  const auto solve = [&](int64_t row, const std::array<float, kPanelLanes>& known) {
    float* entries = &panel[row * kPanelLanes];
    for (int64_t j = 0; j < kPanelLanes; ++j) entries[j] = (entries[j] - known[j]) / at(row, row);
  };
  for (int64_t first = 0; first < size_; first += kPanelLanes) {
    const int64_t count = std::min(kPanelLanes, size_ - first);
    std::ranges::fill(panel, 0);
    for (int64_t j = 0; j < count; ++j) panel[(first + j) * kPanelLanes + j] = 1;
    for (int64_t row = first; row < size_; ++row) {
      std::array<float, kPanelLanes> known{};
      AddProducts(&values_[Offset(first, row)], kPanelLanes, &panel[first * kPanelLanes],
                  row - first, known.data());
      solve(row, known);
    }
    for (int64_t row = size_ - 1; row >= first; --row) {
      std::array<float, kPanelLanes> known{};
      for (int64_t column = row + 1; column < size_;) {
        const int64_t end = std::min(RoundUp(column + 1, kPanelLanes), size_);
        AddProducts(&values_[Offset(row, column)], 1, &panel[column * kPanelLanes], end - column,
                    known.data());
        column = end;
      }
      solve(row, known);
      for (int64_t j = 0; j < count; ++j)
        inverse[row * size_ + first + j] = inverse[(first + j) * size_ + row] =
            panel[row * kPanelLanes + j];
    }
  }
  return inverse;
}

}  // namespace octet::internal
