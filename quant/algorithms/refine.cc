#include "quant/algorithms/refine.h"

#include <algorithm>
#include <cmath>

#include "quant/qdq/weights.h"

namespace octet::internal {
namespace {

// A row's 8-norm stands in for its peak: it is smooth, and a scale clips the very largest weights.
template <typename T>
T EighthPower(T value) {
  value *= value;
  value *= value;
  return value * value;
}

// What speaks for raising and for lowering one multiplier: parts of the noise's derivative.
struct Pull {
  double up = 0;
  double down = 0;
};

// The rounding noise of one reader's weights, as the multipliers move away from their start.
class ReaderNoise {
 public:
  ReaderNoise(const WeightReader& reader, std::span<const ChannelStart> start)
      : channels_(reader.channels) {
    const size_t inputs = reader.powers.size();
    const int64_t taps = reader.layer->taps();
    std::vector<float> inverses;
    std::vector<float> powers;
    for (size_t c = 0; c < inputs; ++c) {
      const double multiplier = start[channels_[c]].multiplier;
      inverses.insert(inverses.end(), taps, static_cast<float>(1 / multiplier));
      powers_.push_back(multiplier * multiplier * reader.powers[c]);
      powers.insert(powers.end(), taps, static_cast<float>(powers_.back()));
    }
    WeightMatrix matrix(reader.layer->weights, OutputAxis(*reader.layer));
    shares_.reserve(matrix.rows * inputs);
    for (int64_t r = 0; r < matrix.rows; ++r) {
      float* row = matrix.row(r).data();
      float peak = 0;
#pragma omp simd reduction(max : peak)
      for (int64_t k = 0; k < matrix.columns; ++k) {
        row[k] = std::abs(row[k]) * inverses[k];
        peak = row[k] > peak ? row[k] : peak;
      }
      if (std::isnormal(peak))
        AddRow(matrix.row(r), peak, powers,
               reader.noise_per_peak / static_cast<double>(matrix.rows));
    }
  }

  // `gains` are the multipliers over those at the start.
  void AddPulls(std::span<const double> gains, std::vector<Pull>& pulls) const {
    const size_t inputs = powers_.size();
    std::vector<float> shrinks(inputs);
    double power = 0;
    for (size_t c = 0; c < inputs; ++c) {
      const double gain = gains[channels_[c]];
      shrinks[c] = static_cast<float>(1 / EighthPower(gain));
      power += powers_[c] * gain * gain;
    }
    std::vector<float> blames(inputs);
    double total = 0;
    for (size_t r = 0; r < noises_.size(); ++r) {
      const float* shares = &shares_[r * inputs];
      float norm = 0;
#pragma omp simd reduction(+ : norm)
      for (size_t c = 0; c < inputs; ++c) norm += shares[c] * shrinks[c];
      const double noise = noises_[r] * std::sqrt(std::sqrt(norm));
      const auto blame = static_cast<float>(noise * power / norm);
#pragma omp simd
      for (size_t c = 0; c < inputs; ++c) blames[c] += blame * shares[c];
      total += noise;
    }
    for (size_t c = 0; c < inputs; ++c) {
      const double gain = gains[channels_[c]];
      pulls[channels_[c]].up += static_cast<double>(blames[c]) * shrinks[c];
      pulls[channels_[c]].down += total * powers_[c] * gain * gain;
    }
  }

 private:
  void AddRow(std::span<float> row, float peak, std::span<const float> powers,
              double noise_per_peak) {
    constexpr float kLeastSize = 0.02F;  // Smaller powers would lead to subnormals, which are slow.
    const float inverse = 1 / peak;
    float signal = 0;
    float norm = 0;
#pragma omp simd reduction(+ : signal, norm)
    for (size_t k = 0; k < row.size(); ++k) {
      const float size = row[k] * inverse;
      signal += size * size * powers[k];
      row[k] = EighthPower(size > kLeastSize ? size : kLeastSize);
      norm += row[k];
    }
    if (!std::isnormal(signal)) return;
    noises_.push_back(noise_per_peak / signal);
    const size_t taps = row.size() / powers_.size();
    const float to_share = 1 / norm;
    for (size_t first = 0; first < row.size(); first += taps) {
      float sum = 0;
      for (const float entry : row.subspan(first, taps)) sum += entry;
      shares_.push_back(sum * to_share);
    }
  }

  std::span<const int64_t> channels_;
  std::vector<double> powers_;  // Of each input channel, at the start.
  std::vector<double> noises_;  // Of each row at the start, over the sum of the powers.
  std::vector<float> shares_;   // [row, input channel]: of the row's norm at the start.
};

}  // namespace

std::vector<double> RefineMultipliers(std::span<const ChannelStart> channels,
                                      std::span<const WeightReader> readers) {
  constexpr int kRounds = 10;
  constexpr double kMostGain = 8;
  constexpr double kPace = 0.125;
  std::vector<ReaderNoise> noises;
  noises.reserve(readers.size());
  for (const WeightReader& reader : readers) noises.emplace_back(reader, channels);
  std::vector<double> gains(channels.size(), 1);
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Pull> pulls(channels.size());
    for (const ReaderNoise& noise : noises) noise.AddPulls(gains, pulls);
    for (size_t c = 0; c < channels.size(); ++c) {
      const double up = pulls[c].up + channels[c].noise / (gains[c] * gains[c]);
      const double ratio = up / pulls[c].down;
      if (std::isnan(ratio)) continue;
      const double most = std::min(kMostGain, channels[c].most_multiplier / channels[c].multiplier);
      gains[c] = std::min(std::max(gains[c] * std::pow(ratio, kPace), 1 / kMostGain), most);
    }
  }
  for (size_t c = 0; c < channels.size(); ++c) gains[c] *= channels[c].multiplier;
  return gains;
}

}  // namespace octet::internal
