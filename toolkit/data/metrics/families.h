// The metrics that metric.cc chooses from, other than those of detectors.
#ifndef OCTET_TOOLKIT_DATA_METRICS_FAMILIES_H_
#define OCTET_TOOLKIT_DATA_METRICS_FAMILIES_H_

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

// The area under the ROC curve: of class 1 if there are two classes, and otherwise the mean of each
// class that occurs against the rest, on the softmax of scores that are no probabilities.
std::unique_ptr<Metric> MakeRocArea();

enum class Correlation { kPearson, kSpearman, kMeanOfBoth };
std::unique_ptr<Metric> MakeCorrelation(Correlation kind);

// [samples, 2] or [samples, answers, 2]: the positions of an answer's first and last token. A
// negative one is no answer.
bool AreSpanLabels(const Tensor& output, const Tensor& labels);

// The mean F1 between the tokens of the best span, of at most 30, and of the closest answer. The
// scores of its ends are the first two outputs, or one of [samples, tokens, 2]. A span lies in the
// second segment, if there is one, and within the attention mask. The span (0, 0) says that there
// is no answer; it is open only to a sample that is labelled so.
std::unique_ptr<Metric> MakeSquadF1();

// [samples, tokens], in which negative ids are padding.
bool AreTokenLabels(const Tensor& output, const Tensor& labels);

// BLEU-4 of the whole corpus, in 0..1, with exponential smoothing. The output is ids, or scores of
// [samples, tokens, vocabulary]. Sequences end before `end_token`, unless that is negative.
std::unique_ptr<Metric> MakeBleu(int64_t end_token);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_FAMILIES_H_
