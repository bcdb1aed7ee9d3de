// Fourier transforms, their windows, and the mel scale, computed in float64.
#include "graph/ops/signal.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "kernels/portable/families.h"

namespace octet::internal {
namespace {

using Complex = std::complex<double>;

constexpr double kTurn = 2 * std::numbers::pi;

// A mixed-radix fast Fourier transform of one length, without normalization.
class Fourier {
 public:
  Fourier(int64_t length, bool inverse) : roots_(length), result_(length) {
    const double step = (inverse ? kTurn : -kTurn) / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) roots_[i] = std::polar(1.0, step * static_cast<double>(i));
  }

  // The result lasts until the next call.
  const std::vector<Complex>& Transform(const std::vector<Complex>& signal) {
    Split(signal.data(), 1, result_.data());
    return result_;
  }

 private:
  // Transforms every `stride`th sample, from the transforms of its interleaved parts.
  void Split(const Complex* signal, int64_t stride, Complex* spectrum) {
    const int64_t length = std::ssize(roots_) / stride;
    int64_t radix = 2;
    while (radix * radix <= length && length % radix != 0) ++radix;
    if (radix * radix > length) radix = length;
    const int64_t part = length / radix;
    for (int64_t r = 0; r < radix; ++r) {
      if (part == 1) spectrum[r] = signal[r * stride];
      if (part > 1) Split(signal + r * stride, stride * radix, spectrum + r * part);
    }
    terms_.resize(radix);
    for (int64_t k = 0; k < part; ++k) {
      for (int64_t r = 0; r < radix; ++r) terms_[r] = spectrum[r * part + k];
      for (int64_t bin = k; bin < length; bin += part) {
        Complex sum = terms_[0];
        for (int64_t r = 1, power = bin; r < radix; ++r, power += bin) {
          if (power >= length) power -= length;
          sum += terms_[r] * roots_[power * stride];
        }
        spectrum[bin] = sum;
      }
    }
  }

  std::vector<Complex> roots_;
  std::vector<Complex> result_;
  std::vector<Complex> terms_;
};

// Number `index` of a float64 tensor whose last axis holds one part or two.
Complex NumberAt(const Tensor& x, int64_t index) {
  const auto* parts = x.data<double>();
  return x.shape().back() == 1 ? Complex(parts[index])
                               : Complex(parts[2 * index], parts[2 * index + 1]);
}

void StoreNumber(Complex value, int64_t index, Tensor& y) {
  const int64_t parts = y.shape().back();
  y.data<double>()[parts * index] = value.real();
  if (parts == 2) y.data<double>()[2 * index + 1] = value.imag();
}

absl::Status RunDft(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Dft dft, ParseDft(op, inputs));
  const Tensor x = Cast(inputs[0], DType::kFloat64);
  Tensor y(DType::kFloat64, outputs[0].shape());
  const int64_t inner = Product(x.shape(), dft.axis + 1, x.rank() - 1);
  const int64_t extent = x.shape()[dft.axis];
  const int64_t bins = y.shape()[dft.axis];
  const bool mirrored = dft.inverse && dft.onesided;
  const int64_t read = std::min(extent, mirrored ? dft.length / 2 + 1 : dft.length);
  const double gain = dft.inverse ? 1 / static_cast<double>(dft.length) : 1;
  Fourier fourier(dft.length, dft.inverse);
  std::vector<Complex> signal(dft.length);
  for (int64_t line = 0; line < Product(x.shape(), 0, dft.axis) * inner; ++line) {
    for (int64_t i = 0; i < read; ++i) {
      signal[i] = NumberAt(x, (line / inner * extent + i) * inner + line % inner);
      if (mirrored && i > 0) signal[dft.length - i] = std::conj(signal[i]);
    }
    const std::vector<Complex>& spectrum = fourier.Transform(signal);
    for (int64_t i = 0; i < bins; ++i)
      StoreNumber(spectrum[i] * gain, (line / inner * bins + i) * inner + line % inner, y);
  }
  CastInto(y, outputs[0]);
  return absl::OkStatus();
}

absl::Status RunStft(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Stft stft, ParseStft(inputs));
  const Tensor x = Cast(inputs[0], DType::kFloat64);
  const Tensor window = inputs[2].defined() ? Cast(inputs[2], DType::kFloat64)
                                            : MakeVector(std::vector<double>(stft.length, 1));
  Tensor y(DType::kFloat64, outputs[0].shape());
  const int64_t bins = y.shape()[2];
  Fourier fourier(stft.length, false);
  std::vector<Complex> signal(stft.length);
  for (int64_t frame = 0; frame < x.shape()[0] * stft.frames; ++frame) {
    const int64_t first = frame / stft.frames * x.shape()[1] + frame % stft.frames * stft.step;
    for (int64_t i = 0; i < stft.length; ++i)
      signal[i] = NumberAt(x, first + i) * window.data<double>()[i];
    const std::vector<Complex>& spectrum = fourier.Transform(signal);
    for (int64_t i = 0; i < bins; ++i) StoreNumber(spectrum[i], frame * bins + i, y);
  }
  CastInto(y, outputs[0]);
  return absl::OkStatus();
}

absl::Status CosineWindow(const Operator& op, Inputs /*inputs*/, Outputs outputs) {
  const double second = op.type == "BlackmanWindow" ? 0.08 : 0;
  const double first = op.type == "HammingWindow" ? op.Float("beta", 21.0F / 46) : 0.5;
  const double offset = op.Has("alpha") ? op.Float("alpha") : 1 - first - second;
  Tensor y(DType::kFloat64, outputs[0].shape());
  const auto period = static_cast<double>(op.Int("periodic", 1) != 0 ? y.size() : y.size() - 1);
  for (int64_t i = 0; i < y.size(); ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    y.data<double>()[i] = offset - first * std::cos(angle) + second * std::cos(2 * angle);
  }
  CastInto(y, outputs[0]);
  return absl::OkStatus();
}

absl::Status MelWeightMatrix(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  const auto scalar = [&](int index) {
    return *Cast(inputs[index], DType::kFloat64).data<double>();
  };
  Tensor y(DType::kFloat64, outputs[0].shape());
  const int64_t bins = y.shape()[0];
  const int64_t bands = y.shape()[1];
  constexpr double kCornerHertz = 700;  // Mels are proportional to log(1 + hertz / corner).
  const double low = std::log1p(scalar(3) / kCornerHertz);
  const double step = (std::log1p(scalar(4) / kCornerHertz) - low) / static_cast<double>(bands + 2);
  const double bins_per_hertz = (scalar(1) + 1) / scalar(2);
  Shape edges;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double bin =
        bins_per_hertz * kCornerHertz * std::expm1(low + step * static_cast<double>(i));
    OCTET_REQUIRE(step >= 0 && bin >= 0 && bin < static_cast<double>(bins + 1),
                  "the edge frequencies must rise, between 0 and half the sample rate");
    edges.push_back(static_cast<int64_t>(bin));
  }
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = edges[band + 1];
    for (int64_t bin = edges[band]; bin <= std::min(edges[band + 2], bins - 1); ++bin) {
      const int64_t foot = edges[bin < peak ? band : band + 2];
      y.data<double>()[bin * bands + band] =
          bin == peak
              ? 1
              : std::abs(static_cast<double>(bin - foot) / static_cast<double>(peak - foot));
    }
  }
  CastInto(y, outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries SignalKernels() {
  static constexpr PortableEntry kTable[] = {
      {"BlackmanWindow", CosineWindow},     {"DFT", RunDft},
      {"HammingWindow", CosineWindow},      {"HannWindow", CosineWindow},
      {"MelWeightMatrix", MelWeightMatrix}, {"STFT", RunStft},
  };
  return kTable;
}

}  // namespace octet::internal
