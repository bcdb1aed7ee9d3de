// The cases of record_cases.py: what ONNX's own cases lack, or show as it once was.
#include <filesystem>

#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "tests/support/graphs.h"
#include "tests/support/simplified.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

const std::filesystem::path kFolder = "tests/conformance/recorded";

std::vector<Tensor> Recorded(const Graph& graph, const char* role, const std::vector<Port>& ports) {
  std::vector<Tensor> tensors;
  tensors.reserve(ports.size());
  for (const Port& port : ports) tensors.push_back(graph.constants.at(role + port.name));
  return tensors;
}

void ExpectRecordedOutputs(const Graph& recorded, const Graph& graph, bool reference) {
  const auto session = Must(Session::Create(graph, {.threads = 1, .reference = reference}));
  const auto actual = session->Run(Recorded(recorded, "input:", recorded.inputs));
  ASSERT_TRUE(actual.ok()) << actual.status();
  const std::vector<Tensor> expected = Recorded(recorded, "output:", recorded.outputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const double tolerance = expected[i].dtype() == DType::kFloat64 ? 1e-13 : 1e-5;
    EXPECT_TRUE(AllClose((*actual)[i], expected[i], tolerance, tolerance)) << "output " << i;
  }
}

TEST(RecordedCases, MatchAsImportedSimplifiedAndExported) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(kFolder)) {
    SCOPED_TRACE(entry.path().stem().string());
    const absl::StatusOr<Graph> recorded = ImportModelFile(entry.path());
    ASSERT_TRUE(recorded.ok()) << recorded.status();
    Graph graph = *recorded;
    ExpectRecordedOutputs(*recorded, graph, true);
    Must(Simplify(graph));
    ExpectRecordedOutputs(*recorded, graph, false);
    // The tests' release of ONNX's checker is older than Attention's windows.
    const bool has_window = entry.path().stem() == "group_query_window";
    ExpectRecordedOutputs(
        *recorded,
        has_window ? Must(ImportModel(Must(ExportModel(graph)))) : ExportAndImport(graph), false);
    ++count;
  }
  EXPECT_GE(count, 100);
}

TEST(RecordedCases, BlockedWeightsComeBackPackedAndATiedTableOnce) {
  for (const char* name : {"blocked_tied_4", "blocked_tied_8", "blocked_nbits_bytes",
                           "blocked_gather_bytes", "blocked_gather_shifted"}) {
    Graph graph = Must(ImportModelFile(kFolder / absl::StrCat(name, ".onnx")));
    Must(Simplify(graph));
    const Graph again = ExportAndImport(graph);
    EXPECT_EQ(OperatorTypes(again), OperatorTypes(graph)) << name;
    EXPECT_EQ(again.constants.size(), again.nodes.front().inputs.size() - 1) << name;
  }
}

TEST(RecordedCases, BecomeTheOperatorsThatFuseAndQuantize) {
  const auto simplified = [](const std::string& name) {
    Graph graph = Must(ImportModelFile(kFolder / (name + ".onnx")));
    Must(Simplify(graph));
    return OperatorTypes(graph);
  };
  EXPECT_EQ(simplified("fused_conv_residual"), "Conv Add Relu");
  EXPECT_EQ(simplified("fused_matmul_scaled"), "Transpose MatMul Mul");
  EXPECT_EQ(simplified("fused_matmul_weights"), "MatMul");
  EXPECT_EQ(simplified("simplified_norm"), "RMSNormalization");
  EXPECT_EQ(simplified("blocked_nbits_ragged"), "BlockedLinear Add");
  EXPECT_EQ(simplified("blocked_standard_gemm"), "BlockedLinear Add");
  EXPECT_EQ(simplified("blocked_standard_gather"), "BlockedGather");
  for (const char* form : {"int4", "uint4", "int8", "halves", "columns", "whole", "transposed"})
    EXPECT_EQ(simplified(absl::StrCat("blocked_standard_", form)), "BlockedLinear") << form;
  EXPECT_EQ(simplified("vendor_attention_plain"), "MatMul Add Split Attention");
  EXPECT_THAT(simplified("vendor_attention_quantized"), testing::HasSubstr("DynamicLinear"));
  EXPECT_EQ(simplified("scaler"), "Sub Mul");
  EXPECT_EQ(simplified("sequence_chunks"), "Slice Slice");
  EXPECT_EQ(simplified("sequence_edited"), "Relu Concat");
}

}  // namespace
}  // namespace octet::internal
