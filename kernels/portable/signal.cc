// Fourier transforms, their windows, and the mel scale, computed in float64.
#include "graph/ops/signal.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numbers>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/fourier.h"

namespace octet::internal {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Numbers in a float32 or float64 tensor, each of one part or two, as lines of equal steps.
struct Lines {
  Tensor numbers;
  int64_t parts;
  int64_t count;  // Of the numbers in a line.
  int64_t step;
  std::function<int64_t(int64_t line)> start;
};

struct Transform {
  int64_t length;
  bool inverse = false;
  bool mirrored = false;       // The input is half of the spectrum of a real signal.
  std::vector<double> window;  // Empty for none.
};

template <typename Real>
void LoadSignal(const Transform& transform, const Lines& x, int64_t line, int64_t lane,
                Signals& signals) {
  const Real* number = x.numbers.data<Real>() + x.start(line) * x.parts;
  for (int64_t i = 0; i < x.count; ++i, number += x.step * x.parts) {
    const double weight = transform.window.empty() ? 1 : transform.window[i];
    const double real = number[0] * weight;
    const double imaginary = x.parts == 2 ? number[1] * weight : 0;
    signals.real[i * signals.count + lane] = real;
    signals.imaginary[i * signals.count + lane] = imaginary;
    if (!transform.mirrored || i == 0) continue;
    signals.real[(transform.length - i) * signals.count + lane] = real;
    signals.imaginary[(transform.length - i) * signals.count + lane] = -imaginary;
  }
}

template <typename Real>
void StoreSignal(const Signals& signals, int64_t lane, double gain, int64_t line, Lines& y) {
  Real* number = y.numbers.data<Real>() + y.start(line) * y.parts;
  for (int64_t i = 0; i < y.count; ++i, number += y.step * y.parts) {
    number[0] = static_cast<Real>(signals.real[i * signals.count + lane] * gain);
    if (y.parts == 2)
      number[1] = static_cast<Real>(signals.imaginary[i * signals.count + lane] * gain);
  }
}

// The first and middle bins of a real signal are real, and a negative one has the phase +pi in
// PyTorch. Its exported atan2 gives that only for a positive imaginary part, so they get one that
// is far below the rounding error. With rounding noise, or with 0, vocoders would be fed -pi.
void SettlePhaseOfRealBins(int64_t length, Signals& spectra) {
  for (int64_t bin : {int64_t{0}, length % 2 == 0 ? length / 2 : 0}) {
    for (int64_t i = bin * spectra.count; i < (bin + 1) * spectra.count; ++i)
      spectra.imaginary[i] = spectra.real[i] < 0 ? -0x1p-56 * spectra.real[i] : 0;
  }
}

void TransformLines(const Transform& transform, int64_t lines, const Lines& x, Lines y) {
  constexpr int64_t kBatch = 8;
  const int64_t length = transform.length;
  const bool doubles = x.numbers.dtype() == DType::kFloat64;
  const double gain = transform.inverse ? 1 / static_cast<double>(length) : 1;
  const Fourier fourier(length);
  // Long signals are transformed one at a time, to bound the memory.
  const int64_t batch = std::clamp<int64_t>((1 << 18) / length, 1, kBatch);
  ParallelFor(CeilDiv(lines, batch), 10.0 * batch * length, [&](int64_t begin, int64_t end, int) {
    Signals signals;
    Signals scratch;
    for (int64_t first = begin * batch; first < std::min(end * batch, lines); first += batch) {
      signals.Reset(std::min(batch, lines - first), length);
      for (int64_t lane = 0; lane < signals.count; ++lane)
        (doubles ? LoadSignal<double> : LoadSignal<float>)(transform, x, first + lane, lane,
                                                           signals);
      // With its two parts exchanged, the forward transform is the inverse.
      if (transform.inverse) signals.real.swap(signals.imaginary);
      fourier.Transform(signals, scratch);
      if (transform.inverse) signals.real.swap(signals.imaginary);
      if (x.parts == 1) SettlePhaseOfRealBins(length, signals);
      for (int64_t lane = 0; lane < signals.count; ++lane)
        (doubles ? StoreSignal<double> : StoreSignal<float>)(signals, lane, gain, first + lane, y);
    }
  });
}

absl::Status RunDft(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Dft dft, ParseDft(op, inputs));
  const Tensor x = ToComputeType(inputs[0]);
  const int64_t inner = Product(x.shape(), dft.axis + 1, x.rank() - 1);
  const bool mirrored = dft.inverse && dft.onesided;
  const auto lines_of = [&](const Tensor& tensor, int64_t most) {
    const int64_t extent = tensor.shape()[dft.axis];
    return Lines{tensor, tensor.shape().back(), std::min(extent, most), inner,
                 [=](int64_t line) { return line / inner * extent * inner + line % inner; }};
  };
  ComputeAs(x.dtype(), outputs[0], [&](Tensor& y) {
    TransformLines({dft.length, dft.inverse, mirrored}, Product(x.shape(), 0, dft.axis) * inner,
                   lines_of(x, mirrored ? dft.length / 2 + 1 : dft.length),
                   lines_of(y, dft.length));
  });
  return absl::OkStatus();
}

absl::Status RunStft(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Stft stft, ParseStft(inputs));
  const Tensor x = ToComputeType(inputs[0]);
  Transform transform{stft.length};
  if (inputs[2].defined()) {
    const Tensor window = Cast(inputs[2], DType::kFloat64);
    transform.window.assign(window.data<double>(), window.data<double>() + stft.length);
  }
  const Lines frames{x, x.rank() == 3 ? x.shape()[2] : 1, stft.length, 1, [&](int64_t frame) {
                       return frame / stft.frames * x.shape()[1] + frame % stft.frames * stft.step;
                     }};
  ComputeAs(x.dtype(), outputs[0], [&](Tensor& y) {
    const int64_t bins = y.shape()[2];
    TransformLines(transform, x.shape()[0] * stft.frames, frames,
                   {y, 2, bins, 1, [=](int64_t frame) { return frame * bins; }});
  });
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
    const double cosine = std::cos(angle);
    y.data<double>()[i] = offset - first * cosine + second * (2 * cosine * cosine - 1);
  }
  CastInto(y, outputs[0]);
  return absl::OkStatus();
}

absl::Status MelWeightMatrix(const Operator& /*op*/, Inputs inputs, Outputs outputs) {
  const auto scalar = [&](int index) {
    return *Cast(inputs[index], DType::kFloat64).data<double>();
  };
  Tensor& y = outputs[0];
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
  std::vector<double> weights;
  std::vector<int64_t> places;
  // A bin lies in two bands, or at their edges.
  weights.reserve(2 * bins + bands);
  places.reserve(weights.capacity());
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = edges[band + 1];
    for (int64_t bin = edges[band]; bin <= std::min(edges[band + 2], bins - 1); ++bin) {
      const int64_t foot = edges[bin < peak ? band : band + 2];
      places.push_back(bin * bands + band);
      weights.push_back(bin == peak ? 1
                                    : std::abs(static_cast<double>(bin - foot) /
                                               static_cast<double>(peak - foot)));
    }
  }
  const Tensor values = Cast(MakeVector(weights), y.dtype());
  std::memset(y.data(), 0, y.bytes());
  VisitBits(y.dtype(), [&]<typename T>(T) {
    for (size_t i = 0; i < places.size(); ++i) y.data<T>()[places[i]] = values.data<T>()[i];
  });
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
