// Rewrites the generated part of docs/operators.md. Run it with `tools/bazel run`.
#include <cstdlib>
#include <iostream>
#include <string>

#include "graph/base/files.h"
#include "tests/conformance/operators_page.h"
#include "tests/support/status.h"

int main() {
  namespace internal = octet::internal;
  const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  if (workspace == nullptr) {
    std::cerr << "Run this as: tools/bazel run //tests/conformance:update_docs\n";
    return 2;
  }
  const std::string path = absl::StrCat(workspace, "/", internal::kOperatorsPage);
  const std::string page = internal::Must(internal::ReadFile(path));
  internal::Must(internal::WriteFile(
      path, internal::UpdateOperatorsPage(page, internal::LoadConformanceCases())));
  return 0;
}
