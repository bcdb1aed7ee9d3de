#include "quant/calibration/range.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace octet::internal {
namespace {

double MeanSquareOf(double low, double high) { return (low * low + low * high + high * high) / 3; }

double ShareBelow(const Span& span, double limit) {
  if (span.high == span.low) return span.low < limit ? 1 : 0;
  return std::clamp((limit - span.low) / (span.high - span.low), 0.0, 1.0);
}

double StepFor(Range range, const RangeOptions& options) {
  if (options.symmetric) return 2 * std::max(-range.low, range.high) / (options.levels - 2);
  return (std::max(range.high, 0.0) - std::min(range.low, 0.0)) / (options.levels - 1);
}

// The Kullback-Leibler divergence between bins [first, last), with the clipped values added at
// their ends, and the same bins merged into `levels`.
double Divergence(const std::vector<double>& bins, size_t first, size_t last, int levels) {
  double below = 0;
  double inside = 0;
  double above = 0;
  for (size_t i = 0; i < bins.size(); ++i)
    (i < first ? below : i < last ? inside : above) += bins[i];
  if (inside == 0) return std::numeric_limits<double>::infinity();
  constexpr double kLeastProbability = 1e-12;
  double divergence = 0;
  for (int level = 0; level < levels; ++level) {
    const size_t begin = first + (last - first) * level / levels;
    const size_t end = first + (last - first) * (level + 1) / levels;
    double sum = 0;
    int used = 0;
    for (size_t i = begin; i < end; ++i) {
      sum += bins[i];
      used += bins[i] > 0;
    }
    for (size_t i = begin; i < end; ++i) {
      const double p = (bins[i] + (i == first ? below : 0) + (i + 1 == last ? above : 0)) /
                       (below + inside + above);
      const double q = bins[i] > 0 ? sum / used / inside : kLeastProbability;
      if (p > 0) divergence += p * std::log(p / q);
    }
  }
  return divergence;
}

// The factor in (0, 1] with the least error, from coarse steps to fine ones.
double BestShrink(absl::FunctionRef<double(double)> error_at) {
  double best = 0;  // In octaves below 1.
  double least = error_at(1);
  const auto consider = [&](double octaves) {
    const double error = octaves > 0 ? error_at(std::exp2(-octaves)) : least;
    if (error >= least) return false;
    least = error;
    best = octaves;
    return true;
  };
  constexpr int kMostOctaves = 24;
  while (best < kMostOctaves && consider(best + 0.5)) {
  }
  for (int halving = 2; halving <= 6; ++halving) {
    if (!consider(best - std::exp2(-halving))) consider(best + std::exp2(-halving));
  }
  return std::exp2(-best);
}

}  // namespace

Distribution::Distribution(const Histogram& histogram) {
  histogram.ForEachSpan([this](const Span& span) {
    spans_.push_back(span);
    mass_ += span.mass;
    mean_ += span.mass * (span.low + span.high) / 2;
    mean_square_ += span.mass * MeanSquareOf(span.low, span.high);
    if (span.low != 0 || span.high != 0) nonzero_share_ += span.mass;
  });
  if (spans_.empty()) return;
  mean_ /= mass_;
  mean_square_ /= mass_;
  nonzero_share_ /= mass_;
}

Distribution Distribution::Pooled(std::span<const Histogram> channels) {
  Histogram all;
  for (const Histogram& channel : channels) all.Merge(channel);
  return Distribution(all);
}

double Distribution::variance() const { return std::max(mean_square_ - mean_ * mean_, 0.0); }

Range Distribution::extremes() const {
  return spans_.empty() ? Range{} : Range{spans_.front().low, spans_.back().high};
}

Range Distribution::ChooseRange(const RangeOptions& options) const {
  if (extremes().width() == 0) return extremes();
  switch (options.method) {
    case RangeMethod::kAuto:
      return ByExpectedError(options);
    case RangeMethod::kPercentile:
      return ByPercentile(options);
    case RangeMethod::kEntropy:
      return ByEntropy(options);
    case RangeMethod::kMse:
      return BySquaredError(options, 1);
    case RangeMethod::kMinMax:
      break;
  }
  return extremes();
}

double Distribution::Error(Range range, double step, double clipping_weight) const {
  const double rounding = step * step / 12;
  double sum = 0;
  for (const Span& span : spans_) {
    // A value below half a step loses itself, and no more.
    double error = std::min(rounding, MeanSquareOf(span.low, span.high));
    if (span.high > range.high) {
      error += clipping_weight * (1 - ShareBelow(span, range.high)) *
               MeanSquareOf(std::max(span.low - range.high, 0.0), span.high - range.high);
    }
    if (span.low < range.low) {
      error += clipping_weight * ShareBelow(span, range.low) *
               MeanSquareOf(std::max(range.low - span.high, 0.0), range.low - span.low);
    }
    sum += span.mass * error;
  }
  return spans_.empty() ? 0 : sum / mass_;
}

double Distribution::MeanError(double first_level, double step, int count) const {
  const auto error_at = [&](double value) {
    const double steps = (value - first_level) / step;
    return std::clamp(std::nearbyint(steps), 0.0, count - 1.0) - steps;
  };
  double sum = 0;
  for (const Span& span : spans_) {
    // Minus half the squared error is an antiderivative of the error.
    const double low = error_at(span.low);
    const double high = error_at(span.high);
    const double width = (span.high - span.low) / step;
    sum += span.mass * (width > 1e-6 ? (low - high) * (low + high) / (2 * width) : low);
  }
  return spans_.empty() ? 0 : step * sum / mass_;
}

double Distribution::Quantile(double mass_below) const {
  for (const Span& span : spans_) {
    if (mass_below <= span.mass) return std::lerp(span.low, span.high, mass_below / span.mass);
    mass_below -= span.mass;
  }
  return extremes().high;
}

Range Distribution::ByPercentile(const RangeOptions& options) const {
  const Range all = extremes();
  const int sides = (all.low < 0) + (all.high > 0);
  const double cut = mass_ * (1 - options.percentile / 100) / sides;
  const Range range{all.low < 0 ? Quantile(cut) : all.low,
                    all.high > 0 ? Quantile(mass_ - cut) : all.high};
  return range.width() > 0 ? range : all;
}

Range Distribution::ByEntropy(const RangeOptions& options) const {
  constexpr int kBins = 2048;
  constexpr int kThresholds = 128;
  const double reach = std::max(-extremes().low, extremes().high);
  const Range all = options.symmetric && extremes().low < 0 ? Range{-reach, reach} : extremes();
  const double bin_width = all.width() / kBins;
  const auto bin_at = [&](double value) {
    return static_cast<size_t>(std::clamp((value - all.low) / bin_width, 0.0, kBins - 1.0));
  };
  std::vector<double> bins(kBins);
  for (const Span& span : spans_) {
    if (span.low == 0 && span.high == 0) continue;  // Every quantizer holds zero exactly.
    double share = 0;
    for (size_t i = bin_at(span.low), last = bin_at(span.high); i <= last; ++i) {
      const double next = i == last ? 1 : ShareBelow(span, all.low + (i + 1) * bin_width);
      bins[i] += span.mass * (next - share);
      share = next;
    }
  }
  Range best = all;
  double least = std::numeric_limits<double>::infinity();
  for (int i = kThresholds; i > 0; --i) {
    const double threshold = reach * i / kThresholds;
    const Range range{std::max(all.low, -threshold), std::min(all.high, threshold)};
    // With few bins to a level, merging them would hide the rounding error.
    if (range.width() < 2 * bin_width * std::max(options.levels, 64)) break;
    const double divergence =
        Divergence(bins, bin_at(range.low), bin_at(range.high) + 1, options.levels);
    if (divergence < least) {
      least = divergence;
      best = range;
    }
  }
  return best;
}

Range Distribution::BySquaredError(const RangeOptions& options, double clipping_weight) const {
  const Range all = extremes();
  const auto error_of = [&](Range range) {
    return Error(range, StepFor(range, options), clipping_weight);
  };
  const double reach = std::max(-all.low, all.high);
  const auto within = [&](double shrink) {
    return Range{std::max(all.low, -shrink * reach), std::min(all.high, shrink * reach)};
  };
  Range best = within(BestShrink([&](double shrink) { return error_of(within(shrink)); }));
  if (options.symmetric || all.low >= 0 || all.high <= 0) return best;
  best.low =
      all.low * BestShrink([&](double shrink) { return error_of({all.low * shrink, best.high}); });
  best.high =
      all.high * BestShrink([&](double shrink) { return error_of({best.low, all.high * shrink}); });
  return best;
}

// New data will pass the extremes seen so far. So each tail is continued, as an exponential
// through the outermost values, before the squared error is minimized.
Range Distribution::ByExpectedError(const RangeOptions& options) const {
  constexpr double kOutermost = 16;
  constexpr int kTailSpans = 6;
  constexpr double kLeastGain = 1.1;
  const Range all = extremes();
  const double rank = std::min(kOutermost, mass_ / 2);
  const double decay = std::log(std::max(rank, 2.0));
  const double upper_scale = all.high > 0 ? (all.high - Quantile(mass_ - rank)) / decay : 0;
  const double lower_scale = all.low < 0 ? (Quantile(rank) - all.low) / decay : 0;
  Distribution expected = *this;
  for (int i = 0; i < kTailSpans; ++i) {
    const double mass = std::exp(-i) - std::exp(-i - 1);
    expected.spans_.push_back({all.high + i * upper_scale, all.high + (i + 1) * upper_scale, mass});
    expected.spans_.insert(expected.spans_.begin(),
                           {all.low - (i + 1) * lower_scale, all.low - i * lower_scale, mass});
  }
  const auto error_of = [&](Range range) {
    return expected.Error(range, StepFor(range, options), options.clipping_weight);
  };
  // The extremes win a near tie: they are exact for data that is bounded, or already on a grid.
  const Range best = expected.BySquaredError(options, options.clipping_weight);
  return error_of(best) * kLeastGain < error_of(all) ? best : all;
}

}  // namespace octet::internal
