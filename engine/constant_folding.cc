#include "engine/constant_folding.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/ir/name_numbers.h"
#include "graph/ops/transpose.h"
#include "graph/passes/casts.h"
#include "graph/passes/dead_code.h"
#include "graph/passes/renaming.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// A result may be this much larger than its inputs, and all results together this much.
constexpr int64_t kMaxGrowthPerNode = 1 << 20;
constexpr int64_t kMaxGrowth = 256 << 20;

bool IsReshape(const Node& node) {
  return node.Is("Reshape") || node.Is("Flatten") || node.Is("Squeeze") || node.Is("Unsqueeze") ||
         node.Is("Identity");
}

int64_t TotalBytes(const std::vector<Tensor>& tensors) {
  int64_t total = 0;
  for (const Tensor& tensor : tensors) total += static_cast<int64_t>(tensor.bytes());
  return total;
}

// Where an axis of a node's input is in its output, if it survives whole.
std::optional<int64_t> FollowAxis(const Node& node, int axis, const Shape& from, const Shape& to) {
  if (node.Is("Transpose"))
    return InversePermutation(*ParsePermutation(node.op, static_cast<int>(from.size())))[axis];
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i] == from[axis] && Product(to, 0, i) == Product(from, 0, axis)) return i;
  }
  return std::nullopt;
}

class ConstantFolder {
 public:
  ConstantFolder(Graph& graph, PassContext& context, int64_t& growth)
      : graph_(graph),
        context_(context),
        growth_(growth),
        reads_(graph.nodes.size() + graph.constants.size()) {}

  void Run(bool outermost) {
    context_.shapes.AddInputs(graph_, outermost);
    for (const Port& port : graph_.outputs) ++reads_[port.name];
    for (const Node& node : graph_.nodes) {
      for (const std::string& value : ValuesRead(node)) ++reads_[value];
    }
    for (Node& node : TakeNodes(graph_)) {
      EditSubgraphs(node, [&](Graph& subgraph) { CopyCapturedWeights(subgraph); });
      CopyCapturedConstants(graph_, node, context_.names);
      EditSubgraphs(
          node, [&](Graph& subgraph) { ConstantFolder(subgraph, context_, growth_).Run(false); });
      ResolveCastLike(node);
      if (Fold(node)) continue;
      MoveIntoStoredWeights(node);
      context_.shapes.AddOutputs(graph_, node);
      if (FoldKnownElements(node)) continue;
      if (ExpandsStoredWeights(node)) stored_weights_[node.output()] = graph_.nodes.size();
      graph_.nodes.push_back(std::move(node));
    }
    RemoveDeadCode(graph_);
  }

 private:
  void ResolveCastLike(Node& node) const {
    const DType dtype =
        node.Is("CastLike") ? context_.shapes.Of(graph_, node.input(1)).dtype : DType::kUndefined;
    if (dtype == DType::kUndefined) return;
    node.op = CastTo(dtype);
    node.inputs.pop_back();
  }

  // A layer in a subgraph must see its weights as they are stored, to pack them once.
  void CopyCapturedWeights(Graph& subgraph) {
    if (stored_weights_.empty()) return;
    Graph copies;
    Renames renames;
    for (const std::string& value : CapturedValues(subgraph)) {
      const auto found = stored_weights_.find(value);
      if (found == stored_weights_.end()) continue;
      const Node& source = graph_.nodes[found->second];
      renames[value] = GraphBuilder(copies, context_.names).Add(source.op, source.inputs, value);
    }
    RenameReads(subgraph, renames);
    subgraph.nodes.insert(subgraph.nodes.begin(), copies.nodes.begin(), copies.nodes.end());
  }

  // Whether the node turns weights that are stored in fewer bits into floats.
  bool ExpandsStoredWeights(const Node& node) const {
    if (!node.Is("DequantizeLinear") && !node.Is("Cast")) return false;
    const Tensor* stored = graph_.Constant(node.input(0));
    return stored != nullptr &&
           (node.Is("DequantizeLinear") ||
            (stored->dtype() == DType::kBFloat16 && IsCastTo(&node, DType::kFloat32)));
  }

  std::optional<std::vector<Tensor>> Operands(const std::vector<std::string>& values) const {
    std::vector<Tensor> operands;
    for (const std::string& value : values) {
      const Tensor* constant = graph_.Constant(value);
      if (constant == nullptr && !value.empty()) return std::nullopt;
      operands.push_back(constant != nullptr ? *constant : Tensor());
    }
    return operands;
  }

  // Gives nothing for a node that is left for run time.
  std::vector<Tensor> Compute(const Node& node, const std::vector<Tensor>& operands) {
    if ((FindDefinition(node.op.type)->traits & OpDefinition::kRandom) != 0) return {};
    const auto types = InferOutputs(node.op, operands, node.outputs.size());
    if (!types.ok()) return {};
    if (IsReshape(node)) return {operands[0].Reshaped(types->front().shape())};
    const bool keeps_size = node.Is("Cast") || node.Is("Transpose") || node.Is("QuantizeLinear");
    if (!keeps_size && TotalBytes(*types) - TotalBytes(operands) > kMaxGrowthPerNode) return {};
    // The inputs that other nodes read stay in memory beside the result.
    int64_t growth = TotalBytes(*types);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (reads_[node.inputs[i]] == 1) growth -= static_cast<int64_t>(operands[i].bytes());
    }
    if (keeps_size && reads_[node.inputs[0]] == 1) growth = 0;
    if (growth_ + growth > kMaxGrowth) return {};
    growth_ += std::max<int64_t>(growth, 0);
    return Evaluate(node.op, operands, node.outputs.size()).value_or(std::vector<Tensor>());
  }

  bool Fold(const Node& node) {
    const auto operands = Operands(node.inputs);
    if (!operands || ExpandsStoredWeights(node)) return false;
    const std::vector<Tensor> results = Compute(node, *operands);
    if (results.empty()) return false;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!node.outputs[i].empty()) graph_.constants[node.outputs[i]] = results[i];
    }
    for (const std::string& value : node.inputs) {
      if (--reads_[value] == 0) graph_.constants.erase(value);
    }
    return true;
  }

  bool FoldKnownElements(const Node& node) {
    const ValueInfo info = context_.shapes.Of(graph_, node.output());
    if (!info.elements || (info.dtype != DType::kInt64 && info.dtype != DType::kInt32))
      return false;
    std::vector<int64_t> values;
    for (const std::optional<int64_t>& element : *info.elements) {
      if (!element) return false;
      values.push_back(*element);
    }
    graph_.constants[node.output()] = Cast(MakeTensor(*info.shape, values), info.dtype);
    return true;
  }

  void MoveIntoStoredWeights(Node& node) {
    const auto found = stored_weights_.find(node.input(0));
    if (found == stored_weights_.end() || !(IsReshape(node) || node.Is("Transpose"))) return;
    const Node& source = graph_.nodes[found->second];
    Node moved = node;
    moved.inputs[0] = source.input(0);
    const auto operands = Operands(moved.inputs);
    if (!operands || !Operands(source.inputs) || source.op.Int("block_size") != 0) return;
    const std::vector<Tensor> results = Compute(moved, *operands);
    if (results.empty()) return;
    Operator op = source.op;
    if (source.Is("DequantizeLinear") && graph_.Constant(source.input(1))->size() != 1) {
      const Tensor& stored = operands->front();
      const absl::StatusOr<int> old_axis = NormalizeAxis(op.Int("axis", 1), stored.rank());
      const auto axis = old_axis.ok()
                            ? FollowAxis(node, *old_axis, stored.shape(), results[0].shape())
                            : std::nullopt;
      if (!axis) return;
      op.Set("axis", *axis);
    }
    node.op = std::move(op);
    node.inputs = source.inputs;
    node.inputs[0] = GraphBuilder(graph_, context_.names).Constant(source.input(0), results[0]);
    for (const std::string& value : node.inputs) ++reads_[value];
  }

  Graph& graph_;
  PassContext& context_;
  int64_t& growth_;
  NameMap<int> reads_;  // By the nodes that are not folded yet.
  std::unordered_map<std::string, size_t>
      stored_weights_;  // Positions of the nodes that expand them.
};

}  // namespace

void FoldConstants(Graph& graph, PassContext& context) {
  int64_t growth = 0;
  ConstantFolder(graph, context, growth).Run(true);
}

}  // namespace octet::internal
