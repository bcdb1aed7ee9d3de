// A model's own functions.
#ifndef OCTET_GRAPH_ONNX_FUNCTIONS_H_
#define OCTET_GRAPH_ONNX_FUNCTIONS_H_

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "graph/onnx/proto.h"

namespace octet::internal {

using NodeProtos = std::span<const onnx_NodeProto* const>;

class FunctionTable {
 public:
  explicit FunctionTable(const onnx_ModelProto* model);

  // The function that a node calls, or null.
  const onnx_FunctionProto* Find(const onnx_NodeProto* node) const;

  // Refuses recursion, and nodes that would pass the limits once inlined, without inlining them.
  absl::Status CheckExpansion(NodeProtos nodes) { return Measure(nodes, 0).status(); }

 private:
  struct Size {
    int64_t nodes = 0;
    size_t inlined_bytes = 0;
  };
  absl::StatusOr<Size> Measure(NodeProtos nodes, int depth);
  absl::StatusOr<Size> Measure(const onnx_FunctionProto* function, int depth);

  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>,
           const onnx_FunctionProto*>
      functions_;
  std::unordered_map<const onnx_FunctionProto*, std::optional<Size>>
      sizes_;  // Absent while measuring.
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_FUNCTIONS_H_
