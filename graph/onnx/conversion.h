// Rewriting one node as others, on the way in from ONNX or out to it.
#ifndef OCTET_GRAPH_ONNX_CONVERSION_H_
#define OCTET_GRAPH_ONNX_CONVERSION_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/builder.h"

namespace octet::internal {

// Edits `node` in place, and puts the nodes that it adds before it. To put nodes after it, Then
// makes the result so far an intermediate value.
class Conversion {
 public:
  Conversion(GraphBuilder& builder, Node& node) : node(node), builder_(builder), name_(node.name) {}

  Node& node;  // NOLINT(misc-non-private-member-variables-in-classes)

  GraphBuilder& builder() { return builder_; }
  const Tensor* Constant(const std::string& value) const {
    return builder_.graph().Constant(value);
  }

  // Each returns the name of the new value.
  std::string Add(Operator op, std::vector<std::string> inputs);
  std::string AddConstant(Tensor value);
  std::string AddInts(const std::vector<int64_t>& values) {
    return AddConstant(MakeVector(values));
  }
  // A scalar of the type of the value `like`.
  std::string AddScalarLike(float value, const std::string& like);

  // [1], the extent of one axis of a value at run time.
  std::string AddExtent(const std::string& value, int64_t axis);
  // 0, 1, ... up to such an extent.
  std::string AddPositions(const std::string& extent);

  void Become(Operator op, std::vector<std::string> inputs);
  void SetInput(size_t index, std::string value);
  // Removes an attribute, and passes its integer or integers as an input instead.
  void MoveToInput(const std::string& attribute, size_t index);
  // Sends the node's first output through `op`, whose further inputs are `others`.
  void Then(Operator op, std::vector<std::string> others = {});

 private:
  GraphBuilder& builder_;
  std::string name_;
};

struct Converter {
  std::string_view type;
  absl::Status (*convert)(Conversion&);
  int before_opset = INT32_MAX;  // On import, it applies to older opsets only.
  size_t outputs = 1;            // The most that an operator from outside the standard may have.
};

// Null if there is none.
const Converter* FindConverter(std::span<const Converter> table, std::string_view type);

// Calls `convert` on every node, in subgraphs too. An error names the node.
absl::Status ConvertNodes(Graph& graph, NamePool& names,
                          const std::function<absl::Status(Conversion&)>& convert);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_CONVERSION_H_
