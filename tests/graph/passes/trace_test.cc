#include "graph/passes/trace.h"

#include <cstdlib>
#include <filesystem>

#include "engine/simplify.h"
#include "graph/base/files.h"
#include "tests/support/graphs.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Trace, TheTestsVerifyTheGraphAfterEachPass) {
  Graph graph = ParseGraph("g (float[2] x) => (float[2] y) { y = Relu(x) }");
  Must(AfterPass("good-pass", graph));
  graph.nodes[0].inputs[0] = "lost";
  EXPECT_THAT(AfterPass("bad-pass", graph), FailsWith("after bad-pass"));
}

TEST(Trace, DumpsTheGraphAfterEachPassThatChangesIt) {
  const ScratchFolder folder;
  Graph graph = ParseGraph("g (float[2] x) => (float[2] y) { a = Identity(x)  y = Relu(a) }");
  setenv("OCTET_DUMP", folder.Path("").c_str(), 1);
  const absl::Status status = Simplify(graph);
  unsetenv("OCTET_DUMP");
  Must(status);
  std::map<std::string, std::string> dumps;
  for (const auto& file : std::filesystem::directory_iterator(folder.Path("")))
    dumps[file.path().stem().string().substr(5)] = Must(ReadFile(file.path()));
  EXPECT_THAT(dumps["import"], HasSubstr("Identity"));
  EXPECT_THAT(dumps["remove-identities"], AllOf(HasSubstr("Relu(x)"), Not(HasSubstr("Identity"))));
  EXPECT_FALSE(dumps.contains("fold-padding"));
}

TEST(Trace, SaysWhyANodeDoesNotFuse) {
  const auto explain = [](const std::string& nodes) {
    const Graph graph = ParseGraph(
        "g (float[2,2] x, float[2,2] w, float[2] v) => (float[2,2] y) { [fc] a = MatMul(x, w) " +
        nodes + "}");
    const Shape matrix = {2, 2};
    const Shape vector = {2};
    const ShapeLookup shape_of = [&](const std::string& value) {
      return value == "v" ? &vector : &matrix;
    };
    const GraphIndex index(graph);
    return ExplainFusion(index, FindFusionGroups(index, shape_of), shape_of);
  };
  EXPECT_THAT(explain("y = Relu(a)"), HasSubstr("fc: MatMul Relu; 'y' is an output"));
  EXPECT_THAT(explain("b = Relu(a)  y = Add(a, b)"), HasSubstr("several readers"));
  EXPECT_THAT(explain("y = Add(a, v)"), HasSubstr("must have the shape"));
  EXPECT_THAT(explain("b = Relu(a)  y = Tanh(b)"), HasSubstr("only one activation"));
  EXPECT_THAT(explain("[later] b = MatMul(x, w)  y = Add(a, b)"), HasSubstr("it joins 'later'"));
  EXPECT_THAT(explain("y = Softmax(a)"), HasSubstr("no layer's kernel"));
}

}  // namespace
}  // namespace octet::internal
