// The record of the least accurate layers that a quantized model carries in its metadata.
#ifndef OCTET_TOOLKIT_QUANTIZE_WORST_LAYERS_H_
#define OCTET_TOOLKIT_QUANTIZE_WORST_LAYERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "octet/inspect.h"
#include "octet/quantization.h"

namespace octet::internal {

// "v1", then a line per layer: output, input and weight SQNR in dB ("-" if unknown), and its name.
inline constexpr char kWorstLayersKey[] = "octet.worst_layers";

// By rising output SQNR where that was measured, and then by the worse of the two tensors'.
std::vector<const LayerReport*> WorstFirst(const std::vector<LayerReport>& layers);

std::string RecordWorstLayers(const std::vector<LayerReport>& layers);

// Empty for a record of another version.
std::vector<LayerError> ParseWorstLayers(std::string_view record);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_QUANTIZE_WORST_LAYERS_H_
