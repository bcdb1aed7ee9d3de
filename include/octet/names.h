// The words by which commands, recipes and metadata name the settings.
#ifndef OCTET_NAMES_H_
#define OCTET_NAMES_H_

#include <cstddef>
#include <string_view>

#include "octet/evaluate.h"
#include "octet/quantize.h"
#include "octet/train.h"

namespace octet {

template <typename Enum>
struct Named {
  std::string_view name;
  Enum value;
};

inline constexpr Named<Approach> kApproaches[] = {{"static", Approach::kStatic},
                                                  {"dynamic", Approach::kDynamic},
                                                  {"auto", Approach::kAuto},
                                                  {"weight-only", Approach::kWeightOnly}};
inline constexpr Named<RangeMethod> kRangeMethods[] = {{"auto", RangeMethod::kAuto},
                                                       {"minmax", RangeMethod::kMinMax},
                                                       {"percentile", RangeMethod::kPercentile},
                                                       {"entropy", RangeMethod::kEntropy},
                                                       {"kl", RangeMethod::kEntropy},
                                                       {"mse", RangeMethod::kMse}};
inline constexpr Named<Effort> kEfforts[] = {
    {"fast", Effort::kFast}, {"default", Effort::kDefault}, {"best", Effort::kBest}};
inline constexpr Named<Target> kTargets[] = {
    {"portable", Target::kPortable}, {"vnni", Target::kVnni}, {"tensorrt", Target::kTensorRt}};
inline constexpr Named<ModelFormat> kModelFormats[] = {{"qdq", ModelFormat::kQdq},
                                                       {"qoperator", ModelFormat::kQOperator}};
inline constexpr Named<IntegerTypes> kIntegerTypes[] = {
    {"u8s8", IntegerTypes::kU8S8}, {"s8s8", IntegerTypes::kS8S8}, {"u8u8", IntegerTypes::kU8U8}};
inline constexpr Named<Precision> kPrecisions[] = {{"int8", Precision::kInt8Static},
                                                   {"int8-dynamic", Precision::kInt8Dynamic},
                                                   {"bf16", Precision::kBFloat16},
                                                   {"fp32", Precision::kFloat32},
                                                   {"weight-only", Precision::kWeightOnly}};
inline constexpr Named<Scheme> kSchemes[] = {{"sym", Scheme::kSymmetric},
                                             {"asym", Scheme::kAsymmetric}};
inline constexpr Named<Granularity> kGranularities[] = {{"per_tensor", Granularity::kPerTensor},
                                                        {"per_channel", Granularity::kPerChannel}};

inline constexpr Named<Verdict> kVerdicts[] = {
    {"unchecked", Verdict::kUnchecked},
    {"close_on_calibration_samples", Verdict::kCloseOnCalibrationSamples},
    {"accurate", Verdict::kAccurate},
    {"lengths_differ", Verdict::kLengthsDiffer},
    {"inaccurate", Verdict::kInaccurate}};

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

inline constexpr Named<PruneMethod> kPruneMethods[] = {{"compensated", PruneMethod::kCompensated},
                                                       {"magnitude", PruneMethod::kMagnitude}};

inline constexpr Named<BoxLayout> kBoxLayouts[] = {{"auto", BoxLayout::kAuto},
                                                   {"yolox", BoxLayout::kYolox},
                                                   {"yolov5", BoxLayout::kYolov5},
                                                   {"yolov8", BoxLayout::kYolov8},
                                                   {"corners", BoxLayout::kCorners}};

inline constexpr Named<BoxFormat> kBoxFormats[] = {{"auto", BoxFormat::kAuto},
                                                   {"xyxy", BoxFormat::kXyxy},
                                                   {"yxyx", BoxFormat::kYxyx},
                                                   {"xyxy-shares", BoxFormat::kXyxyShares},
                                                   {"yxyx-shares", BoxFormat::kYxyxShares}};

// The first name of a value in one of the tables above.
template <typename Enum, size_t kSize>
constexpr std::string_view NameIn(const Named<Enum> (&table)[kSize], Enum value) {
  for (const Named<Enum>& entry : table) {
    if (entry.value == value) return entry.name;
  }
  return "unknown";
}

}  // namespace octet

#endif  // OCTET_NAMES_H_
