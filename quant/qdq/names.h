// The words by which commands, recipes and metadata name the settings.
#ifndef OCTET_QUANT_QDQ_NAMES_H_
#define OCTET_QUANT_QDQ_NAMES_H_

#include <span>
#include <string_view>

#include "octet/quantize.h"

namespace octet::internal {

template <typename Enum>
struct Named {
  std::string_view name;
  Enum value;
};

inline constexpr Named<Approach> kApproaches[] = {
    {"static", Approach::kStatic}, {"dynamic", Approach::kDynamic}, {"auto", Approach::kAuto}};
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
                                                   {"fp32", Precision::kFloat32}};
inline constexpr Named<Scheme> kSchemes[] = {{"sym", Scheme::kSymmetric},
                                             {"asym", Scheme::kAsymmetric}};
inline constexpr Named<Granularity> kGranularities[] = {{"per_tensor", Granularity::kPerTensor},
                                                        {"per_channel", Granularity::kPerChannel}};

// The first name of a value in one of the tables above.
template <typename Enum, size_t kSize>
constexpr std::string_view NameIn(const Named<Enum> (&table)[kSize], Enum value) {
  for (const Named<Enum>& entry : table) {
    if (entry.value == value) return entry.name;
  }
  return "unknown";
}

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_NAMES_H_
