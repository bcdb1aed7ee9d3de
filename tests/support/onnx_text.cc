#include "tests/support/onnx_text.h"

#include <cstdlib>
#include <stdexcept>

#include "graph/base/files.h"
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
  std::string bytes = model.SerializeAsString();
  // The tests' models are the fuzzer's seeds.
  if (const char* folder = std::getenv("OCTET_SEED_FOLDER")) {
    WriteFile(absl::StrCat(folder, "/", std::hash<std::string>()(bytes)), bytes).IgnoreError();
  }
  return bytes;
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
