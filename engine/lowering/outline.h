// The patterns of a stage, with their parameters. One outline serves all shapes that have the same
// signature, and most models only ever have one or two.
#ifndef OCTET_ENGINE_LOWERING_OUTLINE_H_
#define OCTET_ENGINE_LOWERING_OUTLINE_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/lowering/layers.h"
#include "engine/lowering/prototype.h"
#include "engine/lowering/quantizers.h"
#include "engine/lowering/typed_stage.h"

namespace octet::internal {

// All that an outline may depend on, besides the stage: each value's type and rank, which operands
// of an Add or Mul are broadcast, and the shapes of convolutions' weights.
std::string SignatureOf(const TypedStage& stage);

struct Outline {
  explicit Outline(const TypedStage& stage);

  std::vector<FusedLayer> layers;
  std::vector<const Node*> softmaxes;

  // By node; null where there is none.
  std::vector<std::unique_ptr<const QuantizerChain>> quantizers;
  std::vector<std::unique_ptr<const Quantization>> dequantizers;  // As activations are stored.
  std::vector<bool> is_decoder;
  std::vector<PrototypeSlot> prototypes;

  // By value.
  std::vector<Destination> plain_destinations;
  std::vector<bool> wants_channels_last;
  std::vector<bool> is_concatenated;  // As it is, or dequantized.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_OUTLINE_H_
