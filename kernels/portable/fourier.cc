// Stockham's passes for lengths with small factors, and Bluestein's method for the others.
#include "kernels/portable/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <span>
#include <utility>

#include "graph/base/vectorized.h"

namespace octet::internal {
namespace {

using Complex = std::complex<double>;
constexpr int64_t kLargestRadix = 31;

bool HasSmallFactors(int64_t length) {
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    while (length % radix == 0) length /= radix;
  }
  return length == 1;
}

Complex Root(int64_t power, int64_t length) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(length));
}

// A place in Signals.
struct Run {
  double* real;
  double* imaginary;

  Run operator+(int64_t offset) const { return {real + offset, imaginary + offset}; }
};

Run Start(Signals& signals) { return {signals.real.data(), signals.imaginary.data()}; }

// to = from * factor, or with kAdd, to += from * factor.
template <bool kAdd>
void Scale(Run from, Complex factor, Run to, int64_t count) {
  const double c = factor.real();
  const double s = factor.imag();
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const double real = from.real[i] * c - from.imaginary[i] * s;
    const double imaginary = from.real[i] * s + from.imaginary[i] * c;
    to.real[i] = kAdd ? to.real[i] + real : real;
    to.imaginary[i] = kAdd ? to.imaginary[i] + imaginary : imaginary;
  }
}

// sum = a + b, and difference = (a - b) * factor.
void Butterfly(Run a, Run b, Complex factor, Run sum, Run difference, int64_t count) {
  const double c = factor.real();
  const double s = factor.imag();
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const double real = a.real[i] - b.real[i];
    const double imaginary = a.imaginary[i] - b.imaginary[i];
    const double real_sum = a.real[i] + b.real[i];
    sum.imaginary[i] = a.imaginary[i] + b.imaginary[i];
    sum.real[i] = real_sum;
    difference.real[i] = real * c - imaginary * s;
    difference.imaginary[i] = real * s + imaginary * c;
  }
}

// Splits each transform of `length` into `radix` shorter ones. `width` of them lie side by side.
void Pass(std::span<const Complex> roots, int64_t length, int64_t radix, int64_t width, Run x,
          Run y) {
  const int64_t part = length / radix;
  const int64_t stride = std::ssize(roots) / length;
  Vectorized([=] {
    for (int64_t j = 0; j < part; ++j) {
      const Run first = y + radix * j * width;
      if (radix == 2) {
        Butterfly(x + j * width, x + (j + part) * width, roots[j * stride], first, first + width,
                  width);
        continue;
      }
      for (int64_t k = 0; k < radix; ++k) {
        int64_t power = k * j;
        Scale<false>(x + j * width, roots[power * stride], first + k * width, width);
        for (int64_t r = 1; r < radix; ++r) {
          power += k * part;
          if (power >= length) power -= length;
          Scale<true>(x + (j + r * part) * width, roots[power * stride], first + k * width, width);
        }
      }
    }
  });
}

// Multiplies sample i of each signal by factors[i].
void Modulate(const std::vector<Complex>& factors, Signals& signals) {
  Vectorized([&factors, start = Start(signals), count = signals.count] {
    for (int64_t i = 0; i < std::ssize(factors); ++i)
      Scale<false>(start + i * count, factors[i], start + i * count, count);
  });
}

void Resize(Signals& signals, int64_t length) {
  signals.real.resize(length * signals.count);
  signals.imaginary.resize(length * signals.count);
}

}  // namespace

void Signals::Reset(int64_t signals, int64_t length) {
  count = signals;
  real.assign(signals * length, 0);
  imaginary.assign(signals * length, 0);
}

Fourier::Fourier(int64_t length) {
  const int64_t factored = HasSmallFactors(length)
                               ? length
                               : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  roots_.resize(factored, 1);
  for (int64_t i = 1; 2 * i <= factored; ++i) {
    roots_[i] = Root(i, factored);
    roots_[factored - i] = std::conj(roots_[i]);
  }
  if (factored == length) return;
  Signals filter;
  Signals scratch;
  filter.Reset(1, factored);
  for (int64_t i = 0; i < length; ++i) {
    const Complex value = chirp_.emplace_back(Root(i * i % (2 * length), 2 * length));
    filter.real[i] = filter.real[(factored - i) % factored] = value.real();
    filter.imaginary[i] = filter.imaginary[(factored - i) % factored] = -value.imag();
  }
  TransformByFactors(filter, scratch);
  for (int64_t i = 0; i < factored; ++i)
    chirp_spectrum_.push_back(Complex(filter.real[i], filter.imaginary[i]) /
                              static_cast<double>(factored));
}

void Fourier::TransformByFactors(Signals& signals, Signals& scratch) const {
  scratch.count = signals.count;
  Resize(scratch, std::ssize(roots_));
  int64_t length = std::ssize(roots_);
  int64_t width = signals.count;
  for (int64_t radix = 2; length > 1; ++radix) {
    for (; length % radix == 0; length /= radix, width *= radix) {
      Pass(roots_, length, radix, width, Start(signals), Start(scratch));
      std::swap(signals, scratch);
    }
  }
}

void Fourier::Transform(Signals& signals, Signals& scratch) const {
  if (chirp_.empty()) return TransformByFactors(signals, scratch);
  Modulate(chirp_, signals);
  Resize(signals, std::ssize(roots_));
  TransformByFactors(signals, scratch);
  Modulate(chirp_spectrum_, signals);
  // With its two parts exchanged, the forward transform is the inverse.
  signals.real.swap(signals.imaginary);
  TransformByFactors(signals, scratch);
  signals.real.swap(signals.imaginary);
  Resize(signals, std::ssize(chirp_));
  Modulate(chirp_, signals);
}

}  // namespace octet::internal
