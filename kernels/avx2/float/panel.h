// The inner loop of float32 convolutions: some pixels times one panel of weights.
#ifndef OCTET_KERNELS_AVX2_FLOAT_PANEL_H_
#define OCTET_KERNELS_AVX2_FLOAT_PANEL_H_

#include <cstdint>

#include "kernels/avx2/float/epilogue.h"

namespace octet::internal {

// A panel and half of the next. That half would be slow on its own.
inline constexpr int64_t kWidestProduct = kPanelWidth + kFloatLanes;

struct FloatPanelProduct {
  // A pixel's window is `segments` runs of `depth` floats. pointers[segment][pixel] is a run.
  Block<const float* const> pointers;
  int64_t pixels;
  int64_t segments;
  int64_t depth;
  const float* weights;   // [segments * depth][kPanelWidth]
  const float* upcoming;  // A panel to fetch into the cache meanwhile.
  int64_t column;         // The panel's first channel in the sink.
  int64_t width;          // Its channels, up to kWidestProduct.
};

void MultiplyFloatPanel(const FloatPanelProduct& product, const FloatSink& sink);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_FLOAT_PANEL_H_
