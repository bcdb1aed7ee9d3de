// Runs a graph that has caches of keys and values, without a new plan for each length of them.
#ifndef OCTET_ENGINE_GENERATION_DECODER_H_
#define OCTET_ENGINE_GENERATION_DECODER_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/environment.h"

namespace octet::internal {

// Thread-safe.
class Decoder {
 public:
  // One for the graph if it is a decoder; or one for each such branch, if an input chooses between
  // two as in Optimum's merged decoders. Both arguments must outlive them.
  static std::vector<std::unique_ptr<const Decoder>> Find(const Graph& graph,
                                                          Environment& environment);
  ~Decoder();

  // As Session::Run, on checked inputs; `caches` may be empty. An output is in its target if that
  // fits. Returns nothing, and changes no cache's contents, if the call is not one for this
  // decoder.
  absl::StatusOr<std::optional<std::vector<Tensor>>> Run(std::span<const Tensor> inputs,
                                                         const RunOptions& options,
                                                         std::span<Cache* const> caches) const;

 private:
  struct Impl;
  explicit Decoder(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_DECODER_H_
