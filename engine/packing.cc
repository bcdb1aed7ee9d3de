#include "engine/packing.h"

#include <malloc.h>

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/ir/builder.h"
#include "graph/ops/panels.h"
#include "graph/passes/renaming.h"
#include "kernels/transformer/blocked_linear.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

// A smaller or narrower float matrix is not worth a node, and may suit another kernel.
constexpr int64_t kLeastFloats = 1 << 16;
constexpr int64_t kLeastColumns = 32;

// The weights of a node that is a plain float32 layer of that size; otherwise null.
const Tensor* LargeFloatWeights(const Graph& graph, const Node& node) {
  if ((!node.Is("MatMul") && !node.Is("Gemm")) || node.op.Float("alpha", 1) != 1) return nullptr;
  const Tensor* const weights = graph.Constant(node.input(1));
  const bool large = weights != nullptr && weights->dtype() == DType::kFloat32 &&
                     weights->rank() == 2 && weights->size() >= kLeastFloats &&
                     weights->shape()[node.op.Int("transB") != 0 ? 0 : 1] >= kLeastColumns;
  return large ? weights : nullptr;
}

class Packer {
 public:
  Packer(const Graph& outermost, int64_t panel, const SessionOptions& options)
      : names_(outermost), panel_(panel), options_(options) {}

  void Pack(Graph& graph) {
    reads_.clear();
    for (const Port& port : graph.outputs) ++reads_[port.name];
    for (const Node& node : graph.nodes) {
      for (const std::string& value : ValuesRead(node)) ++reads_[value];
    }
    GraphBuilder builder(graph, names_);
    for (Node& node : TakeNodes(graph)) {
      if (node.Is("BlockedLinear")) PackBlocked(builder, node);
      if (!options_.prefer_onednn) PackFloat(builder, node);
      graph.nodes.push_back(std::move(node));
    }
    for (Node& node : graph.nodes) {
      if (node.Is("BlockedGather")) PackBlocked(builder, node);
    }
  }

 private:
  // Frees a constant with its last reader.
  void Release(Graph& graph, const std::string& value) {
    if (--reads_[value] == 0) graph.constants.erase(value);
  }

  void PackFloat(GraphBuilder& builder, Node& node) {
    const Tensor* const weights = LargeFloatWeights(builder.graph(), node);
    if (weights == nullptr) return;
    const int64_t transposed = node.op.Int("transB") != 0 ? 1 : 0;
    Tensor& panels =
        floats_[absl::StrCat(transposed, ToString(weights->shape()), absl::Hex(weights->data()))];
    if (!panels.defined()) panels = PackFloats(*weights, transposed != 0, panel_);
    const Operator unpack(
        "FromPanels", {{"columns", weights->shape()[1 - transposed]}, {"transposed", transposed}});
    const std::string unpacked = builder.Add(unpack, {builder.Constant("panels", panels)});
    Release(builder.graph(), std::exchange(node.inputs[1], unpacked));
  }

  // A table is packed only if a layer reads it too.
  void PackBlocked(GraphBuilder& builder, Node& node) {
    const std::vector<Tensor> inputs = ConstantInputs(builder.graph(), node);
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].empty() && !HasData(inputs[i])) return;
    }
    const absl::StatusOr<BlockedMatrix> matrix = ParseBlockedMatrix(node.op, inputs);
    const int64_t width = matrix.ok() ? BlockedPanelWidth(*matrix, options_.isa) : 0;
    if (width == 0) return;
    BlockedPanels& panels = blocked_[IdentityOf(*matrix)];
    if (!panels.bytes.defined()) {
      if (node.Is("BlockedGather")) return;
      panels = PackBlocks(*matrix, width);
    }
    panels.Describe(node.op);
    for (size_t i = 1; i < node.inputs.size(); ++i) Release(builder.graph(), node.inputs[i]);
    node.inputs = {node.input(0), builder.Constant("panels", panels.bytes)};
  }

  NamePool names_;
  int64_t panel_;
  const SessionOptions& options_;
  std::unordered_map<std::string, int> reads_;
  // By the sources' addresses, which differ since all existed together. Subgraphs share them.
  std::unordered_map<std::string, Tensor> floats_;
  std::unordered_map<std::string, BlockedPanels> blocked_;
};

}  // namespace

void PackWeights(Graph& graph, const SessionOptions& options) {
  const TransformerLoops* const loops = TransformerLoopsOf(options.isa);
  bool any = false;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const Node& node : each.nodes)
      any |= node.Is("BlockedLinear") || LargeFloatWeights(each, node) != nullptr;
  });
  if (loops == nullptr || !any) return;
  Packer packer(graph, loops->panel, options);
  EditEachGraph(graph, [&](Graph& each) {
    packer.Pack(each);
    return absl::OkStatus();
  }).IgnoreError();
  // The sources have left holes in the heap.
  malloc_trim(0);
}

}  // namespace octet::internal
