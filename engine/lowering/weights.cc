#include "engine/lowering/weights.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {

const Node* FindDecoder(const Lowering& lowering, const std::string& value) {
  const Node* node = lowering.index().Producer(value);
  if (node == nullptr || !(node->Is("DequantizeLinear") || node->Is("Cast"))) return nullptr;
  const auto is_known = [&](const std::string& input) {
    return input.empty() || HasData(lowering.Type(input));
  };
  return std::ranges::all_of(node->inputs, is_known) ? node : nullptr;
}

Tensor DecodedConstant(Lowering& lowering, const std::string& value) {
  const Tensor& type = lowering.Type(value);
  const Node* decoder = FindDecoder(lowering, value);
  if (HasData(type) || decoder == nullptr) return type;
  // The entry holds the decoder's inputs, so their addresses identify them.
  using Entry = std::pair<std::vector<Tensor>, absl::StatusOr<Tensor>>;
  const std::vector<Tensor> inputs = lowering.InputTypes(*decoder);
  std::string key = "decoded " + value;
  for (const Tensor& input : inputs) key += absl::StrFormat(" %p", input.data());
  const auto entry = lowering.builder().context().weights->Get<Entry>(
      inputs[0], key, [&] { return Entry(inputs, Apply(decoder->op, inputs)); });
  lowering.builder().Keep(entry);
  lowering.builder().Fail(entry->second.status());
  return entry->second.value_or(type);
}

std::optional<QuantizedWeights> FindQuantizedWeights(const Lowering& lowering,
                                                     const std::string& value, int axis) {
  const Node* decoder = FindDecoder(lowering, value);
  if (decoder == nullptr || !decoder->Is("DequantizeLinear")) return std::nullopt;
  std::optional<Quantization> quantization = lowering.ParseQuantization(*decoder);
  if (!quantization || (!quantization->per_tensor() && quantization->axis != axis))
    return std::nullopt;
  return QuantizedWeights{lowering.Type(decoder->input(0)), *std::move(quantization)};
}

}  // namespace octet::internal
