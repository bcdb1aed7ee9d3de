// Metrics that compare all samples with each other, and so keep their scores in memory.
#ifndef OCTET_TOOLKIT_DATA_METRICS_RANKING_H_
#define OCTET_TOOLKIT_DATA_METRICS_RANKING_H_

#include <memory>

#include "toolkit/data/metrics/metric.h"

namespace octet::internal {

// The area under the ROC curve: of class 1 if there are two classes, and otherwise the mean of each
// class that occurs against the rest, on the softmax of scores that are no probabilities.
std::unique_ptr<Metric> MakeRocArea();

enum class Correlation { kPearson, kSpearman, kMeanOfBoth };
std::unique_ptr<Metric> MakeCorrelation(Correlation kind);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_RANKING_H_
