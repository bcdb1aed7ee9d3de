// A node with a seed draws the same numbers on every run. One without draws from a stream that
// starts alike in every thread and process, so a whole program repeats itself too.
#include "kernels/portable/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/rows.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

thread_local std::minstd_rand unseeded;

class RandomSource {
 public:
  explicit RandomSource(const Operator& op) : state_(SeedOf(op)) {}

  // In [0, 1), from SplitMix64.
  double Uniform() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
  }

  // By Marsaglia's polar method, which gives two at a time.
  double Normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = 2 * Uniform() - 1;
      const double y = 2 * Uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double gain = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * gain;
      return x * gain;
    }
  }

  static uint32_t SeedOf(const Operator& op) {
    if (!op.Has("seed")) return unseeded();
    return op.type == "Dropout" ? op.Int("seed") : std::bit_cast<uint32_t>(op.Float("seed"));
  }

 private:
  uint64_t state_;
  std::optional<double> spare_;
};

// Calls `draw` with each index of `output` in turn.
template <typename Draw>
absl::Status Generate(Tensor& output, const Draw& draw) {
  const auto fill = [&]<typename T>(T* y) {
    for (int64_t i = 0, count = output.size(); i < count; ++i) y[i] = static_cast<T>(draw(i));
  };
  if (output.dtype() == DType::kFloat32) {
    fill(output.data<float>());
  } else {
    ComputeAs(DType::kFloat64, output, [&](Tensor& y) { fill(y.data<double>()); });
  }
  return absl::OkStatus();
}

absl::Status RunUniform(const Operator& op, Inputs, Outputs outputs) {
  RandomSource random(op);
  const double low = op.Float("low");
  const double width = op.Float("high", 1) - low;
  return Generate(outputs[0], [&](int64_t) { return low + width * random.Uniform(); });
}

absl::Status RunNormal(const Operator& op, Inputs, Outputs outputs) {
  RandomSource random(op);
  const double mean = op.Float("mean");
  const double scale = op.Float("scale", 1);
  return Generate(outputs[0], [&](int64_t) { return mean + scale * random.Normal(); });
}

absl::Status RunBernoulli(const Operator& op, Inputs inputs, Outputs outputs) {
  RandomSource random(op);
  const Tensor wide = Cast(inputs[0], DType::kFloat64);
  const auto* chances = wide.data<double>();
  return Generate(outputs[0], [&](int64_t i) { return random.Uniform() < chances[i] ? 1 : 0; });
}

template <typename Real>
void AccumulateChances(const Real* logits, std::vector<double>& bounds) {
  std::vector<Real> chances(logits, logits + bounds.size());
  SoftmaxRow(std::span(chances));
  std::inclusive_scan(chances.begin(), chances.end(), bounds.begin(), std::plus(), 0.0);
}

absl::Status RunMultinomial(const Operator& op, Inputs inputs, Outputs outputs) {
  RandomSource random(op);
  const Tensor logits = ToComputeType(inputs[0]);
  const int64_t classes = inputs[0].shape()[1];
  const int64_t draws = outputs[0].shape()[1];
  std::vector<double> bounds(classes);
  return Generate(outputs[0], [&](int64_t i) {
    if (i % draws == 0) {
      const int64_t first = i / draws * classes;
      if (logits.dtype() == DType::kFloat64) {
        AccumulateChances(logits.data<double>() + first, bounds);
      } else {
        AccumulateChances(logits.data<float>() + first, bounds);
      }
    }
    return std::upper_bound(bounds.begin(), bounds.end() - 1, random.Uniform() * bounds.back()) -
           bounds.begin();
  });
}

absl::Status RunDropout(const Operator& op, Inputs inputs, Outputs outputs) {
  if (!inputs[2].defined() || ToInts(inputs[2])[0] == 0) {
    CopyAllBytes(inputs[0], outputs[0]);
    if (outputs.size() > 1) FillWith(MakeScalar(true), outputs[1]);
    return absl::OkStatus();
  }
  const double ratio = inputs[1].defined() ? *Cast(inputs[1], DType::kFloat64).data<double>() : 0.5;
  OCTET_REQUIRE(ratio >= 0 && ratio < 1, "ratio ", ratio, " is not in [0, 1)");
  // These are the numbers of NumPy's RandomState, which ONNX's own cases hold.
  std::mt19937 engine(RandomSource::SeedOf(op));
  const auto uniform = [&] {
    const uint64_t high = engine() >> 5;
    return static_cast<double>(high << 26 | engine() >> 6) * 0x1p-53;
  };
  const Tensor x = Cast(inputs[0], DType::kFloat64);
  return Generate(outputs[0], [&](int64_t i) {
    const bool kept = uniform() >= ratio;
    if (outputs.size() > 1) outputs[1].data<bool>()[i] = kept;
    return kept ? x.data<double>()[i] / (1 - ratio) : 0;
  });
}

}  // namespace

void RestartRandomDraws(uint64_t seed) { unseeded.seed(seed + 1); }

PortableEntries RandomKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Bernoulli", RunBernoulli},       {"Dropout", RunDropout},
      {"Multinomial", RunMultinomial},   {"RandomNormal", RunNormal},
      {"RandomNormalLike", RunNormal},   {"RandomUniform", RunUniform},
      {"RandomUniformLike", RunUniform},
  };
  return kTable;
}

}  // namespace octet::internal
