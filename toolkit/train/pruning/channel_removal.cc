// Takes channels out of a graph.
#include <algorithm>
#include <map>

#include "graph/ir/builder.h"
#include "graph/passes/renaming.h"
#include "kernels/portable/evaluate.h"
#include "toolkit/train/pruning/channel_map.h"

namespace octet::internal {
namespace {

using Edit = ChannelMap::Edit;

class Remover {
 public:
  Remover(Graph& graph, const std::vector<bool>& kept)
      : graph_(graph), kept_(kept), names_(graph), builder_(graph, names_) {
    for (const Node& node : graph.nodes) {
      for (const std::string& input : node.inputs) ++uses_[input];
    }
  }

  // Nodes that it needs come before this one in the graph.
  absl::Status Change(Node& node, std::span<const Edit> edits) {
    Shape sizes;
    bool splits_anew = false;
    for (const Edit& edit : edits) {
      Shape indices;
      for (int64_t i = 0; i < std::ssize(edit.units); ++i) {
        if (kept_[edit.units[i]]) indices.push_back(i);
      }
      const int64_t count = std::ssize(indices);
      if (edit.kind == Edit::kSplit) sizes.push_back(count);
      if (indices.size() == edit.units.size()) continue;
      splits_anew |= edit.kind == Edit::kSplit;
      if (edit.kind == Edit::kGroups) node.op.Set("group", count);
      if (edit.kind == Edit::kExtent) SetExtent(node.inputs[edit.input], edit.axis, count);
      if (edit.kind != Edit::kSlice) continue;
      std::string& input = node.inputs[edit.input];
      OCTET_ASSIGN_OR_RETURN(Tensor slice, Apply({"Gather", {{"axis", int64_t{edit.axis}}}},
                                                 {*graph_.Constant(input), MakeVector(indices)}));
      Replace(input, std::move(slice));
    }
    if (!splits_anew) return absl::OkStatus();
    node.op.attributes.erase("num_outputs");
    node.inputs = {node.input(0), builder_.Constant(node.name + "/sizes", MakeVector(sizes))};
    return absl::OkStatus();
  }

 private:
  // A constant keeps its name unless others read it too.
  void Replace(std::string& input, Tensor value) {
    if (uses_[input] > 1) {
      --uses_[input];
      input = builder_.Constant(input, std::move(value));
    } else {
      graph_.constants[input] = std::move(value);
    }
  }

  void SetExtent(std::string& shape, int64_t axis, int64_t extent) {
    if (const Tensor* constant = graph_.Constant(shape)) {
      Shape extents = ToInts(*constant);
      if (extents[axis] > 0) extents[axis] = extent;
      return Replace(shape, MakeVector(extents));
    }
    shape = builder_.Add("ScatterElements",
                         {shape, builder_.Constant(shape + "/axis", MakeVector(Shape{axis})),
                          builder_.Constant(shape + "/channels", MakeVector(Shape{extent}))},
                         shape + "/pruned");
  }

  Graph& graph_;
  const std::vector<bool>& kept_;
  NamePool names_;
  GraphBuilder builder_;
  std::map<std::string, int> uses_;
};

}  // namespace

absl::StatusOr<Graph> RemoveChannels(Graph graph, const ChannelMap& map,
                                     const std::vector<bool>& kept) {
  Remover remover(graph, kept);
  std::vector<Node> nodes = TakeNodes(graph);
  for (size_t position = 0; position < nodes.size(); ++position) {
    OCTET_RETURN_IF_ERROR(remover.Change(
        nodes[position], std::ranges::equal_range(map.edits, position, {}, &Edit::node)));
    graph.nodes.push_back(std::move(nodes[position]));
  }
  return graph;
}

}  // namespace octet::internal
