// What the summary and the report say of a quantized model.
#ifndef OCTET_QUANT_API_VERDICT_H_
#define OCTET_QUANT_API_VERDICT_H_

#include <optional>
#include <string>
#include <vector>

#include "octet/evaluate.h"
#include "octet/quantize.h"

namespace octet::internal {

inline constexpr double kLeastUsefulSpeedup = 1.05;

enum class CheckedOn { kRandomInputs, kCalibrationSamples, kUnseenSamples };

// The written model against the float one.
struct Check {
  std::optional<Evaluation> evaluation;  // Of the two, with their timings. Unset if that failed.
  CheckedOn samples = CheckedOn::kRandomInputs;
  std::string data_name;
};

enum class Verdict {
  kUnchecked,
  kCloseOnCalibrationSamples,  // Which says little about other data.
  kAccurate,
  kLengthsDiffer,  // So the values could not be compared.
  kInaccurate,
};

Verdict VerdictOf(const Check& check);

// Of the outputs that decide. Null without an evaluation.
const OutputError* WorstOutput(const Check& check);

// The ratio of the two median times.
double Speedup(const Evaluation& evaluation);

// How many samples keep a closing comparison short.
int64_t SamplesToCheck(const QuantizeReport& report);

// Those of the evaluation, and one for each fault of accuracy or speed. `blame` says which layers
// are at fault, if any are.
std::vector<std::string> WarningsOf(const Check& check, const std::string& blame);

// Whether the evaluation data holds more than what calibration saw.
bool HasUnseenSamples(const Data& eval_data, int64_t eval_samples, const Data& calibration_data,
                      int64_t calibration_samples);

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_VERDICT_H_
