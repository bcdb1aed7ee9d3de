#include "graph/passes/rewriter.h"

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <utility>

#include "graph/passes/dead_code.h"

namespace octet::internal {
namespace {

struct ByteAppender {
  void Bytes(const void* data, size_t size) const {
    absl::StrAppend(&key, size, ":", std::string_view(static_cast<const char*>(data), size));
  }
  void operator()(const std::string& text) const { Bytes(text.data(), text.size()); }
  void operator()(const Subgraph& graph) const {
    (*this)(reinterpret_cast<uintptr_t>(graph.get()));
  }
  void operator()(const Tensor& tensor) const {
    (*this)(Describe(tensor));
    Bytes(tensor.data(), tensor.bytes());
  }
  template <typename T>
  void operator()(const std::vector<T>& values) const {
    (*this)(values.size());
    for (const T& value : values) (*this)(value);
  }
  template <typename T>
  void operator()(const T& number) const {
    Bytes(&number, sizeof(T));
  }

  std::string& key;
};

}  // namespace

bool RunEverywhere(Graph& graph, PassContext& context, const Pass& pass) {
  bool changed = false;
  for (Node& node : graph.nodes) {
    EditSubgraphs(node,
                  [&](Graph& subgraph) { changed |= RunEverywhere(subgraph, context, pass); });
  }
  if (!pass(graph, context)) return changed;
  // A subgraph may now read a constant in the place of the value that it captured.
  for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, context.names);
  return true;
}

bool RewriteEverywhere(Graph& graph, PassContext& context, const Rewriter::Rule& rule) {
  return RunEverywhere(graph, context, [&](Graph& each, PassContext&) {
    return Rewriter::Run(each, context, rule);
  });
}

bool Rewriter::Run(Graph& graph, PassContext& context, const Rule& rule) {
  Rewriter rewriter(graph, context);
  bool changed = false;
  for (Node& node : graph.nodes) {
    RenameReads(node, rewriter.forwarded_);
    changed |= rule(rewriter, node);
    ++rewriter.position_;
  }
  if (!changed) return false;
  rewriter.index_.reset();
  rewriter.InsertAddedNodes();
  RemoveDeadCode(graph);
  return true;
}

void Rewriter::InsertAddedNodes() {
  if (added_.nodes.empty()) return;
  std::vector<Node> nodes = TakeNodes(graph_);
  for (size_t i = 0, next = 0; i < nodes.size(); ++i) {
    for (; next < added_positions_.size() && added_positions_[next] == i; ++next)
      graph_.nodes.push_back(std::move(added_.nodes[next]));
    graph_.nodes.push_back(std::move(nodes[i]));
  }
}

const GraphIndex& Rewriter::index() const { return index_ ? *index_ : index_.emplace(graph_); }

const Node* Rewriter::Producer(const std::string& value, std::string_view type) const {
  return index().Producer(value, type);
}

const Node* Rewriter::SoleProducer(const std::string& value, std::string_view type) const {
  return index().SoleConsumer(value) != nullptr ? Producer(value, type) : nullptr;
}

const Tensor* Rewriter::Floats(const std::string& value) const {
  const Tensor* constant = Constant(value);
  return constant != nullptr && constant->dtype() == DType::kFloat32 ? constant : nullptr;
}

std::optional<float> Rewriter::Scalar(const std::string& value) const {
  if (const Tensor* constant = Floats(value))
    return constant->size() == 1 ? std::optional(*constant->data<float>()) : std::nullopt;
  const Node* dequantize = Producer(value, "DequantizeLinear");
  if (dequantize == nullptr) return std::nullopt;
  float parts[3] = {};
  for (size_t i = 0; i < dequantize->inputs.size(); ++i) {
    const Tensor* part = i == 1 ? Floats(dequantize->inputs[i]) : Constant(dequantize->inputs[i]);
    if (part == nullptr || part->size() != 1) return std::nullopt;
    parts[i] = ToFloats(*part)[0];
  }
  return (parts[0] - parts[2]) * parts[1];
}

std::optional<float> Rewriter::ScalarOperand(const Node& node, size_t operand) const {
  const std::optional<float> scalar =
      node.inputs.size() == 2 ? Scalar(node.inputs[operand]) : std::nullopt;
  if (!scalar) return std::nullopt;
  const int rank = Info(node.inputs[operand]).rank();
  return rank == 0 || (rank > 0 && rank <= Info(node.inputs[1 - operand]).rank()) ? scalar
                                                                                  : std::nullopt;
}

std::string Rewriter::Add(Operator op, std::vector<std::string> inputs) {
  const std::string hint = absl::StrCat(graph_.nodes[position_].name, "/", op.type);
  std::string output =
      GraphBuilder(added_, context_.names).Add(std::move(op), std::move(inputs), hint);
  added_positions_.push_back(position_);
  context_.shapes.AddOutputs(graph_, added_.nodes.back());
  return output;
}

std::string Rewriter::AddInPlaceOf(Node& node, Operator op, std::vector<std::string> inputs) {
  std::string output = Add(std::move(op), std::move(inputs));
  std::swap(node.name, added_.nodes.back().name);
  std::swap(node.origins, added_.nodes.back().origins);
  return output;
}

std::string Rewriter::AddConstant(Tensor value) {
  return GraphBuilder(graph_, context_.names)
      .Constant(graph_.nodes[position_].name + "/constant", std::move(value));
}

void Rewriter::SetConstantInput(const Node& reader, size_t input, Tensor value) {
  const std::string& name = reader.input(input);
  if (!name.empty() && index().Consumers(name).size() <= 1 && !index().IsPinned(name) &&
      std::ranges::count(reader.inputs, name) == 1) {
    graph_.constants[name] = std::move(value);
    return;
  }
  const std::string hint = name.empty() ? reader.name + "/bias" : name;
  std::vector<std::string>& inputs = Mutable(reader).inputs;
  inputs.resize(std::max(inputs.size(), input + 1));
  inputs[input] = GraphBuilder(graph_, context_.names).Constant(hint, std::move(value));
}

bool Rewriter::Replace(Node& node, Operator op, std::vector<std::string> inputs,
                       const std::vector<const Node*>& parts) {
  for (const Node* part : parts) {
    if (part == &node) continue;
    // Moving the longer list keeps a long chain of merges linear.
    std::vector<std::string> origins = std::exchange(Mutable(*part).origins, {});
    if (origins.size() > node.origins.size()) std::swap(origins, node.origins);
    std::ranges::move(origins, std::back_inserter(node.origins));
    node.origins.push_back(part->name);
  }
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  return true;
}

bool Rewriter::Forward(Node& node, std::vector<std::string> values) {
  const auto is_pinned = [&](const std::string& value) { return index().IsPinned(value); };
  if (std::ranges::any_of(node.outputs, is_pinned)) {
    return node.outputs.size() == 1 && !node.Is("Identity") &&
           Replace(node, "Identity", std::move(values));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (!node.outputs[i].empty()) forwarded_[node.outputs[i]] = values[i];
  }
  return true;
}

std::string Fingerprint(const Operator& op) {
  std::string key;
  const ByteAppender append{key};
  append(op.type);
  for (const auto& [name, value] : op.attributes) {
    append(name);
    std::visit(append, value);
  }
  return key;
}

}  // namespace octet::internal
