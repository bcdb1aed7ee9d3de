#include "tests/conformance/runner.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/base/files.h"
#include "graph/onnx/import.h"
#include "graph/passes/renaming.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

// The tolerances of ONNX's own test runner.
constexpr double kAbsolute = 1e-7;
constexpr double kRelative = 1e-3;
constexpr double kRelativeForBFloat16 = 0x1p-6;

// `kind` is "input" or "output".
absl::StatusOr<std::vector<Tensor>> LoadTensors(const ConformanceCase& test, const char* kind) {
  std::vector<Tensor> tensors;
  while (true) {
    const auto path =
        test.folder / "test_data_set_0" / absl::StrCat(kind, "_", tensors.size(), ".pb");
    if (!std::filesystem::exists(path)) return tensors;
    OCTET_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    OCTET_ASSIGN_OR_RETURN(const NamedTensor named, ImportTensor(bytes));
    tensors.push_back(named.tensor);
  }
}

absl::StatusOr<std::vector<Tensor>> Compute(const ConformanceCase& test, RunMode mode) {
  OCTET_ASSIGN_OR_RETURN(Graph graph, ImportModel(test.model));
  OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, LoadTensors(test, "input"));
  OCTET_REQUIRE(inputs.size() == graph.inputs.size(), "the graph has ", graph.inputs.size(),
                " inputs");
  while (mode == RunMode::kConstantWeights && inputs.size() > 1) {
    graph.constants[graph.inputs.back().name] = inputs.back();
    graph.inputs.pop_back();
    inputs.pop_back();
  }
  NamePool names(graph);
  for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, names);
  if (mode != RunMode::kReference) OCTET_RETURN_IF_ERROR(Simplify(graph));
  OCTET_ASSIGN_OR_RETURN(
      const auto session,
      Session::Create(std::move(graph), {.threads = 1, .reference = mode == RunMode::kReference}));
  return session->Run(inputs);
}

bool IsRefusalByName(const absl::Status& status, const ConformanceCase& test) {
  const auto named = [&](const std::string& name) {
    return absl::StrContainsIgnoreCase(status.message(), name);
  };
  return absl::IsUnimplemented(status) && (std::ranges::any_of(test.foreign_types, named) ||
                                           std::ranges::any_of(test.operators, named));
}

// Dropout is not among these: with a seed, it draws NumPy's numbers.
bool DrawsRandomNumbers(const ConformanceCase& test) {
  return std::ranges::any_of(test.operators, [](const std::string& type) {
    const OpDefinition* definition = FindDefinition(type);
    return definition != nullptr && (definition->traits & OpDefinition::kRandom) != 0 &&
           type != "Dropout";
  });
}

testing::AssertionResult Matches(const Tensor& actual, const Tensor& expected, bool random) {
  if (random && Describe(actual) == Describe(expected)) return testing::AssertionSuccess();
  if (IsFloat(expected.dtype()))
    return AllClose(actual, expected, kAbsolute,
                    expected.dtype() == DType::kBFloat16 ? kRelativeForBFloat16 : kRelative);
  return testing::AssertionResult(Identical(actual, expected))
         << AllClose(actual, expected, 0, 0).message();
}

// Cases whose stored outputs contradict ONNX's own definition, and the only difference that is
// accepted in each of their elements.
struct Erratum {
  std::string_view prefix;
  bool (*explains)(float actual, float stored);
};

// The stored outputs wrap around where the definition saturates. ONNX 1.24 corrects them.
bool IsSaturated(float actual, float /*stored*/) { return actual == -128 || actual == 127; }

// The stored output has 1.9e-7 of rounding noise where the exact result is 0.
bool IsExactZero(float actual, float stored) {
  return std::abs(actual) < 1e-12 && std::abs(stored) < 1e-6;
}

constexpr Erratum kErrata[] = {
    {"test_dft_inverse", IsExactZero},
    {"test_qlinearmatmul_2D_int8_", IsSaturated},
    {"test_qlinearmatmul_3D_int8_", IsSaturated},
};

bool DiffersByAnErratum(const ConformanceCase& test, const Tensor& actual, const Tensor& stored) {
  return Describe(actual) == Describe(stored) &&
         std::ranges::any_of(kErrata, [&](const Erratum& erratum) {
           return test.name().starts_with(erratum.prefix) &&
                  std::ranges::equal(ToFloats(actual), ToFloats(stored), [&](float a, float b) {
                    return std::abs(a - b) <= kAbsolute + kRelative * std::abs(b) ||
                           erratum.explains(a, b);
                  });
         });
}

// Whether the case shows a row of "Where ONNX releases differ" in docs/layers.md.
bool HasChangedMeaning(const ConformanceCase& test) {
  constexpr std::string_view kEndings[] = {"_qk_matmul_bias",
                                           "_qk_matmul_bias_3d_mask",
                                           "_qk_matmul_bias_3d_mask_causal",
                                           "_qk_matmul_bias_4d_mask",
                                           "_qk_matmul_bias_4d_mask_causal",
                                           "_qk_matmul_softcap",
                                           "maxunpool_export_with_output_shape",
                                           "resize_downsample_scales_cubic_align_corners",
                                           "resize_downsample_scales_linear_align_corners"};
  return std::ranges::any_of(
      kEndings, [&](std::string_view ending) { return test.name().ends_with(ending); });
}

}  // namespace

Outcome RunConformanceCase(const ConformanceCase& test, RunMode mode) {
  const absl::StatusOr<std::vector<Tensor>> actual = Compute(test, mode);
  if (!actual.ok())
    return {IsRefusalByName(actual.status(), test) ? Outcome::kRefused : Outcome::kFailed,
            actual.status().ToString()};
  const absl::StatusOr<std::vector<Tensor>> expected = LoadTensors(test, "output");
  if (!expected.ok()) return {Outcome::kFailed, expected.status().ToString()};
  if (actual->size() != expected->size())
    return {Outcome::kFailed, "the number of outputs differs"};
  const bool random = DrawsRandomNumbers(test);
  for (size_t i = 0; i < expected->size(); ++i) {
    const testing::AssertionResult match = Matches((*actual)[i], (*expected)[i], random);
    if (match) continue;
    if (HasChangedMeaning(test) && Describe((*actual)[i]) == Describe((*expected)[i]))
      return {Outcome::kOutdated, match.message()};
    const bool excused =
        expected->size() == 1 && DiffersByAnErratum(test, (*actual)[i], (*expected)[i]);
    return {excused ? Outcome::kErratum : Outcome::kFailed,
            absl::StrCat("output ", i, ": ", match.message())};
  }
  return {random ? Outcome::kRandom : Outcome::kPassed, ""};
}

}  // namespace octet::internal
