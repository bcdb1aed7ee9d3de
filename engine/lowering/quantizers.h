// Reading QuantizeLinear and DequantizeLinear nodes. The answers depend on no extent.
#ifndef OCTET_ENGINE_LOWERING_QUANTIZERS_H_
#define OCTET_ENGINE_LOWERING_QUANTIZERS_H_

#include <optional>
#include <string>
#include <vector>

#include "engine/lowering/typed_stage.h"
#include "kernels/format.h"

namespace octet::internal {

// What a kernel writes in order to produce a value: the value itself, or the result of the nodes
// that quantize it.
struct Destination {
  std::string value;
  DType dtype = DType::kUndefined;
  Quantization quantization;
  std::vector<const Node*> nodes;  // Those that the kernel takes over.
};

// [Mul by a constant] -> [Add of a constant] -> QuantizeLinear, as a way to write `source`.
struct QuantizerChain {
  std::string source;
  Destination destination;
};

// The constant parameters of a QuantizeLinear or DequantizeLinear between float32 and 8 bits,
// with the zero points as the file has them.
std::optional<Quantization> ParseQuantization(const TypedStage& stage, const Node& node);
// The same for the uint8 form in which activations are stored.
std::optional<Quantization> StoredQuantization(const TypedStage& stage, const Node& node);

// The quantizer that starts with `first`.
std::optional<QuantizerChain> FindQuantizer(const TypedStage& stage, const Node& first);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_QUANTIZERS_H_
