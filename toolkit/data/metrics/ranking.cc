// Metrics that compare all samples with each other, and so keep their scores in memory.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "toolkit/data/metrics/class_scores.h"
#include "toolkit/data/metrics/families.h"

namespace octet::internal {
namespace {

using Values = std::vector<double>;

constexpr size_t kMaxKeptScores = size_t{1} << 27;

absl::Status CheckRoom(size_t scores) {
  OCTET_REQUIRE(scores <= kMaxKeptScores, "the metric would keep over ", kMaxKeptScores,
                " scores in memory; use fewer --samples");
  return absl::OkStatus();
}

// From 1. Equal values share the mean of their ranks, and NaN is lowest.
Values Ranks(Values values) {
  std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, -INFINITY);
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return values[index]; });
  Values ranks(values.size());
  for (size_t first = 0, end = 0; first < order.size(); first = end) {
    while (end < order.size() && values[order[end]] == values[order[first]]) ++end;
    for (size_t i = first; i < end; ++i) ranks[order[i]] = static_cast<double>(first + end + 1) / 2;
  }
  return ranks;
}

double Pearson(const Values& x, const Values& y) {
  const double mean_x = std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
  const double mean_y = std::accumulate(y.begin(), y.end(), 0.0) / static_cast<double>(y.size());
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    xy += (x[i] - mean_x) * (y[i] - mean_y);
    yy += (y[i] - mean_y) * (y[i] - mean_y);
  }
  return xy / std::sqrt(xx * yy);
}

Values Probabilities(const ClassScores& scores, int64_t item) {
  Values row(scores.columns());
  for (int64_t i = 0; i < scores.columns(); ++i) row[i] = scores.At(item, i);
  if (std::ranges::all_of(row, [](double x) { return MayBeProbability(static_cast<float>(x)); }) &&
      std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 0.02)
    return row;
  const double most = std::ranges::max(row);
  double sum = 0;
  for (double& value : row) sum += value = std::exp(value - most);
  for (double& value : row) value /= sum;
  return row;
}

class RocArea final : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) override {
    OCTET_ASSIGN_OR_RETURN(const ClassScores scores,
                           ClassScores::Create(scored.output, scored.target));
    const int64_t columns = scores.columns();
    if (scores_.empty()) scores_.resize(columns > 2 ? columns : 1);
    OCTET_REQUIRE(columns > 0 && std::ssize(scores_) == (columns > 2 ? columns : 1),
                  "roc needs scores for the same classes in every call, not ",
                  Describe(scored.output), "; choose another --metric or --output-name");
    OCTET_RETURN_IF_ERROR(CheckRoom((labels_.size() + scores.items()) * scores_.size()));
    const bool are_probabilities = std::ranges::all_of(ToFloats(scored.target), MayBeProbability);
    OCTET_ASSIGN_OR_RETURN(const std::vector<int64_t> labels,
                           scores.Labels(scored.target, are_probabilities ? 0.5F : 0));
    for (int64_t item = 0; item < scores.items(); ++item) {
      if (labels[item] < 0) continue;
      labels_.push_back(labels[item]);
      if (columns > 2) {
        for (size_t i = 0; const double share : Probabilities(scores, item))
          scores_[i++].push_back(share);
      } else {
        const double first = scores.At(item, 0);
        scores_[0].push_back(columns == 1 ? first : scores.At(item, 1) - first);
      }
    }
    return absl::OkStatus();
  }

  double Value() const override {
    const std::set<int64_t> classes(labels_.begin(), labels_.end());
    if (classes.size() < 2) return NAN;
    if (scores_.size() == 1) return Area(scores_[0], classes.contains(1) ? 1 : kWhitePixel);
    double sum = 0;
    for (const int64_t label : classes) sum += Area(scores_[label], label);
    return sum / static_cast<double>(classes.size());
  }

  bool IsAtChance() const override {
    const auto count = static_cast<double>(labels_.size());
    const double first =
        scores_.size() == 1 ? static_cast<double>(std::ranges::count(labels_, 0)) : count / 2;
    return !BeatsChance(Value(), 0.5, std::sqrt((count + 1) / (12 * first * (count - first))));
  }

 private:
  // The share of pairs in which the item of class `wanted` has the higher score.
  double Area(const Values& all_scores, int64_t wanted) const {
    Values scores;
    std::vector<bool> is_wanted;
    for (size_t i = 0; i < labels_.size(); ++i) {
      if (scores_.size() == 1 && labels_[i] != 0 && labels_[i] != wanted) continue;
      scores.push_back(all_scores[i]);
      is_wanted.push_back(labels_[i] == wanted);
    }
    const Values ranks = Ranks(std::move(scores));
    double count = 0;
    double sum = 0;
    for (size_t i = 0; i < ranks.size(); ++i) {
      count += is_wanted[i];
      sum += is_wanted[i] ? ranks[i] : 0;
    }
    return (sum - count * (count + 1) / 2) / (count * (static_cast<double>(ranks.size()) - count));
  }

  std::vector<Values> scores_;  // By class; of two classes, class 1's alone.
  std::vector<int64_t> labels_;
};

class CorrelationMetric final : public Metric {
 public:
  explicit CorrelationMetric(Correlation kind) : kind_(kind) {}

  absl::Status Add(const ScoredBatch& scored) override {
    OCTET_REQUIRE(scored.output.size() == scored.target.size(), "an output of ",
                  Describe(scored.output), " cannot be correlated with ", Describe(scored.target),
                  "; give one label for each value");
    OCTET_RETURN_IF_ERROR(CheckRoom(2 * (outputs_.size() + scored.output.size())));
    std::ranges::copy(ToFloats(scored.output), std::back_inserter(outputs_));
    std::ranges::copy(ToFloats(scored.target), std::back_inserter(targets_));
    return absl::OkStatus();
  }

  double Value() const override {
    const double pearson = Pearson(outputs_, targets_);
    if (kind_ == Correlation::kPearson) return pearson;
    const double spearman = Pearson(Ranks(outputs_), Ranks(targets_));
    return kind_ == Correlation::kSpearman ? spearman : (pearson + spearman) / 2;
  }

  bool IsAtChance() const override {
    return !BeatsChance(Value(), 0, 1 / std::sqrt(static_cast<double>(outputs_.size())));
  }

 private:
  Correlation kind_;
  Values outputs_;
  Values targets_;
};

}  // namespace

std::unique_ptr<Metric> MakeRocArea() { return std::make_unique<RocArea>(); }

std::unique_ptr<Metric> MakeCorrelation(Correlation kind) {
  return std::make_unique<CorrelationMetric>(kind);
}

}  // namespace octet::internal
