#include "graph/onnx/downgrade.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graph/base/limits.h"
#include "graph/onnx/blocked_export.h"
#include "graph/onnx/conversion.h"
#include "graph/onnx/nibbles.h"
#include "graph/passes/dynamic_linear.h"
#include "graph/passes/known_shapes.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

constexpr int kBaseOpset = 21;

absl::Status ExpandSwish(Conversion& c) {
  const std::string x = c.node.input(0);
  const float alpha = c.node.op.Float("alpha", 1);
  const std::string scaled = alpha == 1 ? x : c.Add("Mul", {x, c.AddScalarLike(alpha, x)});
  c.Become("Mul", {x, c.Add("Sigmoid", {scaled})});
  return absl::OkStatus();
}

// The axes from `axis` to the last.
std::string AddTrailingAxes(Conversion& c, int64_t axis) {
  if (axis < 0) {
    Shape axes(-axis);
    std::iota(axes.begin(), axes.end(), axis);
    return c.AddInts(axes);
  }
  const std::string rank = c.Add("Size", {c.Add("Shape", {c.node.input(0)})});
  return c.Add("Range",
               {c.AddConstant(MakeScalar(axis)), rank, c.AddConstant(MakeScalar<int64_t>(1))});
}

absl::Status ExpandRmsNorm(Conversion& c) {
  const std::string x = c.node.input(0);
  const int64_t axis = c.node.op.Int("axis", -1);
  OCTET_RETURN_IF_ERROR(NormalizeAxis(axis, kMaxRank).status());
  const std::string mean = c.Add("ReduceMean", {c.Add("Mul", {x, x}), AddTrailingAxes(c, axis)});
  const std::string root =
      c.Add("Sqrt", {c.Add("Add", {mean, c.AddScalarLike(c.node.op.Float("epsilon", 1e-5F), x)})});
  c.Become("Mul", {c.Add("Div", {x, root}), c.node.input(1)});
  return absl::OkStatus();
}

// These choose among float types, and the IR computes in float32.
absl::Status DropPrecisionAttributes(Conversion& c) {
  if (c.node.Is("DequantizeLinear")) c.node.op.attributes.erase("output_dtype");
  c.node.op.attributes.erase("precision");
  c.node.op.attributes.erase("stash_type");
  return absl::OkStatus();
}

absl::Status ExpandDynamic(Conversion& c) { return ExpandDynamicLinear(c.builder(), c.node); }

absl::Status DropRequirement(Conversion& c) {
  c.Become("Identity", {c.node.input(0)});
  return absl::OkStatus();
}

// ONNX's checker cannot expand this operator without them.
absl::Status SpellOutAxes(Conversion& c) {
  c.node.op.attributes.try_emplace("axes", Shape{0, 2, 3});
  return absl::OkStatus();
}

constexpr Converter kDowngrades[] = {
    {"MeanVarianceNormalization", SpellOutAxes},
    {"DynamicLinear", ExpandDynamic},
    {"DequantizeLinear", DropPrecisionAttributes},
    {"QuantizeLinear", DropPrecisionAttributes},
    {"Range", DropPrecisionAttributes},
    {"Require", DropRequirement},
    {"RMSNormalization", ExpandRmsNorm},
    {"Swish", ExpandSwish},
};

// Since opset 22, ceil_mode leaves out a last window that would start past the input.
bool MayDropLastWindow(const Operator& op) {
  if (op.Int("ceil_mode") == 0) return false;
  const Shape kernel = op.Ints("kernel_shape");
  const auto entry = [&](const char* name, size_t index, double fallback) {
    const Shape values = op.Ints(name);
    return index < values.size() ? static_cast<double>(values[index]) : fallback;
  };
  for (size_t i = 0; i < kernel.size(); ++i) {
    const double reach = (entry("kernel_shape", i, 1) - 1) * entry("dilations", i, 1) + 1;
    if (entry("pads", kernel.size() + i, 0) + entry("strides", i, 1) > reach) return true;
  }
  return false;
}

int OpsetNeededBy(const Operator& op) {
  struct Novelty {
    std::string_view type;
    int opset;
    std::string_view attribute = "";  // If only that is new.
  };
  constexpr Novelty kNovelties[] = {
      {"Attention", 24},
      {"Attention", 25, "left_window_size"},
      {"Attention", 25, "right_window_size"},
      {"BitCast", 26},
      {"CumProd", 26},
      {"Expm1", 29},
      {"GeGLU", 29},
      {"Log1p", 29},
      {"LogCumSumExp", 29},
      {"RotaryEmbedding", 23},
      {"SwiGLU", 28},
      {"TensorScatter", 24},

      {"MeanVarianceNormalization", 29, "epsilon"},
      {"SpaceToDepth", 28, "mode"},
  };
  int opset = MayDropLastWindow(op) ? 22 : kBaseOpset;
  for (const Novelty& novelty : kNovelties) {
    if (op.type == novelty.type && (novelty.attribute.empty() || op.Has(novelty.attribute)))
      opset = std::max(opset, novelty.opset);
  }
  return opset;
}

// Subgraphs hold their own copies of the weights that they share, and each quantizes its own. The
// file needs each only once.
void HoistSharedConstants(Graph& graph, NamePool& names) {
  constexpr size_t kMinBytes = 1024;
  using Storage = std::tuple<DType, Shape, std::string_view>;
  const auto storage_of = [](const Tensor& tensor) {
    return Storage(tensor.dtype(), tensor.shape(), {tensor.data<char>(), StoredBytes(tensor)});
  };
  // The keys point into `held`.
  std::vector<Tensor> held;
  std::map<Storage, int> copies;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const auto& [name, value] : each.constants) {
      if (StoredBytes(value) >= kMinBytes) ++copies[storage_of(held.emplace_back(value))];
    }
  });
  std::map<Storage, std::string> outermost;
  for (const auto& [name, value] : graph.constants) outermost.try_emplace(storage_of(value), name);
  const std::function<void(Graph&)> hoist = [&](Graph& subgraph) {
    Renames renames;
    for (const auto& [name, value] : subgraph.constants) {
      if (StoredBytes(value) < kMinBytes || copies[storage_of(value)] < 2) continue;
      std::string& shared = outermost[storage_of(value)];
      if (shared.empty()) shared = GraphBuilder(graph, names).Constant(name, value);
      renames[name] = shared;
    }
    for (const auto& [name, shared] : renames) subgraph.constants.erase(name);
    RenameReads(subgraph, renames);
    for (Node& node : subgraph.nodes) EditSubgraphs(node, hoist);
  };
  for (Node& node : graph.nodes) EditSubgraphs(node, hoist);
}

// Runtimes want each output of a subgraph to come from a node of its own.
void GiveOutputsProducers(Graph& subgraph, NamePool& names) {
  std::unordered_set<std::string> produced;
  for (const Node& node : subgraph.nodes) produced.insert(node.outputs.begin(), node.outputs.end());
  for (Port& port : subgraph.outputs) {
    if (produced.erase(port.name) == 0)
      port.name = GraphBuilder(subgraph, names).Add("Identity", {port.name}, port.name + "/output");
  }
}

// The same for the model's outputs, which cannot be renamed.
void TurnConstantOutputsIntoNodes(Graph& graph, NamePool& names) {
  const auto old_size = std::ssize(graph.nodes);
  for (const Port& port : graph.outputs) {
    if (auto constant = graph.constants.extract(port.name))
      GraphBuilder(graph, names)
          .AddWriting({"Constant", {{"value", constant.mapped()}}}, {}, {port.name});
  }
  std::rotate(graph.nodes.begin(), graph.nodes.begin() + old_size, graph.nodes.end());
}

// ONNX's checker wants a shape on every output, and one that does not contradict the graph.
void CorrectOutputShapes(Graph& graph, const KnownShapes& shapes) {
  for (Port& port : graph.outputs) {
    const std::optional<Shape> inferred = shapes.Of(graph, port.name).shape;
    const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
    if (!inferred || (port.shape && std::ranges::equal(*port.shape, *inferred, agree))) continue;
    port.shape = inferred;
    port.dimension_names.clear();
  }
}

}  // namespace

absl::StatusOr<int> DowngradeForExport(Graph& graph) {
  const KnownShapes shapes(graph);
  CorrectOutputShapes(graph, shapes);
  NamePool names(graph);
  OCTET_RETURN_IF_ERROR(ExportBlockedWeights(graph, shapes, names));
  int opset = kBaseOpset;
  OCTET_RETURN_IF_ERROR(ConvertNodes(graph, names, [&](Conversion& c) {
    // The standard wants the last axis that PyTorch leaves out.
    if (c.node.Is("STFT") && shapes.Of(c.builder().graph(), c.node.input(0)).rank() == 2)
      c.SetInput(0, c.Add("Unsqueeze", {c.node.input(0), c.AddInts({2})}));
    if (const Converter* downgrade = FindConverter(kDowngrades, c.node.op.type))
      OCTET_RETURN_IF_ERROR(downgrade->convert(c));
    if ((FindDefinition(c.node.op.type)->traits & OpDefinition::kInternal) != 0)
      return Unsupported("the operator has no ONNX form");
    opset = std::max(opset, OpsetNeededBy(c.node.op));
    return absl::OkStatus();
  }));
  HoistSharedConstants(graph, names);
  OCTET_RETURN_IF_ERROR(EditEachGraph(graph, [&](Graph& each) {
    if (&each != &graph) GiveOutputsProducers(each, names);
    return absl::OkStatus();
  }));
  TurnConstantOutputsIntoNodes(graph, names);
  return opset;
}

}  // namespace octet::internal
