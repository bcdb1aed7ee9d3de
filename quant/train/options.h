// Checking and naming the settings of a training run.
#ifndef OCTET_QUANT_TRAIN_OPTIONS_H_
#define OCTET_QUANT_TRAIN_OPTIONS_H_

#include "graph/base/status.h"
#include "octet/train.h"
#include "quant/qdq/names.h"

namespace octet::internal {

inline constexpr Named<Loss> kLosses[] = {{"auto", Loss::kAuto},
                                          {"cross-entropy", Loss::kCrossEntropy},
                                          {"ce", Loss::kCrossEntropy},
                                          {"mse", Loss::kMse},
                                          {"distill", Loss::kDistill}};
inline constexpr Named<OptimizerKind> kOptimizers[] = {
    {"sgd", OptimizerKind::kSgd}, {"adam", OptimizerKind::kAdam}, {"adamw", OptimizerKind::kAdamW}};
inline constexpr Named<RateSchedule> kRateSchedules[] = {{"constant", RateSchedule::kConstant},
                                                         {"step", RateSchedule::kStep},
                                                         {"cosine", RateSchedule::kCosine}};
inline constexpr Named<QatMethod> kQatMethods[] = {
    {"none", QatMethod::kNone}, {"observer", QatMethod::kObserver}, {"lsq", QatMethod::kLsq}};
inline constexpr Named<ObserverKind> kObserverKinds[] = {
    {"moving-average", ObserverKind::kMovingAverage}, {"updateable", ObserverKind::kUpdateable}};
inline constexpr Named<QatPreset> kQatPresets[] = {
    {"none", QatPreset::kNone}, {"fbgemm", QatPreset::kFbgemm}, {"qnnpack", QatPreset::kQnnpack}};

// Refuses values out of range, and settings that would have no effect.
absl::Status CheckTrainOptions(const TrainOptions& options);

}  // namespace octet::internal

#endif  // OCTET_QUANT_TRAIN_OPTIONS_H_
