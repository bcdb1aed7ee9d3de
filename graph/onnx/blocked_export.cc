#include "graph/onnx/blocked_export.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/onnx/blocked_import.h"
#include "graph/onnx/conversion.h"
#include "graph/onnx/stored_matrix.h"
#include "graph/passes/casts.h"
#include "graph/passes/dead_code.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

bool IsBlocked(const Node& node) { return node.Is("BlockedLinear") || node.Is("BlockedGather"); }

std::string AddGroupOfEachColumn(Conversion& c, const BlockedMatrix& matrix) {
  Shape groups(matrix.depth);
  for (int64_t i = 0; i < matrix.depth; ++i) groups[i] = i / matrix.group_size();
  return c.AddInts(groups);
}

class BlockedExporter {
 public:
  BlockedExporter(const KnownShapes& shapes, NamePool& names) : shapes_(shapes), names_(names) {}

  absl::Status Run(Graph& graph) {
    bool any = false;
    bool all_round = true;
    ForEachGraph(graph, [&](const Graph& each) {
      for (const Node& node : each.nodes) {
        any |= IsBlocked(node);
        const Tensor* levels = each.Constant(node.input(1));
        if (!node.Is("BlockedLinear") || levels == nullptr) continue;
        multiplied_.insert(levels->data());
        all_round &= node.op.Int("round_input") != 0;
      }
    });
    if (!any) return absl::OkStatus();
    graph.metadata[kRoundInputKey] = all_round ? "1" : "0";
    const Graph original = graph;  // It keeps the addresses in use that identify the matrices.
    return EditEachGraph(graph, [&](Graph& each) { return ExportGraph(each); });
  }

 private:
  absl::Status ExportGraph(Graph& graph) {
    constants_.clear();
    GraphBuilder builder(graph, names_);
    for (Node& node : TakeNodes(graph)) {
      Conversion conversion(builder, node);
      if (IsBlocked(node)) OCTET_RETURN_IF_ERROR(WithContext(Export(conversion), Describe(node)));
      graph.nodes.push_back(std::move(node));
    }
    RemoveDeadCode(graph);
    return absl::OkStatus();
  }

  // The names of the stored levels, scales and, if there are any, zero points.
  std::vector<std::string> Store(Conversion& c, const BlockedMatrix& matrix, int depth_axis) {
    const auto [entry, added] = stored_.try_emplace(absl::StrCat(
        absl::Hex(matrix.levels.data()), ToString(matrix.levels.shape()), matrix.bits, " ",
        matrix.depth, " ", Fingerprint(matrix.scales), " ", Fingerprint(matrix.zero_points)));
    if (added) entry->second = StoreDequantized(matrix, depth_axis);
    const StoredMatrix& stored = entry->second;
    std::vector<std::string> names;
    for (const auto& [tensor, role] : {std::pair(stored.levels, "/weight"),
                                       {stored.scales, "/weight_scale"},
                                       {stored.zero_points, "/weight_zero_point"}}) {
      if (!tensor.defined()) continue;
      std::string& name = constants_[tensor.data()];
      if (name.empty()) name = c.builder().Constant(c.node.name + role, tensor);
      names.push_back(name);
    }
    return names;
  }

  // By content: import makes a copy of them for each operator that reads a tied table.
  static size_t Fingerprint(const Tensor& tensor) {
    return std::hash<std::string_view>()({tensor.data<char>(), tensor.bytes()});
  }

  // DequantizeLinear knows no fractions in zero points, so their share is subtracted after it.
  static std::string SubtractOffsets(Conversion& c, const std::string& weights,
                                     const BlockedMatrix& matrix, int depth_axis) {
    std::string offsets = c.Add("Mul", {c.node.input(2), c.node.input(3)});
    if (depth_axis == 0) offsets = c.Add("Transpose", {offsets});
    const std::string groups = AddGroupOfEachColumn(c, matrix);
    return c.Add("Sub", {weights, c.Add({"Gather", {{"axis", depth_axis}}}, {offsets, groups})});
  }

  // OpenVINO takes no blocked DequantizeLinear of a dynamic shape, so this is arithmetic.
  static void GatherAndScale(Conversion& c, const std::vector<std::string>& tables,
                             const BlockedMatrix& matrix, int depth_axis) {
    const std::string groups = AddGroupOfEachColumn(c, matrix);
    const auto entries = [&](const std::string& table) {
      return c.Add(CastTo(DType::kFloat32),
                   {c.Add({"Gather", {{"axis", 1 - depth_axis}}}, {table, c.node.input(0)})});
    };
    const auto spread = [&](const std::string& table) {
      return c.Add({"Gather", {{"axis", -depth_axis}}}, {entries(table), groups});
    };
    std::string levels = entries(tables[0]);
    if (tables.size() > 2) levels = c.Add("Sub", {levels, spread(tables[2])});
    c.Become("Mul", {levels, spread(tables[1])});
  }

  absl::Status Export(Conversion& c) {
    OCTET_ASSIGN_OR_RETURN(
        const BlockedMatrix matrix,
        ParseBlockedMatrix(c.node.op, ConstantInputs(c.builder().graph(), c.node)));
    const std::string operand = c.node.input(0);
    const int depth_axis = multiplied_.contains(matrix.levels.data()) ? 0 : 1;
    const bool fractional = matrix.zero_points.dtype() == DType::kFloat32;
    const int rank = shapes_.Of(c.builder().graph(), operand).rank();
    // Gather takes no 4-bit tensors.
    const bool gathers_first = c.node.Is("BlockedGather") && matrix.bits == 8 && !fractional &&
                               (depth_axis == 1 || rank >= 0);

    std::vector<std::string> operands = Store(c, matrix, depth_axis);
    if (gathers_first) {
      GatherAndScale(c, operands, matrix, depth_axis);
      Shape order(std::max(rank, 0) + 1);
      std::iota(order.begin(), order.end() - 1, 1);
      if (depth_axis == 0)
        c.Become({"Transpose", {{"perm", order}}}, {c.Add(c.node.op, c.node.inputs)});
      return absl::OkStatus();
    }
    if (c.Constant(operands[1])->dtype() == DType::kFloat16)
      operands[1] = c.Add(CastTo(DType::kFloat32), {operands[1]});
    std::string weights =
        c.Add({"DequantizeLinear", {{"axis", depth_axis}, {"block_size", matrix.group_size()}}},
              operands);
    if (fractional) weights = SubtractOffsets(c, weights, matrix, depth_axis);
    if (c.node.Is("BlockedLinear")) {
      c.Become("MatMul", {operand, weights});
    } else {
      c.Become("Gather", {depth_axis == 0 ? c.Add("Transpose", {weights}) : weights, operand});
    }
    return absl::OkStatus();
  }

  const KnownShapes& shapes_;
  NamePool& names_;
  std::set<const void*> multiplied_;  // The levels that a product reads.
  std::map<std::string, StoredMatrix> stored_;
  std::map<const void*, std::string> constants_;  // Of the graph at hand.
};

}  // namespace

absl::Status ExportBlockedWeights(Graph& graph, const KnownShapes& shapes, NamePool& names) {
  return BlockedExporter(shapes, names).Run(graph);
}

}  // namespace octet::internal
