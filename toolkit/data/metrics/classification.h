// Metrics over classes: of samples, tokens or pixels. class_scores.h says what they read.
#ifndef OCTET_TOOLKIT_DATA_METRICS_CLASSIFICATION_H_
#define OCTET_TOOLKIT_DATA_METRICS_CLASSIFICATION_H_

#include <memory>

#include "toolkit/data/metrics/class_scores.h"
#include "toolkit/data/metrics/metric.h"

namespace octet::internal {

enum class ClassScore {
  kTop1,
  kTop5,
  kF1,       // Of class 1 if there are two classes; otherwise the mean over those that occur.
  kMeanIou,  // The mean over the classes that occur.
  kMatthews,
};

// Lone scores are cut at 0.5 if all of them may be probabilities, and otherwise at 0.
std::unique_ptr<Metric> MakeClassMetric(ClassScore score);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_CLASSIFICATION_H_
