#include "engine/lowering/weights.h"

#include "engine/lowering/lowering.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {

Tensor DecodedConstant(Lowering& lowering, const std::string& value) {
  const Tensor& type = lowering.Type(value);
  const Node* decoder = FindDecoder(lowering, value);
  if (decoder == nullptr) return type;
  const auto decode = [&] {
    absl::StatusOr<Tensor> result = Apply(decoder->op, lowering.InputTypes(*decoder));
    lowering.builder().Fail(result.status());
    return std::move(result).value_or(type);
  };
  const auto decoded = lowering.builder().context().weights->Get<Tensor>(
      lowering.Type(decoder->input(0)), "decoded by " + decoder->name, decode);
  if (!HasData(*decoded)) lowering.builder().Fail(Invalid("its weights cannot be decoded"));
  return *decoded;
}

std::optional<QuantizedWeights> FindQuantizedWeights(const TypedStage& stage,
                                                     const std::string& value, int axis) {
  const Node* decoder = FindDecoder(stage, value);
  if (decoder == nullptr || !decoder->Is("DequantizeLinear")) return std::nullopt;
  std::optional<Quantization> quantization = ParseQuantization(stage, *decoder);
  if (!quantization || (!quantization->per_tensor() && quantization->axis != axis))
    return std::nullopt;
  return QuantizedWeights{stage.Type(decoder->input(0)), *std::move(quantization)};
}

}  // namespace octet::internal
