#include "quant/algorithms/balance.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "graph/base/rounding.h"
#include "quant/algorithms/refine.h"
#include "quant/qdq/weights.h"

namespace octet::internal {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr double kLeastExtent = 1e-5;  // Of a channel, relative to the widest.

Range Union(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Quantizer Covering(Range range, const TensorPlan& settings) {
  constexpr double kLeastScale = 1e-18;
  range = Union(range, {});
  const bool symmetric = settings.scheme == Scheme::kSymmetric;
  const int32_t steps = (1 << (symmetric ? settings.bits - 1 : settings.bits)) - 1;
  const double reach = symmetric ? std::max(-range.low, range.high) : range.width();
  const auto scale =
      static_cast<float>(reach > 0 ? std::clamp(reach / steps, kLeastScale, 1e38) : 1);
  if (symmetric) return {scale, 128, 128 - steps, 128 + steps};
  return {scale, RoundAndSaturate(-range.low / scale, 0, 0, steps), 0, steps};
}

// Some output channels of one reading layer.
struct LayerSample {
  struct Row {
    int64_t first_channel;
    std::vector<float> peaks;  // The largest weight for each input channel of its group.
    double importance;         // Turns this row's noise into its share of the layer's noise ratio.
  };

  const Layer* layer;
  const QuantizedValue* value;
  const std::vector<ChannelSummary>* channels;
  std::vector<Row> rows;
  double noise_per_peak;  // The variance of a weight's error, over its row's peak squared.
  bool per_tensor;
};

// What the site's readers make of one of its channels.
struct Channel {
  Range range{kInfinity, -kInfinity};
  double mean = 0;
  double sensitivity = 0;          // Of the readers' noise ratio to noise in this channel.
  double nonzero_sensitivity = 0;  // The same, if zeros are exact.
  double weight_energy = 0;        // Of its weights, each relative to the peak that sets its scale.
};

struct Candidate {
  std::vector<double> multipliers;
  bool centred = false;
  Range envelope;
  double input_noise = kInfinity;
  double weight_noise = 0;

  double noise() const { return input_noise + weight_noise; }
};

// By how much balancing must divide each kind of noise. The ranges of single channels are less
// certain than the weights.
struct LeastGain {
  double input = 1.25;
  double weights = 1.1;
};

// A channel that hardly varies must not seem infinitely sensitive.
double Power(const ChannelSummary& channel) { return channel.variance + channel.mean_square / 20; }

class Balancer {
 public:
  Balancer(const Site& site, const QuantPlan& plan, const RangeOptions& options, RangeCache& ranges)
      : site_(site), plan_(plan), channels_(site.channel_count) {
    for (const QuantizedValue& value : site.values) {
      if (!IsMeasured(value)) continue;
      const std::vector<ChannelSummary>& summaries = ranges.OfChannels(value.name, options);
      std::vector<double> sensitivities(summaries.size());
      for (const Read& read : value.reads) AddReader(read, value, summaries, sensitivities);
      for (size_t c = 0; c < summaries.size(); ++c) {
        Channel& channel = channels_[value.channels[c]];
        channel.range = Union(channel.range, summaries[c].range);
        channel.mean = summaries[c].mean;
        channel.sensitivity += sensitivities[c];
        channel.nonzero_sensitivity += sensitivities[c] * summaries[c].nonzero_share;
      }
    }
    for (Channel& channel : channels_) {
      if (channel.range.width() < 0) channel.range = {};
    }
    // A linear layer sees few rows for each sample, where a convolution sees many pixels.
    const bool is_linear = site.values.front().axes_after_channels == 0;
    if (site.settings.method == RangeMethod::kAuto && is_linear) MakeRoomInQuietChannels();
  }

  // A range and a zero point for each channel, under one scale.
  Quantizer SeparateRanges() const {
    std::vector<double> widths;
    widths.reserve(channels_.size());
    for (const Channel& channel : channels_) widths.push_back(Union(channel.range, {}).width());
    widths = WithFloor(std::move(widths), kLeastExtent);
    const double widest = std::ranges::max(widths);
    Quantizer quantizer = Covering({0, widest}, site_.settings);
    for (size_t c = 0; c < channels_.size(); ++c) {
      const Range range = Union(channels_[c].range, {});
      const double share_below = range.width() > 0 ? -range.low / range.width() : 0.5;
      quantizer.multipliers.push_back(widest / widths[c]);
      quantizer.zero_points.push_back(
          RoundAndSaturate(share_below * quantizer.high, 0, 0, quantizer.high));
    }
    return quantizer;
  }

  // Nothing unless it gains enough over `plain`, one range for all channels.
  std::optional<Quantizer> Balance(Range plain, LeastGain least) const {
    Candidate best;
    for (const bool centred : {false, true}) {
      if (centred && !site_.can_shift) continue;
      const std::vector<double> extents = Extents(centred);
      for (const double strength : {1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.25, 0.0}) {
        Candidate candidate = WithStrength(extents, centred, strength);
        if (candidate.noise() < best.noise()) best = std::move(candidate);
      }
    }
    constexpr double kLeastWeightShare = 0.15;  // Of the noise; with less, refining gains nothing.
    if (plan_.algorithms.balance_channels && best.weight_noise > kLeastWeightShare * best.noise()) {
      Candidate refined = Refined(best);
      if (refined.noise() < best.noise()) best = std::move(refined);
    }
    Candidate unscaled{std::vector<double>(channels_.size(), 1), false, plain};
    EstimateNoise(unscaled);
    if (!(best.noise() <
          unscaled.input_noise / least.input + unscaled.weight_noise / least.weights))
      return std::nullopt;
    Quantizer quantizer = Covering(best.envelope, site_.settings);
    quantizer.multipliers.assign(best.multipliers.begin(), best.multipliers.end());
    for (size_t c = 0; c < channels_.size() && best.centred; ++c)
      quantizer.shifts.push_back(-best.multipliers[c] *
                                 (channels_[c].range.low + channels_[c].range.high) / 2);
    return quantizer;
  }

 private:
  // A unit that seldom fires may not have done so on the calibration data. So each channel gets
  // room for twice the effect on the readers that the upper quartile of channels has.
  void MakeRoomInQuietChannels() {
    Range all;
    std::vector<double> rises;
    std::vector<double> falls;
    for (const Channel& channel : channels_) {
      all = Union(all, channel.range);
      rises.push_back((channel.range.high - channel.mean) * std::sqrt(channel.sensitivity));
      falls.push_back((channel.mean - channel.range.low) * std::sqrt(channel.sensitivity));
    }
    const auto typical = [](std::vector<double>& effects) {
      const auto place = effects.begin() + static_cast<int64_t>(effects.size() * 3 / 4);
      std::ranges::nth_element(effects, place);
      return 2 * *place;
    };
    const double rise = typical(rises);
    const double fall = typical(falls);
    for (Channel& channel : channels_) {
      const double gain = std::sqrt(channel.sensitivity);
      if (gain > 0)
        channel.range = Union(channel.range, {std::max(channel.mean - fall / gain, all.low),
                                              std::min(channel.mean + rise / gain, all.high)});
    }
  }

  void AddReader(const Read& read, const QuantizedValue& value,
                 const std::vector<ChannelSummary>& summaries, std::vector<double>& sensitivities) {
    if (read.kind == Read::kMove || read.kind == Read::kShapeOnly) return;
    if (read.kind == Read::kLayer) return AddLayer(*read.layer, value, summaries, sensitivities);
    double total = 0;
    for (const ChannelSummary& summary : summaries) total += Power(summary);
    for (size_t c = 0; c < summaries.size(); ++c) {
      const double power = (total + summaries.size() * Power(summaries[c])) / 2;
      if (power > 0) sensitivities[c] += 1 / power;
    }
  }

  LayerSample StartSample(const Layer& layer, const QuantizedValue& value,
                          const std::vector<ChannelSummary>& summaries) const {
    const LayerPlan& settings = plan_.Of(layer);
    // The bound leaves fewer levels, and error feedback hides a part of the noise.
    const double bounded = settings.safe_group == 4 ? 90 : settings.safe_group == 2 ? 105 : 127;
    const double levels = std::min<double>(1 << (settings.weight.bits - 1), bounded);
    const double heard = plan_.algorithms.error_feedback &&
                                 (layer.geometry.groups == 1 || layer.geometry.is_depthwise())
                             ? 0.4
                             : 1;
    return {&layer,
            &value,
            &summaries,
            {},
            heard * layer.taps() / (12 * levels * levels),
            settings.weight.granularity == Granularity::kPerTensor};
  }

  void AddLayer(const Layer& layer, const QuantizedValue& value,
                const std::vector<ChannelSummary>& summaries, std::vector<double>& sensitivities) {
    constexpr int64_t kMostRows = 64;
    LayerSample& sample = layers_.emplace_back(StartSample(layer, value, summaries));
    const int64_t outputs = layer.output_channels();
    const int64_t inputs = layer.geometry.input_channels;
    const int64_t taps = layer.taps();
    const int64_t count = layer.geometry.groups > 1 ? outputs : std::min(outputs, kMostRows);
    const bool rows_first = OutputAxis(layer) == 0;
    std::vector<double> energies(inputs);
    float tensor_peak = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t o = i * outputs / count;
      LayerSample::Row row{o / layer.geometry.output_channels * inputs, std::vector<float>(inputs),
                           0};
      double power = 0;
      for (int64_t c = 0; c < inputs; ++c) {
        const float* weights =
            layer.weights.data<float>() + (rows_first ? o * inputs + c : c * outputs + o) * taps;
        energies[c] = 0;
        for (const float weight : std::span(weights, taps)) {
          energies[c] += static_cast<double>(weight) * weight;
          row.peaks[c] = std::max(row.peaks[c], std::abs(weight));
        }
        power += energies[c] * Power(summaries[row.first_channel + c]);
      }
      if (power == 0) continue;
      row.importance = 1 / (power * count);
      for (int64_t c = 0; c < inputs; ++c)
        sensitivities[row.first_channel + c] += energies[c] * row.importance;
      tensor_peak = std::max(tensor_peak, std::ranges::max(row.peaks));
      sample.rows.push_back(std::move(row));
    }
    for (const LayerSample::Row& row : sample.rows) {
      const double peak = sample.per_tensor ? tensor_peak : std::ranges::max(row.peaks);
      for (int64_t c = 0; c < inputs; ++c)
        channels_[value.channels[row.first_channel + c]].weight_energy +=
            row.peaks[c] / peak * row.peaks[c] / peak;
    }
  }

  // The width that a channel needs if `below` of the levels lie under zero.
  static double ExtentOf(Range range, double below) {
    return std::max(range.high > 0 ? range.high / (1 - below) : 0,
                    range.low < 0 ? -range.low / below : 0);
  }

  // Channels that are not centred share their zero point.
  double BestShareBelowZero() const {
    double best = 0.5;
    double least = kInfinity;
    for (const double below :
         {0.5, 0.0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.75, 0.9, 1.0}) {
      double noise = 0;
      for (const Channel& channel : channels_)
        noise += channel.nonzero_sensitivity * std::pow(ExtentOf(channel.range, below), 2);
      if (noise < least) {
        least = noise;
        best = below;
      }
      if (site_.settings.scheme == Scheme::kSymmetric) break;
    }
    return best;
  }

  // A channel that was silent may speak on other data, so it gets a typical size.
  static std::vector<double> WithFloor(std::vector<double> sizes, double least_share) {
    std::vector<double> live = sizes;
    std::erase(live, 0);
    if (live.empty()) live = {1};
    std::ranges::sort(live);
    for (double& size : sizes)
      size = std::max(size == 0 ? live[live.size() / 2] : size, least_share * live.back());
    return sizes;
  }

  std::vector<double> Extents(bool centred) const {
    const double below = BestShareBelowZero();
    std::vector<double> extents;
    for (const Channel& channel : channels_) {
      const Range range = channel.range;
      // Centring a narrow range that lies far from zero would lose it to float rounding.
      extents.push_back(centred ? std::max(range.width(), std::abs(range.low + range.high) / 32)
                                : ExtentOf(range, below));
    }
    return WithFloor(std::move(extents), kLeastExtent);
  }

  Candidate WithStrength(const std::vector<double>& extents, bool centred, double strength) const {
    std::vector<double> weights;
    weights.reserve(channels_.size());
    for (const Channel& channel : channels_) weights.push_back(std::sqrt(channel.weight_energy));
    weights = WithFloor(std::move(weights), 1e-4);
    const size_t widest = std::ranges::max_element(extents) - extents.begin();
    std::vector<double> multipliers;
    multipliers.reserve(channels_.size());
    for (size_t c = 0; c < channels_.size(); ++c)
      multipliers.push_back(std::pow(weights[c] / weights[widest], 1 - strength) *
                            std::pow(extents[widest] / extents[c], strength));
    return WithMultipliers(std::move(multipliers), centred);
  }

  Candidate Refined(const Candidate& start) const {
    // A channel that was nearly silent may speak on other data, so it is never free to amplify.
    constexpr double kLeastDeviation = 1.0 / 400;  // Of its extent.
    const std::vector<double> extents = Extents(start.centred);
    double widest = 0;
    for (size_t c = 0; c < channels_.size(); ++c)
      widest = std::max(widest, start.multipliers[c] * extents[c]);
    std::vector<ChannelStart> channels;
    channels.reserve(channels_.size());
    for (size_t c = 0; c < channels_.size(); ++c)
      channels.push_back({start.multipliers[c], widest / extents[c], InputNoise(start, c)});
    std::vector<WeightReader> readers;
    for (const LayerSample& sample : layers_) {
      if (sample.per_tensor || sample.layer->geometry.groups > 1) continue;
      WeightReader& reader = readers.emplace_back(sample.layer, sample.value->channels,
                                                  std::vector<double>{}, sample.noise_per_peak);
      for (size_t c = 0; c < sample.channels->size(); ++c)
        reader.powers.push_back((*sample.channels)[c].variance +
                                std::pow(kLeastDeviation * extents[reader.channels[c]], 2));
    }
    return WithMultipliers(RefineMultipliers(channels, readers), start.centred);
  }

  Candidate WithMultipliers(std::vector<double> multipliers, bool centred) const {
    Candidate candidate{std::move(multipliers), centred};
    for (size_t c = 0; c < channels_.size(); ++c) {
      const double multiplier = candidate.multipliers[c];
      const Range range =
          centred ? Range{-channels_[c].range.width() / 2, channels_[c].range.width() / 2}
                  : channels_[c].range;
      candidate.envelope =
          Union(candidate.envelope, {multiplier * range.low, multiplier * range.high});
    }
    EstimateNoise(candidate);
    return candidate;
  }

  double WeightNoise(const LayerSample& sample, const Candidate& candidate) const {
    std::vector<double> powers;
    std::vector<double> inverses;
    for (size_t c = 0; c < sample.channels->size(); ++c) {
      const ChannelSummary& summary = (*sample.channels)[c];
      const double multiplier = candidate.multipliers[sample.value->channels[c]];
      const Range range = channels_[sample.value->channels[c]].range;
      const double centre = candidate.centred ? (range.low + range.high) / 2 : 0;
      const double offset = plan_.algorithms.correct_bias ? 0 : summary.mean - centre;
      powers.push_back(multiplier * multiplier * (summary.variance + offset * offset));
      inverses.push_back(1 / multiplier);
    }
    double per_row = 0;
    double per_peak = 0;
    double tensor_peak = 0;
    for (const LayerSample::Row& row : sample.rows) {
      double peak = 0;
      double power = 0;
      for (size_t c = 0; c < row.peaks.size(); ++c) {
        peak = std::max(peak, row.peaks[c] * inverses[row.first_channel + c]);
        power += powers[row.first_channel + c];
      }
      per_row += peak * peak * power * row.importance;
      per_peak += power * row.importance;
      tensor_peak = std::max(tensor_peak, peak);
    }
    return sample.noise_per_peak *
           (sample.per_tensor ? tensor_peak * tensor_peak * per_peak : per_row);
  }

  double InputNoise(const Candidate& candidate, size_t c) const {
    const double step =
        Covering(candidate.envelope, site_.settings).scale / candidate.multipliers[c];
    return step * step / 12 *
           (candidate.centred ? channels_[c].sensitivity : channels_[c].nonzero_sensitivity);
  }

  void EstimateNoise(Candidate& candidate) const {
    candidate.input_noise = 0;
    for (size_t c = 0; c < channels_.size(); ++c) candidate.input_noise += InputNoise(candidate, c);
    for (const LayerSample& sample : layers_)
      candidate.weight_noise += WeightNoise(sample, candidate);
  }

  const Site& site_;
  const QuantPlan& plan_;
  std::vector<Channel> channels_;
  std::vector<LayerSample> layers_;
};

}  // namespace

Quantizer ChooseQuantizer(const Site& site, const QuantPlan& plan, RangeCache& ranges) {
  const RangeOptions options{site.settings.method, 1 << site.settings.bits,
                             site.settings.scheme == Scheme::kSymmetric, plan.percentile,
                             plan.clipping_weight};
  Range plain;
  int measured = 0;
  for (const QuantizedValue& value : site.values) {
    if (!IsMeasured(value)) continue;
    plain = Union(plain, ranges.OfTensor(value.name, options));
    ++measured;
  }
  // Values that share a quantizer only to save a copy should not lose their own ranges to it.
  const bool wanted = plan.algorithms.balance_channels ||
                      site.settings.granularity == Granularity::kPerChannel || measured > 1;
  if (wanted && site.channel_count > 1) {
    const Balancer balancer(site, plan, options, ranges);
    if (site.can_vary_zero_point && site.settings.granularity == Granularity::kPerChannel)
      return balancer.SeparateRanges();
    // Pixels often lie on a grid of 256 levels, which one plain range keeps exactly.
    const LeastGain least_gain = site.holds_input_image ? LeastGain{8, 8} : LeastGain{};
    if (auto balanced = balancer.Balance(plain, least_gain)) return *std::move(balanced);
  }
  return Covering(plain, site.settings);
}

}  // namespace octet::internal
