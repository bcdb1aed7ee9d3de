#include "toolkit/data/metrics/metric.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "quant/comparison/fidelity.h"
#include "toolkit/data/metrics/detection.h"
#include "toolkit/data/metrics/families.h"

namespace octet::internal {
namespace {

bool SameSize(const Tensor& output, const Tensor& labels) { return output.size() == labels.size(); }

template <double (*kValue)(const Fidelity&)>
class Distance final : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) override {
    fidelity_.Add(scored.target, scored.output);
    for (const float value : ToFloats(scored.target))
      target_sum_ += std::isfinite(value) ? value : 0;
    return absl::OkStatus();
  }
  double Value() const override { return kValue(fidelity_); }

  // The targets' mean would be as close.
  bool IsAtChance() const override {
    const auto count = static_cast<double>(fidelity_.count());
    const double spread = fidelity_.signal() - target_sum_ * target_sum_ / count;
    return spread > 1e-6 * fidelity_.signal() && fidelity_.noise() >= spread;
  }

  static std::unique_ptr<Metric> Make(const EvaluateOptions&) {
    return std::make_unique<Distance>();
  }

 private:
  Fidelity fidelity_;
  double target_sum_ = 0;
};

// For a model whose output is its loss.
class MeanOutput final : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) override {
    for (const float value : ToFloats(scored.output)) sum_ += value;
    count_ += static_cast<double>(scored.output.size());
    return absl::OkStatus();
  }
  double Value() const override { return sum_ / count_; }

  static std::unique_ptr<Metric> Make(const EvaluateOptions&) {
    return std::make_unique<MeanOutput>();
  }

 private:
  double sum_ = 0;
  double count_ = 0;
};

double Sqnr(const Fidelity& sums) { return sums.sqnr_db(); }
double Cosine(const Fidelity& sums) { return sums.cosine(); }
double Mse(const Fidelity& sums) { return sums.mean_squared_error(); }
double Rmse(const Fidelity& sums) { return std::sqrt(sums.mean_squared_error()); }
double Mae(const Fidelity& sums) { return sums.mean_absolute_error(); }

template <ClassScore kScore>
std::unique_ptr<Metric> Classes(const EvaluateOptions&) {
  return MakeClassMetric(kScore);
}

template <Correlation kKind>
std::unique_ptr<Metric> Correlate(const EvaluateOptions&) {
  return MakeCorrelation(kKind);
}

template <ApForm kForm>
std::unique_ptr<Metric> Map(const EvaluateOptions& options) {
  return MakeDetectionMetric(kForm, options.detection);
}

constexpr MetricKind kMetrics[] = {
    {"top1", Against::kLabels, true, AreClassLabels, Classes<ClassScore::kTop1>},
    {"top5", Against::kLabels, true, AreClassLabels, Classes<ClassScore::kTop5>},
    {"agreement", Against::kReference, true, AreClassLabels, Classes<ClassScore::kTop1>},
    {"sqnr_db", Against::kReference, true, SameSize, Distance<Sqnr>::Make},
    {"cosine", Against::kReference, true, SameSize, Distance<Cosine>::Make},
    {"mse", Against::kEither, false, SameSize, Distance<Mse>::Make},
    {"rmse", Against::kEither, false, SameSize, Distance<Rmse>::Make},
    {"mae", Against::kEither, false, SameSize, Distance<Mae>::Make},
    {"loss", Against::kNothing, false, SameSize, MeanOutput::Make},
    {"f1", Against::kEither, true, AreClassLabels, Classes<ClassScore::kF1>},
    {"mcc", Against::kEither, true, AreClassLabels, Classes<ClassScore::kMatthews>},
    {"miou", Against::kEither, true, AreClassLabels, Classes<ClassScore::kMeanIou>},
    {"roc", Against::kLabels, true, AreClassLabels,
     [](const EvaluateOptions&) { return MakeRocArea(); }},
    {"pearson", Against::kEither, true, SameSize, Correlate<Correlation::kPearson>},
    {"spearman", Against::kEither, true, SameSize, Correlate<Correlation::kSpearman>},
    {"corr", Against::kEither, true, SameSize, Correlate<Correlation::kMeanOfBoth>},
    {"squad_f1", Against::kLabels, true, AreSpanLabels,
     [](const EvaluateOptions&) { return MakeSquadF1(); }},
    {"bleu", Against::kLabels, true, AreTokenLabels,
     [](const EvaluateOptions& options) { return MakeBleu(options.end_token); }},
    {"map", Against::kLabels, true, AreBoxLabels, Map<ApForm::kCoco50>},
    {"map_coco", Against::kLabels, true, AreBoxLabels, Map<ApForm::kCoco>},
    {"map_voc", Against::kLabels, true, AreBoxLabels, Map<ApForm::kVoc>},
    {"map_voc07", Against::kLabels, true, AreBoxLabels, Map<ApForm::kVoc07>},
};

constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"accuracy", "top1"},   {"sqnr", "sqnrdb"},   {"map50", "map"}, {"map05", "map"},
    {"cocomap", "mapcoco"}, {"vocmap", "mapvoc"}, {"auc", "roc"},   {"rocauc", "roc"},
};

std::string Bare(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name),
                             {{"-", ""}, {"_", ""}, {"@", ""}, {".", ""}});
}

bool IsOneHot(const Tensor& labels) {
  const std::vector<float> values = ToFloats(labels);
  const int64_t ones = std::ranges::count(values, 1.0F);
  return labels.rank() == 2 && labels.shape()[1] > 1 && ones == labels.shape()[0] &&
         ones + std::ranges::count(values, 0.0F) == labels.size();
}

std::vector<std::string> LabelMetrics(const Tensor& output, const Tensor& labels) {
  if (!labels.defined()) return {};
  // Values that happen to begin with 0 or 1 look the same, so their metrics stay.
  if (HasOneScore(output, labels) && AreClassLabels(output, labels))
    return {output.size() > output.shape()[0] ? "miou" : "top1", "mse", "mae"};
  if (SameSize(output, labels) && IsFloat(output.dtype()) && !IsOneHot(labels))
    return {"mse", "mae"};
  if (AreClassLabels(output, labels)) {
    if (labels.rank() >= 3 && output.rank() >= 3) return {"miou"};
    return {"top1", "top5"};
  }
  if (AreBoxLabels(output, labels)) return {"map"};
  return {};
}

}  // namespace

bool BeatsChance(double score, double mean, double deviation) {
  // However few the samples, halfway to a perfect score is enough.
  const double room = 1 - mean;
  return score >= mean + std::max(0.03 * room, std::min(3 * deviation, room / 2));
}

bool MetricKind::counts_classes() const { return suits == AreClassLabels; }
bool MetricKind::reads_boxes() const { return suits == AreBoxLabels; }

absl::StatusOr<const MetricKind*> FindMetric(std::string_view name) {
  std::string wanted = Bare(name);
  for (const auto& [alias, meaning] : kAliases) {
    if (wanted == alias) wanted = meaning;
  }
  std::vector<std::string_view> names;
  for (const MetricKind& kind : kMetrics) {
    if (Bare(kind.name) == wanted) return &kind;
    names.push_back(kind.name);
  }
  return Invalid("there is no metric '", name, "'; use one of ", absl::StrJoin(names, ", "));
}

Against ChooseTarget(const MetricKind& kind, const Tensor& output, const Tensor& labels,
                     ModelAsLabels model_as_labels) {
  if (kind.against == Against::kReference || kind.against == Against::kNothing) return kind.against;
  if (kind.reads_boxes() || kind.suits == AreSpanLabels) return Against::kLabels;
  if (model_as_labels == ModelAsLabels::kAlways ||
      (model_as_labels == ModelAsLabels::kIfUnlabelled && !labels.defined()))
    return Against::kReference;
  return kind.against == Against::kLabels || (labels.defined() && kind.suits(output, labels))
             ? Against::kLabels
             : Against::kReference;
}

std::vector<std::string> DefaultMetrics(const Tensor& output, const Tensor& labels,
                                        bool has_reference) {
  std::vector<std::string> names = LabelMetrics(output, labels);
  if (!has_reference) return names;
  const bool has_classes = !names.empty() && (names[0] == "top1" || names[0] == "miou");
  const bool is_score_list =
      output.rank() >= 2 && output.shape()[1] > 1 && Product(output.shape(), 2) == 1;
  if (has_classes || is_score_list) names.emplace_back("agreement");
  names.insert(names.end(), {"sqnr_db", "cosine"});
  return names;
}

}  // namespace octet::internal
