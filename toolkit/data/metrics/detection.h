// Mean average precision.
#ifndef OCTET_TOOLKIT_DATA_METRICS_DETECTION_H_
#define OCTET_TOOLKIT_DATA_METRICS_DETECTION_H_

#include <map>
#include <span>
#include <vector>

#include "toolkit/data/metrics/boxes.h"
#include "toolkit/data/metrics/metric.h"

namespace octet::internal {

enum class ApForm {
  kCoco50,  // At an overlap of 0.5, over 101 levels of recall.
  kCoco,    // The same, averaged over overlaps of 0.5 to 0.95.
  kVoc,     // At 0.5, the area under the curve. A box may only claim the label it overlaps most.
  kVoc07,   // The same over 11 levels.
};

class MeanAveragePrecision {
 public:
  explicit MeanAveragePrecision(ApForm form) : form_(form) {}

  // One image's detections, best first, and its labels.
  void Add(std::span<const Box> found, std::span<const Box> labels);

  // Over the classes that have labels; NaN if there are none.
  double Value() const;

 private:
  struct Outcome {
    float score;
    bool hit;
  };
  struct Curve {
    int64_t labels = 0;
    std::vector<Outcome> outcomes;
  };
  double AveragePrecision(Curve curve) const;

  ApForm form_;
  std::map<std::pair<int64_t, int>, Curve> curves_;  // By class and overlap in percent.
};

// Box labels are [samples, boxes, 5 or 6]: class, left, top, right and bottom in pixels of the
// input, and 1 for a crowd region. A negative class is no box.
bool AreBoxLabels(const Tensor& output, const Tensor& labels);

// Those of one image.
std::vector<Box> LabelBoxes(const Tensor& labels, int64_t image);

// Per image of a batch with box labels, what the detector found: from the scored output, or from
// those that the options name.
absl::StatusOr<std::vector<std::vector<Box>>> FindBoxes(const ScoredBatch& scored,
                                                        const DetectionOptions& options);

std::unique_ptr<Metric> MakeDetectionMetric(ApForm form, const DetectionOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_DETECTION_H_
