#include <algorithm>
#include <string>

#include "graph/ir/name_numbers.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

// Larger constants count by name, not by content.
constexpr size_t kMaxComparedBytes = 256;

// A merged layer would have several readers, and nothing could fuse into it.
bool MayMerge(const Node& node) {
  constexpr std::string_view kKeptApart[] = {"BatchNormalization",
                                             "Conv",
                                             "ConvTranspose",
                                             "Gemm",
                                             "MatMul",
                                             "Dropout",
                                             "If",
                                             "Loop",
                                             "Scan"};
  return std::ranges::count(kKeptApart, node.op.type) == 0 &&
         (FindDefinition(node.op.type)->traits & OpDefinition::kRandom) == 0;
}

std::string KeyOf(const Rewriter& r, const Node& node) {
  std::string key = Fingerprint(node.op);
  for (const std::string& value : node.inputs) {
    const Tensor* constant = r.Constant(value);
    if (constant != nullptr && constant->bytes() <= kMaxComparedBytes) {
      absl::StrAppend(&key, "=", Describe(*constant),
                      std::string_view(constant->data<char>(), constant->bytes()));
    } else {
      absl::StrAppend(&key, "%", value.size(), ":", value);
    }
  }
  for (const std::string& value : node.outputs) key += value.empty() ? '-' : '+';
  return key;
}

}  // namespace

bool MergeCommonSubexpressions(Graph& graph, PassContext& context) {
  NameMap<const Node*> first_of(graph.nodes.size());
  return Rewriter::Run(graph, context, [&](Rewriter& r, Node& node) {
    if (!MayMerge(node)) return false;
    const Node*& first = first_of[KeyOf(r, node)];
    if (first == nullptr) first = &node;
    if (first == &node || !r.Forward(node, first->outputs)) return false;
    if (!node.Is("Identity")) r.Mutable(*first).Absorb(node);
    return true;
  });
}

}  // namespace octet::internal
