// What the summary and the report say of a quantized model.
#ifndef OCTET_TOOLKIT_EVALUATE_VERDICT_H_
#define OCTET_TOOLKIT_EVALUATE_VERDICT_H_

#include <string>
#include <vector>

#include "octet/evaluate.h"
#include "octet/quantize.h"

namespace octet::internal {

inline constexpr double kLeastUsefulSpeedup = 1.05;

// `evaluation` is of the float and the quantized model, with their timings.
ModelCheck MakeCheck(Evaluation evaluation, CheckedOn samples, std::string data_name);

// Of the outputs that decide. Null without an evaluation.
const OutputError* WorstOutput(const ModelCheck& check);

// How many samples keep a closing comparison short, if each does the report's work so many times.
int64_t SamplesToCheck(const QuantizeReport& report, int64_t times = 1);

// Those of the evaluation, and one for each fault of accuracy or speed. `blame` says which layers
// are at fault, if any are.
std::vector<std::string> WarningsOf(const ModelCheck& check, const std::string& blame,
                                    std::string_view kind = "int8");

// Whether the evaluation data holds more than what calibration saw.
bool HasUnseenSamples(const Data& eval_data, int64_t eval_samples, const Data& calibration_data,
                      int64_t calibration_samples);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_VERDICT_H_
