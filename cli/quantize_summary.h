// What a command says about a model that it has quantized.
#ifndef OCTET_CLI_QUANTIZE_SUMMARY_H_
#define OCTET_CLI_QUANTIZE_SUMMARY_H_

#include <string>

#include "cli/command.h"
#include "quant/api/verdict.h"

namespace octet::internal {

struct QuantizeSummary {
  std::string model_path;
  std::string output_path;
  QuantizeReport report;
  Check check;
};

// Size, speed, error, and what stayed float.
Outcome Summarize(const QuantizeSummary& summary);

}  // namespace octet::internal

#endif  // OCTET_CLI_QUANTIZE_SUMMARY_H_
