// Runs one of ONNX's test cases and judges the result.
#ifndef OCTET_TESTS_CONFORMANCE_RUNNER_H_
#define OCTET_TESTS_CONFORMANCE_RUNNER_H_

#include <string>

#include "tests/conformance/cases.h"

namespace octet::internal {

enum class RunMode {
  kReference,       // As imported, node by node on the portable kernels.
  kOptimized,       // Simplified and lowered, as users run it.
  kConstantWeights  // The same with every input but the first a constant, which lets layers fuse.
};

struct Outcome {
  enum Verdict {
    kPassed,
    kRandom,    // The outputs are random numbers, with the right types and shapes.
    kErratum,   // The stored output is known to be wrong, and differs in just that way.
    kOutdated,  // The stored output has a meaning that ONNX has since changed; recorded/ has
                // today's.
    kRefused,   // As unsupported, by the name of one of its operators or types.
    kFailed,    // A wrong answer, or any other error.
  };

  Verdict verdict;
  std::string detail;
};

Outcome RunConformanceCase(const ConformanceCase& test, RunMode mode);

}  // namespace octet::internal

#endif  // OCTET_TESTS_CONFORMANCE_RUNNER_H_
