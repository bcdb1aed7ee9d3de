#include "graph/ir/graph.h"

#include <unordered_set>
#include <utility>

namespace octet::internal {

Node::Node(std::string name, Operator op, std::vector<std::string> inputs,
           std::vector<std::string> outputs)
    : name(std::move(name)),
      op(std::move(op)),
      inputs(std::move(inputs)),
      outputs(std::move(outputs)) {}
Node::Node(const Node&) = default;
Node::Node(Node&&) noexcept = default;
Node& Node::operator=(const Node&) = default;
Node& Node::operator=(Node&&) noexcept = default;
Node::~Node() = default;

const std::string& Node::input(size_t index) const {
  static const std::string omitted;
  return index < inputs.size() ? inputs[index] : omitted;
}

void Node::Absorb(const Node& other) {
  if (other.name != name) origins.push_back(other.name);
  origins.insert(origins.end(), other.origins.begin(), other.origins.end());
}

Graph::Graph(const Graph&) = default;
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(const Graph&) = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

const Tensor* Graph::Constant(std::string_view value) const {
  const auto found = constants.find(value);
  return found == constants.end() ? nullptr : &found->second;
}

std::string Describe(const Node& node) {
  return absl::StrCat("node '", node.name, "' (", node.op.type, ")");
}

std::string Describe(const Port& port) {
  std::string text(Name(port.dtype));
  if (!port.shape) return text + "[any shape]";
  text += "[";
  for (size_t i = 0; i < port.shape->size(); ++i) {
    const int64_t extent = (*port.shape)[i];
    const bool named = i < port.dimension_names.size() && !port.dimension_names[i].empty();
    if (i > 0) text += ",";
    if (extent >= 0) {
      text += std::to_string(extent);
    } else {
      text += named ? port.dimension_names[i] : "?";
    }
  }
  return text + "]";
}

std::vector<std::string> CapturedValues(const Graph& subgraph) {
  std::unordered_set<std::string> known;
  std::vector<std::string> captured;
  const auto read = [&](const std::string& value) {
    if (subgraph.Constant(value) == nullptr && known.insert(value).second)
      captured.push_back(value);
  };
  for (const Port& port : subgraph.inputs) known.insert(port.name);
  for (const Node& node : subgraph.nodes) {
    for (const std::string& value : ValuesRead(node)) read(value);
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Port& port : subgraph.outputs) read(port.name);
  return captured;
}

std::vector<std::string> ValuesRead(const Node& node) {
  std::vector<std::string> values = node.inputs;
  std::erase(values, "");
  for (const auto& [name, attribute] : node.op.attributes) {
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) {
      for (std::string& value : CapturedValues(**subgraph)) values.push_back(std::move(value));
    }
  }
  return values;
}

std::vector<Tensor> ConstantInputs(const Graph& graph, const Node& node) {
  std::vector<Tensor> tensors(node.inputs.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Tensor* constant = graph.Constant(node.inputs[i]);
    tensors[i] = constant != nullptr ? *constant : Placeholder(DType::kFloat32, {});
  }
  return tensors;
}

void ForEachGraph(const Graph& graph, const std::function<void(const Graph&)>& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.op.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) ForEachGraph(**subgraph, visit);
    }
  }
}

absl::Status EditEachGraph(Graph& graph, const std::function<absl::Status(Graph&)>& edit) {
  for (Node& node : graph.nodes) {
    for (auto& [name, attribute] : node.op.attributes) {
      if (auto* subgraph = std::get_if<Subgraph>(&attribute)) {
        auto copy = std::make_shared<Graph>(**subgraph);
        OCTET_RETURN_IF_ERROR(EditEachGraph(*copy, edit));
        *subgraph = std::move(copy);
      }
    }
  }
  return edit(graph);
}

}  // namespace octet::internal
