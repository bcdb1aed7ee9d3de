#include "graph/passes/widen_floats.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

#include "graph/ir/index.h"
#include "graph/passes/casts.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

constexpr const char* kTypeAttributes[] = {
    "to", "dtype", "output_dtype", "output_datatype", "precision", "stash_type"};

bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }
bool NamesHalf(const Operator& op, const char* attribute) {
  return IsHalf(static_cast<DType>(op.Int(attribute)));
}
bool IsConversion(const Node* node) {
  return node != nullptr && (node->Is("Cast") || node->Is("BitCast"));
}

bool MentionsHalf(const Graph& graph) {
  const auto port_is_half = [](const Port& port) { return IsHalf(port.dtype); };
  const auto node_makes_half = [](const Node& node) {
    return IsHalf(node.op.TensorValue("value").dtype()) ||
           std::ranges::any_of(kTypeAttributes,
                               [&](const char* name) { return NamesHalf(node.op, name); });
  };
  return std::ranges::any_of(graph.inputs, port_is_half) ||
         std::ranges::any_of(graph.outputs, port_is_half) ||
         std::ranges::any_of(graph.constants,
                             [](const auto& entry) { return IsHalf(entry.second.dtype()); }) ||
         std::ranges::any_of(graph.nodes, node_makes_half);
}

// The 16-bit values that keep their type.
std::unordered_set<std::string> FindKeptValues(const Graph& graph, bool outermost) {
  const GraphIndex index(graph);
  std::unordered_set<std::string> kept;
  const auto consider = [&](const std::string& value) {
    if ((outermost || !index.IsPinned(value)) &&
        std::ranges::all_of(index.Consumers(value), IsConversion))
      kept.insert(value);
  };
  for (const Port& port : graph.inputs) {
    if (outermost && IsHalf(port.dtype)) consider(port.name);
  }
  for (const auto& [name, value] : graph.constants) {
    if (IsHalf(value.dtype())) consider(name);
  }
  for (const Node& node : graph.nodes) {
    if (IsConversion(&node) && NamesHalf(node.op, "to")) consider(node.output());
  }
  return kept;
}

// A widened value lacks the bits that BitCast is meant to read or write.
absl::Status RefuseBitCasts(const Graph& graph, const std::unordered_set<std::string>& kept) {
  for (const Node& node : graph.nodes) {
    if (!node.Is("BitCast") || SizeOf(static_cast<DType>(node.op.Int("to"))) != 2) continue;
    const bool writes_half = NamesHalf(node.op, "to");
    if (!kept.contains(writes_half ? node.output() : node.input(0)))
      return Unsupported(Describe(node),
                         ": BitCast inside a 16-bit float computation is not supported");
  }
  return absl::OkStatus();
}

void WidenInterior(Graph& graph, const std::unordered_set<std::string>& kept) {
  for (auto& [name, value] : graph.constants) {
    if (IsHalf(value.dtype()) && !kept.contains(name)) value = Cast(value, DType::kFloat32);
  }
  for (Node& node : graph.nodes) {
    if (kept.contains(node.output())) continue;
    for (const char* name : kTypeAttributes) {
      if (NamesHalf(node.op, name)) node.op.Set(name, static_cast<int64_t>(DType::kFloat32));
    }
    if (const Tensor value = node.op.TensorValue("value"); IsHalf(value.dtype()))
      node.op.Set("value", Cast(value, DType::kFloat32));
  }
}

void CastAtPorts(Graph& graph, const std::unordered_set<std::string>& kept, NamePool& names) {
  const auto needs_cast = [&](const Port& port) {
    return IsHalf(port.dtype) && !kept.contains(port.name);
  };
  std::vector<Node> nodes = TakeNodes(graph);
  GraphBuilder builder(graph, names);
  Renames wide;
  for (const Port& port : graph.inputs) {
    if (needs_cast(port))
      wide[port.name] = builder.Add(CastTo(DType::kFloat32), {port.name}, port.name + "/float32");
  }
  std::vector<const Port*> narrowed;
  for (const Port& port : graph.outputs) {
    if (!needs_cast(port) || wide.contains(port.name)) continue;
    narrowed.push_back(&port);
    wide[port.name] = names.Take(port.name + "/float32");
    if (auto constant = graph.constants.extract(port.name))
      graph.constants[wide[port.name]] = constant.mapped();
  }
  for (Node& node : nodes) {
    RenameReads(node, wide);
    for (std::string& value : node.outputs) {
      if (wide.contains(value)) value = wide[value];
    }
    graph.nodes.push_back(std::move(node));
  }
  for (const Port* port : narrowed)
    builder.AddWriting(CastTo(port->dtype), {wide[port->name]}, {port->name});
}

void WidenPorts(std::vector<Port>& ports) {
  for (Port& port : ports) {
    if (IsHalf(port.dtype)) port.dtype = DType::kFloat32;
  }
}

}  // namespace

absl::Status WidenFloats(Graph& graph, NamePool& names) {
  return EditEachGraph(graph, [&](Graph& each) {
    if (!MentionsHalf(each)) return absl::OkStatus();
    const bool outermost = &each == &graph;
    const std::unordered_set<std::string> kept = FindKeptValues(each, outermost);
    OCTET_RETURN_IF_ERROR(RefuseBitCasts(each, kept));
    WidenInterior(each, kept);
    if (outermost) {
      CastAtPorts(each, kept, names);
    } else {
      WidenPorts(each.inputs);
      WidenPorts(each.outputs);
    }
    return absl::OkStatus();
  });
}

}  // namespace octet::internal
