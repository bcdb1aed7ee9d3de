// Flags that several commands have.
#ifndef OCTET_CLI_SHARED_FLAGS_H_
#define OCTET_CLI_SHARED_FLAGS_H_

#include "cli/flags.h"
#include "octet/evaluate.h"

namespace octet::internal {

void AddThreadsFlag(Flags& flags, int& threads);
void AddBackendFlag(Flags& flags, Backend& backend);

// --data, --samples, --batch, --labels, and --preprocess with its options.
void AddDataFlags(Flags& flags, Data& data, bool required);

// --metric, --output-name, and the options of the box decoder.
void AddMetricFlags(Flags& flags, EvaluateOptions& options);

}  // namespace octet::internal

#endif  // OCTET_CLI_SHARED_FLAGS_H_
