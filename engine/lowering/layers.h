// Convolutions and linear layers: each fusion group becomes one kernel.
#ifndef OCTET_ENGINE_LOWERING_LAYERS_H_
#define OCTET_ENGINE_LOWERING_LAYERS_H_

#include <optional>
#include <string>
#include <vector>

#include "engine/lowering/weights.h"
#include "graph/passes/fusion_groups.h"
#include "kernels/conv_spec.h"

namespace octet::internal {

// What a layer's constants and attributes decide.
struct LayerSetup {
  ConvSpec spec;  // Without formats, weights and the extents of the window.
  std::optional<QuantizedWeights> quantized;
  bool padding_varies = false;  // With the extents.
  bool pointwise = false;       // Each row or pixel of the output reads the same one of the input.
};

struct FusedLayer {
  FusionGroup group;
  std::string label;                // Such as "Conv+Add+Relu".
  std::optional<LayerSetup> setup;  // If absent, it is made for each plan.
};

std::vector<FusedLayer> FindFusedLayers(const TypedStage& stage);

// Whether a layer kernel takes it with these shapes.
bool CanLower(const TypedStage& stage, const FusedLayer& layer);
void LowerLayer(Lowering& lowering, const FusedLayer& layer);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_LAYERS_H_
