#include "graph/ir/verifier.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "graph/base/limits.h"
#include "graph/ir/name_numbers.h"

namespace octet::internal {
namespace {

// In the order of Attribute's alternatives.
constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kAttributeTypes = {
    "int", "float", "string", "ints", "floats", "strings", "tensor", "graph"};

absl::Status CheckArity(const Graph& body, size_t inputs, size_t outputs) {
  OCTET_REQUIRE(body.inputs.size() == inputs && body.outputs.size() == outputs, "subgraph '",
                body.name, "' has ", body.inputs.size(), " inputs and ", body.outputs.size(),
                " outputs where ", inputs, " and ", outputs, " are needed");
  return absl::OkStatus();
}

absl::Status CheckControlFlow(const Node& node) {
  const size_t outputs = node.outputs.size();
  if (node.Is("If")) {
    OCTET_RETURN_IF_ERROR(CheckArity(*node.op.GraphValue("then_branch"), 0, outputs));
    return CheckArity(*node.op.GraphValue("else_branch"), 0, outputs);
  }
  if (node.Is("Loop")) {
    const size_t inputs = std::max<size_t>(node.inputs.size(), 2);
    OCTET_REQUIRE(outputs >= inputs - 2, "it has fewer outputs than loop-carried values");
    for (size_t i = 2; i < inputs; ++i)
      OCTET_REQUIRE(!node.inputs[i].empty(), "input ", i, " is missing");
    return CheckArity(*node.op.GraphValue("body"), inputs, outputs + 1);
  }
  if (node.Is("Scan")) {
    const int64_t scanned = node.op.Int("num_scan_inputs");
    OCTET_REQUIRE(scanned > 0 && scanned <= std::ssize(node.inputs) &&
                      outputs + scanned >= node.inputs.size(),
                  "num_scan_inputs does not suit its inputs and outputs");
    OCTET_REQUIRE(std::ranges::count(node.inputs, "") == 0, "an input is missing");
    return CheckArity(*node.op.GraphValue("body"), node.inputs.size(), outputs);
  }
  return absl::OkStatus();
}

class Verifier {
 public:
  explicit Verifier(const Graph& outermost)
      : values_(outermost.nodes.size() + outermost.constants.size()),
        node_names_(outermost.nodes.size()) {}

  absl::Status CheckGraph(const Graph& graph) {
    OCTET_REQUIRE(open_graphs_.size() <= kMaxGraphNesting, "subgraphs nest deeper than ",
                  kMaxGraphNesting);
    open_graphs_.push_back(&graph);
    for (const Port& port : graph.inputs) OCTET_RETURN_IF_ERROR(Define(port.name));
    for (const auto& [name, value] : graph.constants) {
      OCTET_REQUIRE(value.defined() && (HasData(value) || value.size() == 0), "constant '", name,
                    "' has no data");
      OCTET_RETURN_IF_ERROR(Define(name));
    }
    for (const Node& node : graph.nodes) {
      if (absl::Status status = CheckNode(node); !status.ok())
        return WithContext(status, Describe(node));
    }
    for (const Port& port : graph.outputs)
      OCTET_RETURN_IF_ERROR(WithContext(CheckRead(port.name), "graph output"));
    open_graphs_.pop_back();
    return absl::OkStatus();
  }

 private:
  absl::Status Define(std::string_view value) {
    OCTET_REQUIRE(!value.empty(), "a value has no name");
    OCTET_REQUIRE(values_.Add(value).second, "value '", value, "' is defined twice");
    owners_.push_back(open_graphs_.back());
    return absl::OkStatus();
  }

  absl::Status CheckRead(std::string_view value) const {
    const int number = values_.Find(value);
    OCTET_REQUIRE(number >= 0 && std::ranges::count(open_graphs_, owners_[number]) > 0, "value '",
                  value, "' is not defined before its use");
    OCTET_REQUIRE(
        owners_[number] == open_graphs_.back() || owners_[number]->Constant(value) == nullptr,
        "constant '", value, "' belongs to an outer graph");
    return absl::OkStatus();
  }

  absl::Status CheckNode(const Node& node) {
    OCTET_REQUIRE(!node.name.empty() && node_names_.Add(node.name).second,
                  "its name is empty or not unique");
    OCTET_REQUIRE(std::ssize(node_names_) <= kMaxNodes, "the model has more than ", kMaxNodes,
                  " nodes");
    OCTET_RETURN_IF_ERROR(CheckAgainstDefinition(node));
    for (const std::string& value : node.inputs) {
      if (!value.empty()) OCTET_RETURN_IF_ERROR(CheckRead(value));
    }
    for (const auto& [name, attribute] : node.op.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute))
        OCTET_RETURN_IF_ERROR(CheckGraph(**subgraph));
    }
    for (const std::string& value : node.outputs) {
      if (!value.empty()) OCTET_RETURN_IF_ERROR(Define(value));
    }
    return absl::OkStatus();
  }

  std::vector<const Graph*> open_graphs_;  // Outermost first.
  NameNumbers values_;
  std::vector<const Graph*> owners_;  // By value.
  NameNumbers node_names_;
};

}  // namespace

absl::Status CheckAttributes(const Operator& op, std::string_view declared) {
  std::vector<std::string_view> allowed;
  for (std::string_view entry : absl::StrSplit(declared, ' ', absl::SkipEmpty())) {
    const bool required = entry.ends_with('!');
    if (required) entry.remove_suffix(1);
    const std::string_view name = allowed.emplace_back(entry.substr(0, entry.find(':')));
    const std::string_view type = entry.substr(name.size() + 1);
    const auto found = op.attributes.find(name);
    if (found == op.attributes.end()) {
      OCTET_REQUIRE(!required, "attribute '", name, "' is missing");
      continue;
    }
    const std::string_view actual = kAttributeTypes[found->second.index()];
    OCTET_REQUIRE(actual == type, "attribute '", name, "' has type ", actual, ", not ", type);
  }
  for (const auto& [name, value] : op.attributes) {
    if (std::ranges::find(allowed, name) == allowed.end())
      return Unsupported("attribute '", name, "' is not supported");
  }
  return absl::OkStatus();
}

absl::Status CheckAgainstDefinition(const Node& node) {
  const OpDefinition* definition = FindDefinition(node.op.type);
  if (definition == nullptr) return Unsupported("the operator is not supported");
  for (int i = 0; i < definition->min_inputs; ++i)
    OCTET_REQUIRE(!node.input(i).empty(), "input ", i, " is missing");
  OCTET_REQUIRE(std::ssize(node.inputs) <= definition->max_inputs, "it has ", node.inputs.size(),
                " inputs, and at most ", definition->max_inputs, " are allowed");
  OCTET_REQUIRE(!node.outputs.empty(), "it has no output");
  OCTET_REQUIRE(std::ssize(node.outputs) <= definition->max_outputs, "it has ", node.outputs.size(),
                " outputs, and at most ", definition->max_outputs, " are allowed");
  OCTET_RETURN_IF_ERROR(CheckAttributes(node.op, definition->attributes));
  return CheckControlFlow(node);
}

absl::Status Verify(const Graph& graph) { return Verifier(graph).CheckGraph(graph); }

}  // namespace octet::internal
