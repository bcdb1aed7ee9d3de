#include "graph/ir/printer.h"

#include <type_traits>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace octet::internal {
namespace {

constexpr int64_t kMaxPrintedElements = 8;

std::string FormatTensor(const Tensor& tensor) {
  if (tensor.size() > kMaxPrintedElements) return Describe(tensor);
  const std::string values = IsFloat(tensor.dtype()) ? absl::StrJoin(ToFloats(tensor), ",")
                                                     : absl::StrJoin(ToInts(tensor), ",");
  return absl::StrCat(Describe(tensor), "{", values, "}");
}

struct AttributeFormatter {
  std::string operator()(const Tensor& value) const { return FormatTensor(value); }
  std::string operator()(const Subgraph& value) const {
    return absl::StrReplaceAll(ToString(*value), {{"\n", "\n  "}});
  }
  template <typename T>
  std::string operator()(const std::vector<T>& values) const {
    return absl::StrCat("[", absl::StrJoin(values, ","), "]");
  }
  template <typename T>
  std::string operator()(const T& value) const {
    return absl::StrCat(value);
  }
};

std::string FormatPorts(const std::vector<Port>& ports) {
  return absl::StrJoin(ports, ", ", [](std::string* text, const Port& port) {
    absl::StrAppend(text, Describe(port), " ", port.name);
  });
}

}  // namespace

std::string ToString(const Graph& graph, const Node& node) {
  std::string attributes =
      absl::StrJoin(node.op.attributes, ", ", [](std::string* text, const auto& entry) {
        absl::StrAppend(text, entry.first, "=", std::visit(AttributeFormatter(), entry.second));
      });
  if (!attributes.empty()) attributes = absl::StrCat("<", attributes, ">");
  const std::string inputs =
      absl::StrJoin(node.inputs, ", ", [&](std::string* text, const std::string& value) {
        text->append(value);
        if (const Tensor* constant = graph.Constant(value))
          absl::StrAppend(text, ":", FormatTensor(*constant));
      });
  return absl::StrCat(absl::StrJoin(node.outputs, ", "), " = ", node.op.type, attributes, "(",
                      inputs, ")");
}

std::string ToString(const Graph& graph) {
  std::string text = absl::StrCat(graph.name, " (", FormatPorts(graph.inputs), ") => (",
                                  FormatPorts(graph.outputs), ") {\n");
  for (const Node& node : graph.nodes) absl::StrAppend(&text, "  ", ToString(graph, node), "\n");
  return text + "}";
}

}  // namespace octet::internal
