#include "tests/conformance/cases.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "graph/base/files.h"
#include "octet/tensor.h"
#include "onnx/onnx_pb.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

void NoteType(const onnx::TypeProto& type, ConformanceCase& test) {
  if (type.has_sequence_type()) test.foreign_types.insert("sequence");
  if (type.has_optional_type()) test.foreign_types.insert("optional");
  const int element = type.tensor_type().elem_type();
  if (type.has_tensor_type() && SizeOf(static_cast<DType>(element)) == 0)
    test.foreign_types.insert(absl::AsciiStrToLower(onnx::TensorProto::DataType_Name(element)));
}

ConformanceCase LoadCase(const std::filesystem::path& folder) {
  ConformanceCase test{folder, Must(ReadFile(folder / "model.onnx"))};
  onnx::ModelProto model;
  if (!model.ParseFromString(test.model)) throw std::runtime_error("cannot parse " + test.name());
  for (const auto& node : model.graph().node()) test.operators.insert(node.op_type());
  test.operators.erase("Constant");
  for (const auto& input : model.graph().input()) NoteType(input.type(), test);
  for (const auto& output : model.graph().output()) NoteType(output.type(), test);
  return test;
}

}  // namespace

std::vector<ConformanceCase> LoadConformanceCases() {
  const char* root = std::getenv("ONNX_NODE_CASES");
  if (root == nullptr)
    throw std::runtime_error("ONNX_NODE_CASES is not set; run through tools/bazel");
  std::vector<ConformanceCase> cases;
  for (const auto& entry : std::filesystem::directory_iterator(root))
    cases.push_back(LoadCase(entry.path()));
  std::ranges::sort(cases, {}, &ConformanceCase::folder);
  return cases;
}

}  // namespace octet::internal
