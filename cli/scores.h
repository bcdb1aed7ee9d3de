// Showing an evaluation.
#ifndef OCTET_CLI_SCORES_H_
#define OCTET_CLI_SCORES_H_

#include <string>
#include <vector>

#include "octet/evaluate.h"

namespace octet::internal {

// One row per model, and one column per metric.
std::string FormatScores(const std::vector<std::string>& paths, const Evaluation& evaluation);

std::string FormatOutputErrors(const std::vector<OutputError>& outputs);

}  // namespace octet::internal

#endif  // OCTET_CLI_SCORES_H_
