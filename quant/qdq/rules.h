// How the operators between the layers behave on 8-bit values.
#ifndef OCTET_QUANT_QDQ_RULES_H_
#define OCTET_QUANT_QDQ_RULES_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quant/qdq/layers.h"

namespace octet::internal {

struct OperatorRule {
  enum Role {
    kFloat,       // Reads float.
    kMove,        // Selects or rearranges values, so its inputs and outputs share one quantizer.
    kArithmetic,  // One kernel reads and writes 8 bits or float.
    kGate,        // A Mul of a feature map by a smaller tensor, which can absorb channel scales.
    kGlobalPool,  // Reads 8 bits and writes a tensor too small to be worth them.
    kShapeOnly,
  };

  Role role = kFloat;
  std::vector<size_t> inputs;  // Those that may be 8-bit.
};

// For a node outside the fusion groups. Without the shapes, its role is kFloat.
OperatorRule RuleOf(const Node& node, const Scope& scope, const FloatModel& model);

// Channels [from_first, from_first + count) of one value become channels of another.
struct ChannelLink {
  std::string from;
  std::string to;
  int64_t from_first;
  int64_t to_first;
  int64_t count;
};

// What a kMove node does to axis 1; nothing if it mixes channels with other axes.
std::optional<std::vector<ChannelLink>> ChannelLinksOf(const Node& node, const Scope& scope,
                                                       const FloatModel& model);

// The nodes of all fusion groups of a scope.
std::set<const Node*> FusedNodes(const Scope& scope);

// The values that come from a convolution for which `counts` holds, through nodes with a rule.
std::set<std::string> FeatureMaps(const Scope& scope, const FloatModel& model,
                                  absl::FunctionRef<bool(const Layer&)> counts);

// The feature maps that a residual or a node with a rule, other than a move, could read in 8 bits.
std::vector<std::string> OtherQuantizableValues(const Scope& scope, const FloatModel& model);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_RULES_H_
