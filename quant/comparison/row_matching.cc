#include "quant/comparison/row_matching.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

namespace octet::internal {
namespace {

constexpr int64_t kBoxColumns = 4;
constexpr int64_t kMostNarrowColumns = 8;  // Wider parts, such as masks, never rule a pair out.
constexpr int64_t kMostMatchedColumns = 64;
constexpr int64_t kMostRankShift = 300;
// Rows are near within this share of their columns' deviation, or of their own size.
constexpr double kShareOfSpread = 0.2;
constexpr double kShareOfSize = 0.05;
constexpr double kScoreTolerance = 0.25;
constexpr double kShareOfLastScore = 0.9;
constexpr double kErrorOfLoneRow = 1.0 / 6;

double Square(double value) { return value * value; }

std::vector<float> ColumnOf(std::span<const float> values, int64_t columns, int64_t column) {
  std::vector<float> result;
  for (size_t i = column; i < values.size(); i += columns) result.push_back(values[i]);
  return result;
}

bool AreWhole(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return value == std::round(value); });
}

double Variance(std::span<const float> values) {
  double sum = 0;
  double squares = 0;
  for (const float value : values) {
    sum += value;
    squares += Square(value);
  }
  const double count = std::max<double>(values.size(), 1);
  return std::max(squares / count - Square(sum / count), 0.0);
}

struct Place {
  size_t part;
  int64_t column;
};

// A column of fractions in 0..1: a falling one if there is any, then one that stands alone, then
// the last. Suppression sorts within each class only, so there it need not fall.
std::optional<Place> FindScores(std::span<const ListPart> parts, bool must_fall) {
  std::optional<Place> best;
  int best_merit = 0;
  for (size_t p = 0; p < parts.size(); ++p) {
    const ListPart& part = parts[p];
    for (int64_t c = 0; c < std::min(part.columns, kMostNarrowColumns); ++c) {
      const std::vector<float> values =
          ColumnOf(part.reference.empty() ? part.actual : part.reference, part.columns, c);
      const bool falls = std::ranges::is_sorted(values, std::greater());
      if (AreWhole(values) || (must_fall && !falls) || std::ranges::min(values) < 0 ||
          std::ranges::max(values) > 1)
        continue;
      const int merit = (falls ? 4 : 0) + (part.columns == 1 ? 2 : 0) +
                        (part.columns <= kMostNarrowColumns ? 1 : 0);
      if (merit < best_merit) continue;
      best_merit = merit;
      best = {p, c};
    }
  }
  return best;
}

// How far apart the rows of one part are, in units of what is still near.
class PartDistance {
 public:
  PartDistance(const ListPart& part, int64_t score_column) : part_(part) {
    const int64_t stride = CeilDiv(part.columns, kMostMatchedColumns);
    for (int64_t c = 0; c < part.columns; c += stride) {
      if (c == score_column) continue;
      const bool whole = AreWhole(ColumnOf(part.reference, part.columns, c)) &&
                         AreWhole(ColumnOf(part.actual, part.columns, c));
      (whole ? labels_ : measures_).push_back(c);
    }
    // So many whole numbers are coordinates.
    if (std::ssize(labels_) >= kBoxColumns) {
      measures_.insert(measures_.end(), labels_.begin(), labels_.end());
      labels_.clear();
    }
    double spread = 0;
    for (const int64_t c : measures_) spread += Variance(ColumnOf(part.reference, part.columns, c));
    for (size_t first = 0; first < part.reference.size(); first += part.columns) {
      double size = 0;
      for (const int64_t c : measures_) size += Square(part.reference[first + c]);
      tolerances_.push_back(
          std::max({Square(kShareOfSpread) * spread, Square(kShareOfSize) * size, 1e-30}));
    }
  }

  // Infinite for rows that cannot be the same thing.
  double Between(int64_t reference_row, int64_t actual_row) const {
    const float* x = &part_.reference[reference_row * part_.columns];
    const float* y = &part_.actual[actual_row * part_.columns];
    if (std::ranges::any_of(labels_, [&](int64_t c) { return x[c] != y[c]; })) return INFINITY;
    double sum = 0;
    for (const int64_t c : measures_) sum += Square(x[c] - y[c]);
    sum /= tolerances_[reference_row];
    return sum > 1 && part_.columns <= kMostNarrowColumns ? INFINITY : sum;
  }

 private:
  const ListPart& part_;
  std::vector<int64_t> labels_;  // Columns that must be equal.
  std::vector<int64_t> measures_;
  std::vector<double> tolerances_;  // Squared, for each row of the reference.
};

class Lists {
 public:
  Lists(std::span<const ListPart> parts, bool is_cut_at_a_count)
      : parts_(parts),
        place_(FindScores(parts, is_cut_at_a_count)),
        reference_scores_(ScoresIn(&ListPart::reference)),
        actual_scores_(ScoresIn(&ListPart::actual)) {
    if (place_ && is_cut_at_a_count && !reference_scores_.empty())
      floor_ = kShareOfLastScore * reference_scores_.back();
  }

  RowCounts Compare() const {
    const std::vector<int64_t> partners = Pair();
    RowCounts counts;
    std::vector<bool> is_extra(actual_scores_.size(), true);
    for (size_t row = 0; row < partners.size(); ++row) {
      const int weighs = WeightOf(reference_scores_[row]) > 0 ? 1 : 0;
      counts.wanted += weighs;
      if (partners[row] < 0) continue;
      counts.found += weighs;
      is_extra[partners[row]] = false;
    }
    for (size_t p = 0; p < parts_.size(); ++p) {
      const ListPart& part = parts_[p];
      const std::vector<float> gains = GainsOf(p);
      for (size_t row = 0; row < partners.size(); ++row) {
        const double weight = WeightOf(reference_scores_[row]);
        const std::vector<float> wanted = Weighted(part.reference, row, gains, weight);
        if (partners[row] < 0) {
          part.fidelity->AddLost(wanted, kErrorOfLoneRow);
        } else {
          part.fidelity->Add(wanted, Weighted(part.actual, partners[row], gains, weight));
        }
      }
      for (size_t row = 0; row < is_extra.size(); ++row) {
        if (is_extra[row])
          part.fidelity->AddLost(Weighted(part.actual, row, gains, WeightOf(actual_scores_[row])),
                                 kErrorOfLoneRow);
      }
    }
    return counts;
  }

 private:
  // All 1 if there are no scores.
  std::vector<float> ScoresIn(std::span<const float> ListPart::* list) const {
    const ListPart& part = parts_[place_ ? place_->part : 0];
    return place_ ? ColumnOf(part.*list, part.columns, place_->column)
                  : std::vector<float>((part.*list).size() / part.columns, 1);
  }
  int64_t ScoreColumnOf(size_t part) const {
    return place_ && place_->part == part ? place_->column : -1;
  }
  double WeightOf(float score) const { return std::max(score - floor_, 0.0); }

  // For each row of the reference, its partner or -1. The nearest pairs are made first.
  std::vector<int64_t> Pair() const {
    std::vector<PartDistance> distances;
    distances.reserve(parts_.size());
    for (size_t p = 0; p < parts_.size(); ++p) distances.emplace_back(parts_[p], ScoreColumnOf(p));
    std::vector<std::tuple<double, int64_t, int64_t, int64_t>> pairs;
    for (int64_t i = 0; i < std::ssize(reference_scores_); ++i) {
      const int64_t end = std::min(i + kMostRankShift, std::ssize(actual_scores_));
      for (int64_t j = std::max<int64_t>(i - kMostRankShift, 0); j < end; ++j) {
        double sum = Square((reference_scores_[i] - actual_scores_[j]) / kScoreTolerance);
        for (size_t p = 0; p < distances.size() && std::isfinite(sum); ++p)
          sum += distances[p].Between(i, j);
        if (std::isfinite(sum)) pairs.emplace_back(sum, std::abs(i - j), i, j);
      }
    }
    std::ranges::sort(pairs);
    std::vector<int64_t> partners(reference_scores_.size(), -1);
    std::vector<bool> taken(actual_scores_.size());
    for (const auto& [distance, shift, i, j] : pairs) {
      if (partners[i] >= 0 || taken[j]) continue;
      partners[i] = j;
      taken[j] = true;
    }
    return partners;
  }

  // Scores beside coordinates in pixels are raised to their size, or their error would not show.
  std::vector<float> GainsOf(size_t p) const {
    const ListPart& part = parts_[p];
    std::vector<float> gains(part.columns, 1);
    if (ScoreColumnOf(p) < 0 || part.reference.empty()) return gains;
    double squares = 0;
    for (const float value : part.reference) squares += Square(value);
    gains[place_->column] = std::max(std::sqrt(squares / part.reference.size()), 1.0);
    return gains;
  }

  static std::vector<float> Weighted(std::span<const float> values, size_t row,
                                     std::vector<float> gains, double weight) {
    for (size_t c = 0; c < gains.size(); ++c) gains[c] *= weight * values[row * gains.size() + c];
    return gains;
  }

  std::span<const ListPart> parts_;
  std::optional<Place> place_;  // Of the scores.
  std::vector<float> reference_scores_;
  std::vector<float> actual_scores_;
  double floor_ = 0;
};

}  // namespace

RowCounts CompareAsSets(std::span<const ListPart> parts, bool is_cut_at_a_count) {
  return Lists(parts, is_cut_at_a_count).Compare();
}

}  // namespace octet::internal
