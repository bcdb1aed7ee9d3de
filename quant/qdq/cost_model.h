// Rough times on one AVX2 core. They follow from shapes alone, so every machine decides alike.
#ifndef OCTET_QUANT_QDQ_COST_MODEL_H_
#define OCTET_QUANT_QDQ_COST_MODEL_H_

#include "quant/qdq/layers.h"

namespace octet::internal {

double FloatNanoseconds(const Layer& layer);

// What int8 saves, the quantization of the input included. It is negative for a loss.
double SavedNanoseconds(const Layer& layer);

// Why int8 would not pay for the layer, in a model that takes `model_nanoseconds`; or else empty.
std::string_view WhyNotWorthInt8(const Layer& layer, double model_nanoseconds);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_COST_MODEL_H_
