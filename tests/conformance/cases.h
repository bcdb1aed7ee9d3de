// The operator test cases that ONNX's Python package ships.
#ifndef OCTET_TESTS_CONFORMANCE_CASES_H_
#define OCTET_TESTS_CONFORMANCE_CASES_H_

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace octet::internal {

// What ONNX's own parser says about a case, so that Octet does not judge itself.
struct ConformanceCase {
  std::filesystem::path folder;
  std::string model;
  std::set<std::string> operators;  // Without Constant, which import turns into a value.
  // Of its inputs and outputs, those that may be refused, as in "string", "sequence" or
  // "float8e5m2".
  std::set<std::string> foreign_types;

  std::string name() const { return folder.filename(); }
};

// The cases in the folder that the environment variable ONNX_NODE_CASES names, sorted by name.
std::vector<ConformanceCase> LoadConformanceCases();

}  // namespace octet::internal

#endif  // OCTET_TESTS_CONFORMANCE_CASES_H_
