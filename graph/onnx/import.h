// Reading ONNX into the IR.
#ifndef OCTET_GRAPH_ONNX_IMPORT_H_
#define OCTET_GRAPH_ONNX_IMPORT_H_

#include <string>
#include <string_view>

#include "graph/ir/graph.h"

namespace octet::internal {

// Returns a verified graph whose operators have the meaning of the newest opset. Errors name the
// file; one error lists all operators that are missing. The files that hold its external data are
// added to `external_files`.
absl::StatusOr<Graph> ImportModelFile(const std::string& path,
                                      std::vector<std::string>* external_files = nullptr);

// The same from memory. External data is looked for in `folder`, and refused if that is empty.
absl::StatusOr<Graph> ImportModel(std::string_view bytes, const std::string& folder = "");

// A serialized TensorProto, as in ONNX's test data sets.
struct NamedTensor {
  std::string name;
  Tensor tensor;
};
absl::StatusOr<NamedTensor> ImportTensor(std::string_view bytes);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_IMPORT_H_
