// Scores, errors and quantized models, as text.
#ifndef OCTET_CLI_SUMMARY_H_
#define OCTET_CLI_SUMMARY_H_

#include <string>
#include <vector>

#include "octet/evaluate.h"
#include "octet/quantize.h"

namespace octet::internal {

// One row per model, and one column per metric.
std::string FormatScores(const std::vector<std::string>& paths, const Evaluation& evaluation);

std::string FormatOutputErrors(const std::vector<OutputError>& outputs);

// Size, the further `rows`, speed and error. `seen_samples` is what the model's own data is called.
std::string FormatCheck(const std::string& model, const std::string& output,
                        std::vector<std::vector<std::string>> rows, const ModelCheck& check,
                        std::string_view seen_samples);
// The same, and what stayed float.
std::string FormatSummary(const std::string& model, const std::string& output,
                          const CheckedModel& result);

}  // namespace octet::internal

#endif  // OCTET_CLI_SUMMARY_H_
