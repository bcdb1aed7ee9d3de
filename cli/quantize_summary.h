// What a command says about a model that it has quantized.
#ifndef OCTET_CLI_QUANTIZE_SUMMARY_H_
#define OCTET_CLI_QUANTIZE_SUMMARY_H_

#include <string>

#include "octet/quantize.h"

namespace octet::internal {

// Size, speed, error, and what stayed float.
std::string FormatSummary(const std::string& model, const std::string& output,
                          const CheckedModel& result);

}  // namespace octet::internal

#endif  // OCTET_CLI_QUANTIZE_SUMMARY_H_
