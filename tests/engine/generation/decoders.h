// Small decoders with seeded weights, in the forms that exporters write.
#ifndef OCTET_TESTS_ENGINE_GENERATION_DECODERS_H_
#define OCTET_TESTS_ENGINE_GENERATION_DECODERS_H_

#include <string>

namespace octet::internal {

struct DecoderForm {
  enum Kind {
    kOptimum,      // Rotations, repeated heads and scaled dot products, all written out.
    kEager,        // Scores that are divided, hidden by a Where, and added to a second mask.
    kAfterConcat,  // Opset 23's Attention, reading the joined cache through a boolean mask.
    kWithPast,     // Its own past and causal window, and RotaryEmbedding, on heads side by side.
  };
  Kind kind = kOptimum;
  int cache_heads = 2;
  int group = 3;
  int depth = 8;
  int window = -1;  // For kWithPast.
};

inline constexpr int kDecoderLayers = 2;
inline constexpr int kVocabulary = 11;

// ONNX text at opset 23. Inputs: input_ids, attention_mask, position_ids, and past_key_values.L.key
// and .value for each layer. Outputs: logits, and present.L.key and .value.
std::string DecoderText(const DecoderForm& form);

// As Optimum merges an encoder-decoder's two graphs. Inputs: x [batch, 1, tokens, 4], encoded
// [batch, 1, frames, 4], four caches and use_cache_branch. Outputs: y and the four caches.
std::string MergedDecoderText();

}  // namespace octet::internal

#endif  // OCTET_TESTS_ENGINE_GENERATION_DECODERS_H_
