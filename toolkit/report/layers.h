// The report's sections on single layers.
#ifndef OCTET_TOOLKIT_REPORT_LAYERS_H_
#define OCTET_TOOLKIT_REPORT_LAYERS_H_

#include <map>
#include <string>
#include <vector>

#include "octet/quantize.h"
#include "quant/qdq/layers.h"
#include "toolkit/report/page.h"

namespace octet::internal {

// Milliseconds by node name.
struct LayerTimes {
  std::map<std::string, double> in_float;
  std::map<std::string, double> quantized;
};

// Error and time, as charts and as a table with the worst layer first.
void AddLayers(const std::vector<LayerReport>& layers, const LayerTimes& times, Page& page);

// What stayed float, and why.
void AddFloatLayers(const std::vector<LayerReport>& layers, Page& page);

// The inputs' distributions with their chosen ranges.
void AddHistograms(const std::vector<LayerReport>& layers, const FloatModel& model, Page& page);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_REPORT_LAYERS_H_
