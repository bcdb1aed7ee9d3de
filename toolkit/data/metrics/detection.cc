#include "toolkit/data/metrics/detection.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "quant/samples/array.h"

namespace octet::internal {
namespace {

bool IsVoc(ApForm form) { return form == ApForm::kVoc || form == ApForm::kVoc07; }

// The label that a detection claims. One that is no crowd wins over one that is.
std::optional<size_t> Match(const Box& box, std::span<const Box> labels,
                            const std::vector<bool>& taken, double least_overlap, bool among_free) {
  std::optional<size_t> match;
  std::pair<bool, double> best(false, 0);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i].category != box.category || (among_free && taken[i])) continue;
    const std::pair merit(!labels[i].crowd, Overlap(box, labels[i]));
    if (merit.second >= least_overlap && merit > best) {
      best = merit;
      match = i;
    }
  }
  return match;
}

class DetectionMetric final : public Metric {
 public:
  DetectionMetric(ApForm form, DetectionOptions options)
      : map_(form), options_(std::move(options)) {}

  absl::Status Add(const ScoredBatch& scored) override {
    OCTET_ASSIGN_OR_RETURN(const auto images, FindBoxes(scored, options_));
    for (int64_t i = 0; i < std::ssize(images); ++i)
      map_.Add(images[i], LabelBoxes(scored.target, i));
    return absl::OkStatus();
  }
  double Value() const override { return map_.Value(); }
  bool IsAtChance() const override { return !BeatsChance(Value(), 0, 0); }

 private:
  MeanAveragePrecision map_;
  DetectionOptions options_;
};

}  // namespace

void MeanAveragePrecision::Add(std::span<const Box> found, std::span<const Box> labels) {
  for (int percent = 50; percent <= (form_ == ApForm::kCoco ? 95 : 50); percent += 5) {
    for (const Box& label : labels) curves_[{label.category, percent}].labels += !label.crowd;
    std::vector<bool> taken(labels.size());
    for (const Box& box : found) {
      const std::optional<size_t> match = Match(box, labels, taken, percent / 100.0, !IsVoc(form_));
      if (match && labels[*match].crowd) continue;
      curves_[{box.category, percent}].outcomes.push_back({box.score, match && !taken[*match]});
      if (match) taken[*match] = true;
    }
  }
}

double MeanAveragePrecision::AveragePrecision(Curve curve) const {
  std::ranges::stable_sort(curve.outcomes, std::greater(), &Outcome::score);
  std::vector<double> precisions;  // At each hit; then, the best from that hit on.
  for (size_t rank = 0; rank < curve.outcomes.size(); ++rank) {
    if (curve.outcomes[rank].hit) precisions.push_back((precisions.size() + 1.0) / (rank + 1.0));
  }
  for (size_t i = precisions.size(); i > 1; --i)
    precisions[i - 2] = std::max(precisions[i - 2], precisions[i - 1]);
  double sum = 0;
  if (form_ == ApForm::kVoc) {
    for (double precision : precisions) sum += precision;
    return sum / curve.labels;
  }
  const int64_t steps = form_ == ApForm::kVoc07 ? 10 : 100;
  for (int64_t level = 0; level <= steps; ++level) {
    const int64_t hits_needed = std::max<int64_t>(CeilDiv(level * curve.labels, steps), 1);
    if (hits_needed <= std::ssize(precisions)) sum += precisions[hits_needed - 1];
  }
  return sum / (steps + 1);
}

double MeanAveragePrecision::Value() const {
  double sum = 0;
  int64_t count = 0;
  for (const auto& [key, curve] : curves_) {
    if (curve.labels == 0) continue;
    sum += AveragePrecision(curve);
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

bool AreBoxLabels(const Tensor&, const Tensor& labels) {
  return labels.rank() == 3 && (labels.shape()[2] == 5 || labels.shape()[2] == 6);
}

std::vector<Box> LabelBoxes(const Tensor& labels, int64_t image) {
  const int64_t columns = labels.shape()[2];
  const std::vector<float> values = ToFloats(SliceRows(labels, image, 1));
  std::vector<Box> boxes;
  for (int64_t i = 0; i < labels.shape()[1]; ++i) {
    const float* row = &values[i * columns];
    if (!(row[0] >= 0 && row[0] < 1e9F)) continue;
    boxes.push_back({static_cast<int64_t>(row[0]), row[1], row[2], row[3], row[4], 1,
                     columns > 5 && row[5] == 1});
  }
  return boxes;
}

absl::StatusOr<std::vector<std::vector<Box>>> FindBoxes(const ScoredBatch& scored,
                                                        const DetectionOptions& options) {
  OCTET_ASSIGN_OR_RETURN(auto images,
                         options.outputs.boxes >= 0
                             ? GatherBoxes(scored.outputs, scored.input_shape, options)
                             : DecodeBoxes(scored.output, scored.input_shape, options));
  OCTET_REQUIRE(
      AreBoxLabels(scored.output, scored.target) && scored.target.shape()[0] == images.size(),
      "labels of ", Describe(scored.target), " are not the boxes of ", images.size(),
      " images; give [images, boxes, 5] with class, left, top, right and bottom");
  return images;
}

std::unique_ptr<Metric> MakeDetectionMetric(ApForm form, const DetectionOptions& options) {
  return std::make_unique<DetectionMetric>(form, options);
}

}  // namespace octet::internal
