// What one call makes of an attention site: its extents, its scale, and who sees which keys.
#ifndef OCTET_ENGINE_GENERATION_ATTENTION_SETUP_H_
#define OCTET_ENGINE_GENERATION_ATTENTION_SETUP_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/generation/sites.h"
#include "graph/ops/attention.h"
#include "kernels/transformer/cached_attention.h"

namespace octet::internal {

struct AttentionSetup {
  Heads query;
  Tensor keys;  // The types of both caches, with the new positions.
  Tensor values;
  AttentionCall call;  // Without its caches and its workspace. It points into the members below.
  Tensor mask;
  std::vector<VisibleKeys> visible;
};

// The type of each value that the site's nodes read or write, with data for its Parameters.
using ValueLookup = absl::FunctionRef<const Tensor&(const std::string& value)>;

// Nothing if, with these shapes, the nodes are not what the kernel computes.
std::optional<AttentionSetup> SetUpAttention(const AttentionSite& site, ValueLookup value_of);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_ATTENTION_SETUP_H_
