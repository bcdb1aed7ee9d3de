// The fast Fourier transform, in float64.
#ifndef OCTET_KERNELS_PORTABLE_FOURIER_H_
#define OCTET_KERNELS_PORTABLE_FOURIER_H_

#include <complex>
#include <cstdint>
#include <vector>

namespace octet::internal {

// Signals side by side, so that they share vectors: sample i of each is at i * count + its number.
struct Signals {
  int64_t count = 0;
  std::vector<double> real;
  std::vector<double> imaginary;

  // Makes `signals` signals of zeros.
  void Reset(int64_t signals, int64_t length);
};

// The forward transform of one length, in O(n log n) for every n.
class Fourier {
 public:
  explicit Fourier(int64_t length);

  // In place. `scratch` may hold anything.
  void Transform(Signals& signals, Signals& scratch) const;

 private:
  void TransformByFactors(Signals& signals, Signals& scratch) const;

  std::vector<std::complex<double>> roots_;  // Of unity, for the length that is factored.
  // A length with a large prime factor is transformed as a convolution with a chirp.
  std::vector<std::complex<double>> chirp_;
  std::vector<std::complex<double>> chirp_spectrum_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_FOURIER_H_
