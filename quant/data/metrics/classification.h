// Metrics over classes: of samples, tokens or pixels.
//
// An output holds scores along one axis, or whole numbers that are classes already. A target holds
// classes, or scores in the output's own shape. Negative classes do not count, nor does 255 where
// there are fewer classes.
#ifndef OCTET_QUANT_DATA_METRICS_CLASSIFICATION_H_
#define OCTET_QUANT_DATA_METRICS_CLASSIFICATION_H_

#include <memory>

#include "quant/data/metrics/metric.h"

namespace octet::internal {

bool AreClassLabels(const Tensor& output, const Tensor& labels);

// The extent of the output's class axis; 0 if the labels are not classes, or the output holds none.
int64_t ClassCount(const Tensor& output, const Tensor& labels);

// Ties go to the lower class. An output of 1,001 classes may begin with a background class that the
// labels do not count: it is scored both ways, and the better one holds.
std::unique_ptr<Metric> MakeTopK(int count);

// Of class 1 if there are two classes; otherwise the mean over the classes that occur.
std::unique_ptr<Metric> MakeF1();

// The mean over the classes that occur.
std::unique_ptr<Metric> MakeMeanIou();

}  // namespace octet::internal

#endif  // OCTET_QUANT_DATA_METRICS_CLASSIFICATION_H_
