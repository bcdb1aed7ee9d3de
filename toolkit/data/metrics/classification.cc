// Metrics over classes: of samples, tokens or pixels. class_scores.h says what they read.
#include <algorithm>
#include <cmath>
#include <map>

#include "toolkit/data/metrics/families.h"

namespace octet::internal {
namespace {

constexpr int kTopCount = 5;

// How often each label met each answer.
using Confusion = std::map<std::pair<int64_t, int64_t>, double>;

struct Tally {
  double labels = 0;
  double answers = 0;
  double hits = 0;
};

struct Totals {
  std::map<int64_t, Tally> classes;
  double items = 0;
  double hits = 0;

  // The sum over the classes of a product of two counts, as shares of all items.
  double Product(double Tally::* one, double Tally::* other) const {
    double sum = 0;
    for (const auto& [label, tally] : classes) sum += tally.*one * tally.*other;
    return sum / (items * items);
  }
};

class ClassMetric final : public Metric {
 public:
  explicit ClassMetric(ClassScore score) : score_(score) {}

  absl::Status Add(const ScoredBatch& scored) override {
    OCTET_ASSIGN_OR_RETURN(const ClassScores scores,
                           ClassScores::Create(scored.output, scored.target));
    columns_ = scores.columns();
    if (columns_ != 1) return Count(scores, scored.target, 0, usual_);
    has_logits_ = has_logits_ || !std::ranges::all_of(ToFloats(scored.output), MayBeProbability);
    OCTET_RETURN_IF_ERROR(Count(scores, scored.target, 0, as_logits_));
    return has_logits_ ? absl::OkStatus() : Count(scores, scored.target, 0.5F, usual_);
  }

  double Value() const override {
    const Totals totals = Sum();
    if (totals.items == 0) return NAN;
    if (score_ == ClassScore::kTop1) return totals.hits / totals.items;
    if (score_ == ClassScore::kTop5) return columns_ == 1 ? 1 : top_hits_ / totals.items;
    if (score_ == ClassScore::kMatthews) {
      const double spread = (1 - totals.Product(&Tally::labels, &Tally::labels)) *
                            (1 - totals.Product(&Tally::answers, &Tally::answers));
      const double gain =
          totals.hits / totals.items - totals.Product(&Tally::labels, &Tally::answers);
      return spread > 0 ? gain / std::sqrt(spread) : 0;
    }
    if (score_ == ClassScore::kF1 && columns_ <= 2 && totals.classes.rbegin()->first == 1)
      return Overlap(totals.classes.at(1));
    double sum = 0;
    for (const auto& [label, tally] : totals.classes) sum += Overlap(tally);
    return sum / static_cast<double>(totals.classes.size());
  }

  // By the share of hits, whatever the score: chance deals the same answers to other items.
  bool IsAtChance() const override {
    const Totals totals = Sum();
    const bool is_top = score_ == ClassScore::kTop5 && columns_ > kTopCount;
    // With one class among the labels, every deal would score alike.
    const bool is_blind = is_top || totals.Product(&Tally::labels, &Tally::labels) == 1;
    const double chance = is_blind ? (is_top ? kTopCount : 1) / std::max<double>(columns_, 2)
                                   : totals.Product(&Tally::labels, &Tally::answers);
    const double share = (is_top ? top_hits_ : totals.hits) / totals.items;
    return share == 0 ||
           !BeatsChance(share, chance, std::sqrt(chance * (1 - chance) / totals.items));
  }

 private:
  absl::Status Count(const ClassScores& scores, const Tensor& target, float threshold,
                     Confusion& confusion) {
    OCTET_ASSIGN_OR_RETURN(const std::vector<int64_t> labels, scores.Labels(target, threshold));
    for (int64_t item = 0; item < scores.items(); ++item) {
      if (labels[item] < 0) continue;
      ++confusion[{labels[item], scores.Best(item, threshold)}];
      if (score_ == ClassScore::kTop5)
        top_hits_ += scores.IsAmongBest(item, labels[item], kTopCount);
    }
    return absl::OkStatus();
  }

  Totals Sum() const {
    const Confusion& confusion = has_logits_ ? as_logits_ : usual_;
    const bool has_ones =
        std::ranges::any_of(confusion, [](const auto& cell) { return cell.first.first == 1; });
    Totals totals;
    for (const auto& [pair, count] : confusion) {
      auto [label, answer] = pair;
      if (columns_ == 1 && label == kWhitePixel) {
        if (has_ones) continue;
        label = 1;
      }
      totals.items += count;
      totals.classes[label].labels += count;
      if (answer != kNoClass) totals.classes[answer].answers += count;
      if (answer != label) continue;
      totals.classes[label].hits += count;
      totals.hits += count;
    }
    return totals;
  }

  double Overlap(const Tally& tally) const {
    const double both = tally.labels + tally.answers;
    return score_ == ClassScore::kF1 ? 2 * tally.hits / both : tally.hits / (both - tally.hits);
  }

  ClassScore score_;
  int64_t columns_ = 0;
  Confusion usual_;
  Confusion as_logits_;  // Of lone scores.
  bool has_logits_ = false;
  double top_hits_ = 0;
};

}  // namespace

std::unique_ptr<Metric> MakeClassMetric(ClassScore score) {
  return std::make_unique<ClassMetric>(score);
}

}  // namespace octet::internal
