// ONNX's own text parser and checker, kept in one file because their headers compile slowly.
#ifndef OCTET_TESTS_SUPPORT_ONNX_TEXT_H_
#define OCTET_TESTS_SUPPORT_ONNX_TEXT_H_

#include <string>

#include "absl/status/status.h"

namespace octet::internal {

// Serializes a model written in ONNX's text syntax, as in
// "g (float[N,4] x) => (float[N,4] y) { y = Relu(x) }". Text that does not start with its own
// <ir_version: ...> header gets one for `opset`. Throws on a syntax error.
std::string OnnxFromText(const std::string& text, int opset = 21);

// ONNX's full checker, with strict shape inference.
absl::Status CheckWithOnnx(const std::string& model_bytes);

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_ONNX_TEXT_H_
