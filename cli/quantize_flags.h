// The flags that say how to quantize.
#ifndef OCTET_CLI_QUANTIZE_FLAGS_H_
#define OCTET_CLI_QUANTIZE_FLAGS_H_

#include "cli/flags.h"
#include "octet/quantize.h"

namespace octet::internal {

void AddQuantizeFlags(Flags& flags, QuantizeOptions& options);

// Beside the model, with `tag` before its extension: "net.onnx" and "int8" give "net.int8.onnx".
std::string DefaultOutputPath(const std::string& model_path, std::string_view tag);

}  // namespace octet::internal

#endif  // OCTET_CLI_QUANTIZE_FLAGS_H_
