#include "tests/support/graphs.h"

#include "absl/strings/str_join.h"
#include "graph/onnx/import.h"
#include "tests/support/onnx_text.h"
#include "tests/support/status.h"

namespace octet::internal {

Graph ParseGraph(const std::string& text, int opset) {
  return Must(ImportModel(OnnxFromText(text, opset)));
}

std::string OperatorTypes(const Graph& graph) {
  return absl::StrJoin(graph.nodes, " ",
                       [](std::string* text, const Node& node) { text->append(node.op.type); });
}

}  // namespace octet::internal
