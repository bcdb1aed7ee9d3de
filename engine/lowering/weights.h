// Constants that reach a layer through a DequantizeLinear or a Cast from bfloat16.
#ifndef OCTET_ENGINE_LOWERING_WEIGHTS_H_
#define OCTET_ENGINE_LOWERING_WEIGHTS_H_

#include <optional>
#include <string>

#include "engine/lowering/typed_stage.h"
#include "kernels/format.h"

namespace octet::internal {

class Lowering;

// Beyond this many products of 255 and 255 a sum could leave int32, so the layer runs in float.
inline constexpr int64_t kMaxExactDepth = INT32_MAX / (255 * 255);

// The DequantizeLinear or Cast that gives `value` from constants, or null.
inline const Node* FindDecoder(const TypedStage& stage, const std::string& value) {
  return stage.stage().is_decoded[NumberOf(value)] ? stage.index().Producer(value) : nullptr;
}

inline bool IsConstant(const TypedStage& stage, const std::string& value) {
  return HasData(stage.Type(value)) || FindDecoder(stage, value) != nullptr;
}

// A constant in its own type. A decoded one is computed once, for all plans of the model.
Tensor DecodedConstant(Lowering& lowering, const std::string& value);

struct QuantizedWeights {
  Tensor levels;  // int8 or uint8.
  Quantization quantization;
};

// The 8-bit constant behind `value`, if it has one scale, or one per index along `axis`.
std::optional<QuantizedWeights> FindQuantizedWeights(const TypedStage& stage,
                                                     const std::string& value, int axis);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_WEIGHTS_H_
