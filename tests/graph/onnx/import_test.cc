#include "graph/onnx/import.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_replace.h"
#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/base/files.h"
#include "graph/onnx/export.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_text.h"
#include "tests/support/simplified.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

constexpr char kHeader[] = R"(<ir_version: 10, opset_import: ["": 21, "local": 1]>)";
constexpr char kFunction[] = R"(<domain: "local", opset_import: ["": 21, "local": 1]>)";

absl::StatusOr<Graph> Import(const std::string& text, int opset = 21) {
  return ImportModel(OnnxFromText(text, opset));
}

TEST(Import, SortsNodesAndMakesNamesUnique) {
  const Graph graph = ParseGraph(R"(g (float[2] x) => (float[2] y) {
      [n] y = Add(n_1, Neg_3) [n] n_1 = Abs(x) [n_1] b = Exp(x) Neg_3 = Neg(b) })");
  EXPECT_EQ(OperatorTypes(graph), "Abs Exp Neg Add");
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) names.push_back(node.name);
  EXPECT_THAT(names, ElementsAre("n_2", "n_1", "Neg_3_1", "n"));
  ExpectSameResults(ExportAndImport(graph), graph, 0);
}

TEST(Import, GivesSubgraphsTheirOwnNamesAndConstants) {
  const Graph graph = ParseGraph(R"(g (bool c) => (float[1] y) <float[1] w = {3}> {
      y = If(c) <then_branch = t () => (float[1] r) { r = Neg(w) },
                 else_branch = e () => (float[1] r) { r = Abs(w) }> })");
  const Subgraph first = graph.nodes[0].op.GraphValue("then_branch");
  const Subgraph second = graph.nodes[0].op.GraphValue("else_branch");
  EXPECT_NE(first->outputs[0].name, second->outputs[0].name);
  EXPECT_EQ(first->Constant(first->nodes[0].input(0))->data(),
            second->Constant(second->nodes[0].input(0))->data());
}

TEST(Import, ReadsEveryKindOfDynamicShape) {
  const Graph graph =
      ParseGraph("g (float[N,?,-1,0,3] x, float[] u) => (float[] y) { y = Add(x, u) }");
  EXPECT_EQ(Describe(graph.inputs[0]), "float32[N,?,?,0,3]");
  EXPECT_EQ(Describe(graph.inputs[1]), "float32[any shape]");
}

TEST(Import, InlinesFunctionsWithTheirAttributes) {
  const Graph graph = ParseGraph(absl::StrCat(
      kHeader, R"(g () => (float[1] a, float[1] b, float[1] c) <float[1] x = {-8}> {
          a, c = local.Twice<slope = 0.5>(x) b = local.Leak(x) })",
      kFunction, "Leak <gain: float = 0.125> (v) => (r) { r = LeakyRelu<alpha: float = @gain>(v) }",
      kFunction, R"(Twice <slope> (v) => (r, v) {
          h = local.Leak<gain: float = @slope>(v) r = local.Leak<gain: float = @slope>(h) })"));
  std::vector<float> values;
  for (const Tensor& output : RunOnSeededInputs(graph)) values.push_back(ToFloats(output)[0]);
  EXPECT_THAT(values, ElementsAre(-2, -1, -8));
}

TEST(Import, RefusesFunctionsThatNeverEndOrExplode) {
  const std::string main = absl::StrCat(kHeader, "g (float x) => (float y) { y = local.F0(x) }");
  EXPECT_THAT(Import(main + kFunction + "F0 (v) => (r) { r = local.F0(v) }"),
              FailsWith("'F0' is recursive"));
  const auto chain = [&](int depth, const std::string& body) {
    std::string text = main;
    for (int i = 0; i < depth; ++i)
      absl::StrAppend(&text, kFunction, "F", i, " (v) => (r) {",
                      absl::StrReplaceAll(body, {{"Next", absl::StrCat("local.F", i + 1)}}), "}");
    return Import(absl::StrCat(text, kFunction, "F", depth, " (v) => (r) { r = Neg(v) }"));
  };
  EXPECT_THAT(chain(22, "h = Next(v) r = Next(h)"), FailsWith("more nodes than the limit"));
  EXPECT_THAT(chain(30, "r = Next(v)"), FailsWith("nest deeper"));
}

TEST(Import, WidensHalfFloatsAndKeepsDeclaredTypes) {
  // 15360 is 1.0 in float16, and 16256 in bfloat16.
  for (const auto& [type, one] : {std::pair("float16", "15360"), std::pair("bfloat16", "16256")}) {
    const Graph graph =
        ParseGraph(absl::StrReplaceAll("g (HALF[2] x) => (HALF[2] y, HALF[2] z) <HALF[1] w = "
                                       "{ONE}> { y = Add(x, w) z = Mul(y, y) }",
                                       {{"HALF", type}, {"ONE", one}}));
    EXPECT_EQ(OperatorTypes(graph), "Cast Add Mul Cast Cast");
    EXPECT_TRUE(Identical(*graph.Constant("w"), MakeVector<float>({1})));
    const Graph again = SimplifyAndCompare(ExportAndImport(graph));
    EXPECT_EQ(OperatorTypes(again), OperatorTypes(graph));
    EXPECT_EQ(Name(again.inputs[0].dtype), type);
    EXPECT_EQ(Name(RunOnSeededInputs(again)[1].dtype()), type);
  }
}

TEST(Import, RefusesByName) {
  const std::pair<std::string, std::string> cases[] = {
      {"(float x) => (float y) { a = Foo(x) b = my.domain.Bar(a) c = DynamicLinear(b) y = Foo(c) }",
       "DynamicLinear, Foo, my.domain.Bar"},
      {"(string x) => (string y) { y = Identity(x) }", "input 'x': type string"},
      {"(seq(float) x) => (seq(float) y) { y = Identity(x) }", "type sequence"},
      {"(optional(float) x) => (float y) { y = Identity(x) }", "type optional"},
      {"(float x) => (int4 y) { y = Identity(x) }", "output 'y': type int4"},
      {"(float x) => (float y) { a = Cast<to = 17>(x) y = Cast<to = 1>(a) }", "float8e4m3fn"},
      {"(float x) => (float y) { y = Relu<slope = 1>(x) }", "attribute 'slope'"},
  };
  for (const auto& [text, message] : cases) {
    const auto result = Import("g " + text);
    EXPECT_THAT(result, FailsWith(message));
    EXPECT_EQ(result.status().code(), absl::StatusCode::kUnimplemented);
  }
  EXPECT_THAT(Import("g (float x) => (float y) { y = Add(x, x) }", 6),
              FailsWith("opset 6 is too old"));
  EXPECT_THAT(Import("g (float x) => (float y) { y = Add(x, x) }", 99), FailsWith("opset 99"));
}

TEST(Import, ExplainsBrokenGraphs) {
  EXPECT_THAT(Import("g (float x) => (float y) { y = Neg(u) }"), FailsWith("'u' is not defined"));
  EXPECT_THAT(Import("g (float x) => (float y) { y = Neg(x) y = Abs(x) }"),
              FailsWith("defined twice"));
  EXPECT_THAT(Import("g (float x) => (float y) { y = Neg(a) a = Abs(y) }"), FailsWith("cycle"));
  EXPECT_THAT(Import("g () => (float[3] w) <float[3] w = {1}> {}"), FailsWith("holds 1 elements"));
  EXPECT_THAT(ImportModel(""), FailsWith("empty"));
  EXPECT_THAT(ImportModel("<html>404</html>"), FailsWith("not an ONNX model"));
}

TEST(Import, SurvivesEveryTruncationAndFlippedByte) {
  const std::string bytes = OnnxFromText(R"(g (float[1,1,N,2] x) => (float[] y)
      <float[1,1,1,1] w = {2}, float[1] p = {1}, int64[2] s = {1, -1}> {
      a = Pad<pads = [0, 0, 1, 1, 0, 0, 1, 1]>(x) c = Conv<group = 1>(a, w) n = BatchNormalization(c, p, p, p, p)
      t = Transpose<perm = [0, 2, 3, 1]>(n) m = ReduceMean<axes = [1]>(t) r = Reshape(m, s) y = Softmax(r) })",
                                         9);
  for (size_t i = 1; i < bytes.size(); ++i) {
    EXPECT_FALSE(ImportModel(bytes.substr(0, i)).ok()) << i;
    for (int bit : {0, 1, 6}) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << bit));
      absl::StatusOr<Graph> graph = ImportModel(damaged);
      if (!graph.ok()) continue;
      Must(Simplify(*graph));
      Must(ExportModel(*graph));
    }
  }
  EXPECT_THAT(ImportModel(bytes.substr(0, bytes.size() / 2)), FailsWith("truncated"));
}

// Protobuf's encoding of a short message or string in field `number`.
std::string Field(int number, const std::string& content) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(content.size())} +
         content;
}

TEST(Import, MakesSparseInitializersDense) {
  const auto with_index = [](char index) {
    const std::string values = "\x08\x01\x10\x03" + Field(8, "w") + Field(9, "\x07");  // int8[1]
    const std::string indices = "\x08\x01\x10\x07" + Field(7, {index});                // int64[1]
    const std::string sparse = Field(1, values) + Field(2, indices) + "\x18\x03";  // Of shape [3].
    return ImportModel(OnnxFromText("g () => (int8[3] y) { y = Neg(w) }") +
                       Field(7, Field(15, sparse)));
  };
  EXPECT_THAT(ToInts(*Must(with_index(1)).Constant("w")), ElementsAre(0, 7, 0));
  EXPECT_THAT(with_index(3), FailsWith("outside [3]"));
}

TEST(ExternalData, LoadsFromTheModelsFolderOnly) {
  const fs::path root = fs::path(testing::TempDir()) / "external";
  fs::remove_all(root);
  fs::create_directories(root / "model");
  const fs::path path = root / "model/m.onnx";
  const Graph graph = ParseWithWeights(
      "g (float[1,20] x, float[20,20] A, float[20,20] B) => (float[1,20] y) { h = MatMul(x, A) y = "
      "MatMul(h, B) }");
  Must(ExportModelFile(graph, path, /*max_inline_bytes=*/0));
  EXPECT_LT(fs::file_size(path), 1000);
  ExpectSameResults(Must(ImportModelFile(path)), graph, 0);
  fs::create_symlink(path, root / "link.onnx");
  Must(ImportModelFile(root / "link.onnx"));

  const std::string bytes = Must(ReadFile(path));
  EXPECT_THAT(ImportModel(bytes), FailsWith("not from memory"));
  fs::copy_file(root / "model/m.onnx.data", root / "out.data");
  for (const char* location : {"../out.data", "/m/out.data"})
    EXPECT_THAT(
        ImportModel(absl::StrReplaceAll(bytes, {{"m.onnx.data", location}}), root / "model"),
        FailsWith("leaves the model's folder"));
  fs::resize_file(root / "model/m.onnx.data", 5000);
  EXPECT_THAT(ImportModelFile(path), FailsWith("truncated"));
  fs::remove(root / "model/m.onnx.data");
  EXPECT_THAT(ImportModelFile(path), FailsWith("m.onnx.data' is missing"));
  fs::create_symlink(root / "out.data", root / "model/m.onnx.data");
  EXPECT_THAT(ImportModelFile(path), FailsWith("leaves the model's folder"));
}

TEST(ExternalData, LoadsFromTheBlobsOfHuggingFacesCache) {
  const fs::path root = fs::path(testing::TempDir()) / "blob_store";
  const fs::path cache = root / "hub";
  const fs::path snapshot = cache / "models--a--b/snapshots/1/onnx";
  const fs::path own = cache / "models--a--b/blobs";
  fs::remove_all(root);
  for (const fs::path& folder :
       {snapshot, own, cache / "blobs/aa", cache / "blobs/bb", root / "other/blobs/cc"})
    fs::create_directories(folder);
  const Graph graph =
      ParseWithWeights("g (float[1,20] x, float[20,20] A) => (float[1,20] y) { y = MatMul(x, A) }");
  Must(ExportModelFile(graph, root / "m.onnx", /*max_inline_bytes=*/0));
  fs::create_symlink("../../../blobs/1", snapshot / "m.onnx");
  fs::create_symlink("../../../blobs/2", snapshot / "m.onnx.data");
  fs::create_symlink(snapshot / "m.onnx", root / "mine.onnx");
  // Each of the two is in its repository's own folder, or behind a second link.
  const auto store = [&](const char* file, const char* name, const fs::path& blob) {
    fs::remove(own / name);
    fs::copy_file(root / file, own / blob, fs::copy_options::overwrite_existing);
    if (blob != name) fs::create_symlink(blob, own / name);
  };
  for (const char* model : {"1", "../../blobs/aa/aa1"}) {
    for (const char* data : {"2", "../../blobs/bb/bb2"}) {
      store("m.onnx", "1", model);
      store("m.onnx.data", "2", data);
      ExpectSameResults(Must(ImportModelFile(snapshot / "m.onnx")), graph, 0);
    }
  }
  fs::rename(root / "m.onnx.data", root / "data");
  ExpectSameResults(Must(ImportModelFile(root / "mine.onnx")), graph, 0);
  for (const char* elsewhere : {"../../token", "../../../other/blobs/cc/cc2"}) {
    store("data", "2", elsewhere);
    EXPECT_THAT(ImportModelFile(snapshot / "m.onnx"), FailsWith("leaves the model's folder"));
  }
}

TEST(Import, RefusesMisusedSequencesAndNamesRemedies) {
  const auto import = [](const std::string& nodes) {
    return Import(
        R"(<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 1]> g (float[N] x, int64[1] n) => (float[] y) {)" +
        nodes + "}");
  };
  EXPECT_THAT(import("y = SequenceConstruct(x)"), FailsWith("output 'y' is a sequence"));
  EXPECT_THAT(import("s = SequenceConstruct(x) y = Relu(s)"), FailsWith("input 0 is a sequence"));
  EXPECT_THAT(import("y = SequenceAt(x, n)"), FailsWith("input 0 is a tensor"));
  EXPECT_THAT(import("s = SequenceConstruct(x) y = SequenceAt(s)"),
              FailsWith("input 1 is missing"));
  EXPECT_THAT(import("y = ai.onnx.ml.ZipMap(x)"), FailsWith("zipmap=False"));
  const auto run = [&](const std::string& nodes) {
    return Must(Session::Create(Must(import(nodes)), {.threads = 1}))
        ->Run(std::vector{Tensor(DType::kFloat32, {3}), MakeVector<int64_t>({4})});
  };
  EXPECT_THAT(run("s = SplitToSequence(x) y = SequenceAt(s, n)"),
              FailsWith("index 4 is out of range"));
  EXPECT_THAT(run("s = SplitToSequence(x, n) y = SequenceLength(s)"),
              FailsWith("the sizes must add up"));
  EXPECT_THAT(run("s = SequenceConstruct(x) t = SequenceInsert(s, x, n) y = "
                  "ConcatFromSequence<axis = 0>(t)"),
              FailsWith("the position must be inside"));
}

TEST(Export, IsDeterministicAndKeepsMetadata) {
  Graph graph =
      ParseWithWeights("g (float[N,4] x, float[4] B) => (float[N,4] y) { y = Add(x, B) }");
  graph.metadata = {{"labels", "cat,dog"}};
  const Graph again = ExportAndImport(graph);
  EXPECT_EQ(again.metadata, graph.metadata);
  EXPECT_EQ(Describe(again.outputs[0]), "float32[N,4]");
  EXPECT_EQ(Must(ExportModel(again)), Must(ExportModel(graph)));
}

TEST(Export, WritesNewerOperatorsInOpset21AndSimplifyFindsThemAgain) {
  const Graph graph =
      ParseWithWeights(R"(g (float[N,2,4] x, float[4] G, float[2,4] H) => (float[] y) {
      a = Swish<alpha = 2.0>(x) b = RMSNormalization(a, G) y = RMSNormalization<axis = 1>(b, H) })",
                       24);
  const Graph expanded = ExportAndImport(graph);
  EXPECT_THAT(OperatorTypes(expanded), testing::Not(testing::ContainsRegex("Swish|RMS")));
  ExpectSameResults(expanded, graph);
  EXPECT_EQ(OperatorTypes(SimplifyAndCompare(expanded)), OperatorTypes(graph));
}

TEST(Export, PassesTheCheckerWhereOpset21Differs) {
  for (const char* text : {"(float[1,1,1,1] y) { y = MaxPool<kernel_shape = [1, 1], strides = [2, "
                           "2], ceil_mode = 1>(x) }",
                           "(float[1,1,2,2] y) { y = MeanVarianceNormalization(x) }",
                           "(float[7] y) { y = Relu(x) }"}) {
    const Graph graph = ParseGraph(absl::StrCat("g (float[1,1,2,2] x) => ", text), 22);
    ExpectSameResults(ExportAndImport(graph), graph, 0);
  }
}

TEST(Export, GivesEveryOutputAProducerAndWritesSharedWeightsOnce) {
  Graph graph = ParseWithWeights(
      R"(g (bool c, float[1000] x, float[1000] W) => (float[1000] y, float[1000] z, float k) {
      k = Constant<value_float = 1.0>()
      y, z = If(c) <then_branch = t () => (float[1000] p, float[1000] q) { p = Identity(W) q = Identity(x) },
                    else_branch = e () => (float[1000] r, float[1000] r) { r = Add(x, W) }> })");
  Must(Simplify(graph));
  ExpectSameResults(ExportAndImport(graph), graph, 0);
  EXPECT_LT(Must(ExportModel(graph)).size(), 6000);

  // So are equal ones in memory of their own, as quantizing each branch leaves them.
  int64_t changed = 0;
  const auto size_with_copies = [&](float change) {
    Must(EditEachGraph(graph, [&](Graph& each) {
      for (auto& [name, value] : each.constants) {
        value = Clone(value);
        if (value.size() == 1000) value.data<float>()[999] += change * ++changed;
      }
      return absl::OkStatus();
    }));
    ExpectSameResults(ExportAndImport(graph), graph, 0);
    return Must(ExportModel(graph)).size();
  };
  EXPECT_LT(size_with_copies(0), 6000);
  EXPECT_GT(size_with_copies(1), 8000);
}

}  // namespace
}  // namespace octet::internal
