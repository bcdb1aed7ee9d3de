#include "graph/onnx/graph_reader.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/base/limits.h"
#include "graph/ir/index.h"
#include "graph/ir/name_numbers.h"
#include "graph/onnx/fields.h"
#include "graph/onnx/functions.h"
#include "graph/onnx/upgrade.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

// Whether a name of the file still waits for its value, and for its node.
struct Unclaimed {
  bool value = false;
  bool node = false;
};

struct Scope;

// The call whose function is being inlined.
struct Call {
  const onnx_NodeProto* node;
  const onnx_FunctionProto* function;
  const Scope* caller;
  std::string prefix;
};

// The names that a graph or a function body defines.
struct Scope {
  const Scope* parent = nullptr;
  const Call* call = nullptr;
  int depth = 0;
  NameMap<std::string> values;   // From the file's names to the IR's.
  NameMap<std::string> results;  // The caller's names for a function's outputs.

  absl::StatusOr<std::string> Resolve(std::string_view name) const {
    if (name.empty()) return "";
    if (const std::string* found = values.Find(name)) return *found;
    OCTET_REQUIRE(parent != nullptr, "value '", name,
                  "' is not defined by any input, initializer or node");
    return parent->Resolve(name);
  }
};

const onnx_AttributeProto* FindAttribute(std::span<const onnx_AttributeProto* const> attributes,
                                         std::string_view name) {
  for (const auto* attribute : attributes) {
    if (View(onnx_AttributeProto_name(attribute)) == name) return attribute;
  }
  return nullptr;
}

// Follows references to the attributes of calls. The attribute is null if the caller left it out.
std::pair<const onnx_AttributeProto*, const Scope*> Dereference(
    const onnx_AttributeProto* attribute, const Scope& scope) {
  const std::string_view reference = View(onnx_AttributeProto_ref_attr_name(attribute));
  if (reference.empty() || scope.call == nullptr) return {attribute, &scope};
  const Call& call = *scope.call;
  if (const auto* given = FindAttribute(Repeated(onnx_NodeProto_attribute, call.node), reference)) {
    if (const auto found = Dereference(given, *call.caller); found.first != nullptr) return found;
  }
  return {FindAttribute(Repeated(onnx_FunctionProto_attribute_proto, call.function), reference),
          &scope};
}

std::string QualifiedType(const onnx_NodeProto* node) {
  const std::string_view domain = View(onnx_NodeProto_domain(node));
  const std::string_view type = View(onnx_NodeProto_op_type(node));
  return domain.empty() || domain == "ai.onnx" ? std::string(type)
                                               : absl::StrCat(domain, ".", type);
}

// Keeps the order of nodes that are sorted already.
absl::Status SortNodes(Graph& graph) {
  const GraphIndex index(graph);
  std::vector<int> waiting(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const std::string& value : node.outputs) {
      for (const Node* reader : index.Consumers(value)) ++waiting[index.PositionOf(*reader)];
    }
  }
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < waiting.size(); ++i) {
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  while (!ready.empty()) {
    const Node& node = sorted.emplace_back(std::move(graph.nodes[ready.top()]));
    ready.pop();
    for (const std::string& value : node.outputs) {
      for (const Node* reader : index.Consumers(value)) {
        if (--waiting[index.PositionOf(*reader)] == 0) ready.push(index.PositionOf(*reader));
      }
    }
  }
  for (size_t i = 0; i < waiting.size(); ++i)
    OCTET_REQUIRE(waiting[i] == 0, Describe(graph.nodes[i]), " depends on a cycle of nodes");
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

std::string_view RemedyFor(const std::set<std::string>& missing_operators) {
  for (const std::string& type : missing_operators) {
    if (type.starts_with("com.microsoft.nchwc."))
      return "use the model from before ONNX Runtime laid it out for one CPU, or save it at the "
             "level ORT_ENABLE_EXTENDED";
  }
  return missing_operators == std::set<std::string>{"ai.onnx.ml.ZipMap"}
             ? "convert the model with skl2onnx's option zipmap=False"
             : "export the model without them";
}

class GraphReader {
 public:
  GraphReader(const onnx_ModelProto* model, TensorReader& tensors, NamePool& names)
      : functions_(model), tensors_(tensors), names_(names) {}

  absl::StatusOr<Graph> ReadOutermost(const onnx_GraphProto* proto) {
    OCTET_RETURN_IF_ERROR(functions_.CheckExpansion(Repeated(onnx_GraphProto_node, proto)));
    ReserveNames(proto);
    FindMissingOperators(Repeated(onnx_GraphProto_node, proto));
    if (!missing_.empty()) {
      return Unsupported("unsupported operators: ", absl::StrJoin(missing_, ", "), "; ",
                         RemedyFor(missing_));
    }
    Scope scope;
    return Read(proto, scope);
  }

 private:
  // Keeps generated names away from those that the file uses anywhere.
  void ReserveNames(const onnx_GraphProto* graph) {
    const auto reserve = [&](upb_StringView text, bool Unclaimed::* use) {
      const std::string_view name = View(text);
      if (name.empty()) return;
      Unclaimed& unclaimed = unclaimed_[name];
      if (!unclaimed.value && !unclaimed.node) names_.Take(std::string(name));
      unclaimed.*use = true;
    };
    for (const auto* input : Repeated(onnx_GraphProto_input, graph))
      reserve(onnx_ValueInfoProto_name(input), &Unclaimed::value);
    for (const auto* tensor : Repeated(onnx_GraphProto_initializer, graph))
      reserve(onnx_TensorProto_name(tensor), &Unclaimed::value);
    for (const auto* node : Repeated(onnx_GraphProto_node, graph)) {
      reserve(onnx_NodeProto_name(node), &Unclaimed::node);
      for (upb_StringView output : Repeated(onnx_NodeProto_output, node))
        reserve(output, &Unclaimed::value);
      for (const auto* attribute : Repeated(onnx_NodeProto_attribute, node)) {
        if (const auto* subgraph = onnx_AttributeProto_g(attribute)) ReserveNames(subgraph);
      }
    }
  }

  void FindMissingOperators(NodeProtos nodes) {
    for (const auto* node : nodes) {
      if (const auto* function = functions_.Find(node)) {
        if (visited_functions_.insert(function).second)
          FindMissingOperators(Repeated(onnx_FunctionProto_node, function));
      } else if (const std::string type = QualifiedType(node);
                 type != "Constant" && !CanImport(type)) {
        missing_.insert(type.empty() ? "(no type)" : type);
      }
      for (const auto* attribute : Repeated(onnx_NodeProto_attribute, node)) {
        if (const auto* subgraph = onnx_AttributeProto_g(attribute))
          FindMissingOperators(Repeated(onnx_GraphProto_node, subgraph));
      }
    }
  }

  // The first to claim a name of the file keeps it.
  std::string Claim(std::string_view name, const Scope& scope, bool Unclaimed::* use) {
    if (scope.call != nullptr) return names_.Take(absl::StrCat(scope.call->prefix, "/", name));
    const bool is_first = std::exchange(unclaimed_[name].*use, false);
    return is_first ? std::string(name) : names_.Take(std::string(name));
  }

  absl::StatusOr<std::string> Define(std::string_view name, Scope& scope) {
    OCTET_REQUIRE(!name.empty(), "an input or initializer has no name");
    OCTET_REQUIRE(scope.values.Find(name) == nullptr, "value '", name, "' is defined twice");
    const std::string* result = scope.results.Find(name);
    return scope.values[name] = result != nullptr ? *result : Claim(name, scope, &Unclaimed::value);
  }

  absl::Status ReadInitializers(const onnx_GraphProto* proto, Scope& scope, Graph& graph) {
    for (const auto* tensor : Repeated(onnx_GraphProto_initializer, proto)) {
      OCTET_ASSIGN_OR_RETURN(const std::string name,
                             Define(View(onnx_TensorProto_name(tensor)), scope));
      OCTET_ASSIGN_OR_RETURN(graph.constants[name], tensors_.Read(tensor));
    }
    for (const auto* sparse : Repeated(onnx_GraphProto_sparse_initializer, proto)) {
      OCTET_ASSIGN_OR_RETURN(Tensor dense, tensors_.Read(sparse));
      const auto* values = onnx_SparseTensorProto_values(sparse);
      OCTET_ASSIGN_OR_RETURN(const std::string name,
                             Define(View(onnx_TensorProto_name(values)), scope));
      graph.constants[name] = std::move(dense);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Graph> Read(const onnx_GraphProto* proto, Scope& scope) {
    Graph graph;
    graph.name = View(onnx_GraphProto_name(proto));
    graph.nodes.reserve(Repeated(onnx_GraphProto_node, proto).size());
    OCTET_RETURN_IF_ERROR(ReadInitializers(proto, scope, graph));
    for (const auto* input : Repeated(onnx_GraphProto_input, proto)) {
      const std::string_view name = View(onnx_ValueInfoProto_name(input));
      const std::string* defined = scope.values.Find(name);
      if (defined != nullptr && graph.Constant(*defined) != nullptr) continue;
      OCTET_ASSIGN_OR_RETURN(Port port, WithContext(ReadPort(input, scope.depth > 0),
                                                    absl::StrCat("input '", name, "'")));
      OCTET_ASSIGN_OR_RETURN(port.name, Define(name, scope));
      graph.inputs.push_back(std::move(port));
    }
    OCTET_RETURN_IF_ERROR(ReadNodes(Repeated(onnx_GraphProto_node, proto), scope, graph));
    for (const auto* output : Repeated(onnx_GraphProto_output, proto)) {
      const std::string_view name = View(onnx_ValueInfoProto_name(output));
      OCTET_ASSIGN_OR_RETURN(Port port, WithContext(ReadPort(output, scope.depth > 0),
                                                    absl::StrCat("output '", name, "'")));
      OCTET_ASSIGN_OR_RETURN(port.name, WithContext(scope.Resolve(name), "graph output"));
      graph.outputs.push_back(std::move(port));
    }
    OCTET_RETURN_IF_ERROR(SortNodes(graph));
    for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, names_);
    return graph;
  }

  absl::Status ReadNodes(NodeProtos nodes, Scope& scope, Graph& graph) {
    // Checked again here because a subgraph passed to a function is read once for each use.
    node_count_ += std::ssize(nodes) + 1;
    OCTET_REQUIRE(node_count_ <= 2 * kMaxNodes && scope.depth <= kMaxGraphNesting,
                  "inlining the model's functions passes the limits on nodes and nesting");
    for (const auto* node : nodes) {
      for (upb_StringView output : Repeated(onnx_NodeProto_output, node)) {
        if (output.size > 0) OCTET_RETURN_IF_ERROR(Define(View(output), scope).status());
      }
    }
    for (const auto* proto : nodes) {
      Node node;
      node.op.type = QualifiedType(proto);
      const std::string_view name = View(onnx_NodeProto_name(proto));
      node.name = name.empty() ? names_.Take(absl::StrCat(node.op.type, "_", position_))
                               : Claim(name, scope, &Unclaimed::node);
      ++position_;
      if (absl::Status status = ReadNode(proto, scope, node, graph); !status.ok())
        return WithContext(status, Describe(node));
    }
    return absl::OkStatus();
  }

  // Moves from `node` only on success.
  absl::Status ReadNode(const onnx_NodeProto* proto, const Scope& scope, Node& node, Graph& graph) {
    for (upb_StringView input : Repeated(onnx_NodeProto_input, proto)) {
      OCTET_ASSIGN_OR_RETURN(node.inputs.emplace_back(), scope.Resolve(View(input)));
    }
    for (upb_StringView output : Repeated(onnx_NodeProto_output, proto)) {
      OCTET_ASSIGN_OR_RETURN(node.outputs.emplace_back(), scope.Resolve(View(output)));
    }
    if (const auto* function = functions_.Find(proto))
      return Inline({proto, function, &scope, node.name}, node, graph);
    OCTET_RETURN_IF_ERROR(ReadAttributes(proto, scope, node.op));
    if (std::ranges::all_of(node.outputs, &std::string::empty)) return absl::OkStatus();
    if (node.Is("Constant")) {
      OCTET_REQUIRE(node.outputs.size() == 1, "a Constant has one output");
      OCTET_ASSIGN_OR_RETURN(graph.constants[node.output()], ConstantValue(node.op));
    } else {
      graph.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

  absl::Status ReadAttributes(const onnx_NodeProto* proto, const Scope& scope, Operator& op) {
    for (const auto* written : Repeated(onnx_NodeProto_attribute, proto)) {
      const std::string_view name = View(onnx_AttributeProto_name(written));
      const auto [attribute, home] = Dereference(written, scope);
      if (attribute == nullptr) continue;
      if (const auto* subgraph = onnx_AttributeProto_g(attribute)) {
        Scope inner{.parent = home, .call = home->call, .depth = scope.depth + 1};
        OCTET_ASSIGN_OR_RETURN(Graph body, Read(subgraph, inner));
        op.Set(name, std::make_shared<const Graph>(std::move(body)));
      } else {
        absl::StatusOr<Attribute> value = ReadAttribute(attribute, tensors_);
        if (!value.ok()) return WithContext(value.status(), absl::StrCat("attribute '", name, "'"));
        op.Set(name, *std::move(value));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Inline(const Call& call, const Node& node, Graph& graph) {
    const auto inputs = Repeated(onnx_FunctionProto_input, call.function);
    const auto outputs = Repeated(onnx_FunctionProto_output, call.function);
    OCTET_REQUIRE(node.inputs.size() <= inputs.size() && node.outputs.size() <= outputs.size(),
                  "it has more inputs or outputs than its function");
    Scope body{.call = &call, .depth = call.caller->depth + 1};
    for (size_t i = 0; i < inputs.size(); ++i) body.values[View(inputs[i])] = node.input(i);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) body.results[View(outputs[i])] = node.outputs[i];
    }
    OCTET_RETURN_IF_ERROR(ReadNodes(Repeated(onnx_FunctionProto_node, call.function), body, graph));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      OCTET_ASSIGN_OR_RETURN(const std::string result, body.Resolve(View(outputs[i])));
      if (result != node.outputs[i])
        GraphBuilder(graph, names_).AddWriting("Identity", {result}, {node.outputs[i]});
    }
    return absl::OkStatus();
  }

  FunctionTable functions_;
  TensorReader& tensors_;
  NamePool& names_;
  NameMap<Unclaimed> unclaimed_;
  std::unordered_set<const onnx_FunctionProto*> visited_functions_;
  std::set<std::string> missing_;
  int64_t node_count_ = 0;
  int64_t position_ = 0;
};

}  // namespace

absl::StatusOr<Graph> ReadGraph(const onnx_ModelProto* model, TensorReader& tensors,
                                NamePool& names) {
  return GraphReader(model, tensors, names).ReadOutermost(onnx_ModelProto_graph(model));
}

}  // namespace octet::internal
