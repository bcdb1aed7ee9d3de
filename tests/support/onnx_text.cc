#include "tests/support/onnx_text.h"

#include <stdexcept>

#include "graph/base/status.h"
#include "onnx/checker.h"
#include "onnx/defs/parser.h"

namespace octet::internal {

std::string OnnxFromText(const std::string& text, int opset) {
  const bool has_header = text.find("ir_version") != std::string::npos;
  const std::string whole =
      has_header ? text
                 : absl::StrCat("<ir_version: 10, opset_import: [\"\": ", opset, "]>\n", text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  return model.SerializeAsString();
}

absl::Status CheckWithOnnx(const std::string& model_bytes) {
  onnx::ModelProto model;
  OCTET_REQUIRE(model.ParseFromString(model_bytes), "not an ONNX model");
  try {
    onnx::checker::check_model(model, /*full_check=*/true);
  } catch (const std::exception& error) {
    return Invalid(error.what());
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
