// The inputs and outputs of a model that generates tokens, as its exporters name them.
#ifndef OCTET_QUANT_SAMPLES_DECODER_H_
#define OCTET_QUANT_SAMPLES_DECODER_H_

#include <span>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"

namespace octet::internal {

inline constexpr std::string_view kTokenIdsName = "input_ids";

// Whether there are token ids, and caches or positions beside them.
bool AreDecoderInputs(std::span<const Port> inputs);

// Whether it has such inputs, and its first output is the logits.
bool IsDecoder(const Graph& graph);

// Whether the output only feeds a decoder's next call.
bool IsCacheOutput(const Graph& graph, const Port& output);

// Whether CompleteDecoderCall can make this one of a model's inputs.
bool FollowsFromTokenIds(std::span<const Port> inputs, const Port& input);

// `tensors` has one for each input. Those that are undefined become empty caches, a mask that hides
// nothing, and the tokens' positions.
absl::Status CompleteDecoderCall(std::span<const Port> inputs, std::vector<Tensor>& tensors);

}  // namespace octet::internal

#endif  // OCTET_QUANT_SAMPLES_DECODER_H_
