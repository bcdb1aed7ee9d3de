// What a command says about a model that it has quantized.
#ifndef OCTET_CLI_QUANTIZE_SUMMARY_H_
#define OCTET_CLI_QUANTIZE_SUMMARY_H_

#include <optional>
#include <string>

#include "cli/command.h"
#include "octet/evaluate.h"
#include "octet/quantize.h"

namespace octet::internal {

struct QuantizeSummary {
  std::string model_path;
  std::string output_path;
  QuantizeReport report;
  std::optional<Evaluation> evaluation;  // Of the two models, with their timings.
  std::string data_path;                 // That they were compared on; empty for random inputs.
};

// Size, speed, error, and what stayed float; with warnings if the result is inaccurate or no
// faster.
Outcome Summarize(const QuantizeSummary& summary);

}  // namespace octet::internal

#endif  // OCTET_CLI_QUANTIZE_SUMMARY_H_
