#include <functional>

#include "graph/ir/name_numbers.h"
#include "graph/ir/printer.h"
#include "graph/ir/verifier.h"
#include "tests/support/graphs.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

constexpr char kModel[] = R"(g (float[N,2] x, bool c) => (float[N,2] y) <float[2] w = {1, 2}> {
  [add] a = Add(x, w)
  [if] y = If(c) <then_branch = t () => (float[N,2] p) { p = LeakyRelu<alpha = 0.5>(a) },
                  else_branch = e () => (float[N,2] q) { q = Neg(a) }>
})";

TEST(Printer, ShowsPortsAttributesConstantsAndSubgraphs) {
  EXPECT_EQ(ToString(ParseGraph(kModel)), R"(g (float32[N,2] x, bool[] c) => (float32[N,2] y) {
  a = Add(x, w:float32[2]{1,2})
  y = If<else_branch=e () => (float32[N,2] q) {
    q = Neg(a)
  }, then_branch=t () => (float32[N,2] p) {
    p = LeakyRelu<alpha=0.5>(a)
  }>(c)
})");
}

TEST(NameMap, KeepsItsOwnNamesAsItGrows) {
  NameMap<int> map;
  for (int i = 0; i < 1000; ++i) map[std::string(i % 40, 'x') + std::to_string(i)] = i;
  map[""] = -1;
  for (int i = 0; i < 1000; ++i) {
    const std::string name = std::string(i % 40, 'x') + std::to_string(i);
    EXPECT_THAT(map.Find(name), testing::Pointee(i));
    EXPECT_EQ(map.Find(name + "x"), nullptr);
  }
  EXPECT_EQ(map[""], -1);
}

TEST(Verifier, NamesEachBrokenGuarantee) {
  const std::pair<const char*, std::function<void(Graph&)>> cases[] = {
      {"'a' is not defined before its use", [](Graph& g) { std::swap(g.nodes[0], g.nodes[1]); }},
      {"'p' is not defined before its use", [](Graph& g) { g.outputs[0].name = "p"; }},
      {"'x' is defined twice", [](Graph& g) { g.nodes[0].outputs[0] = "x"; }},
      {"not unique", [](Graph& g) { g.nodes[1].name = "add"; }},
      {"node 'add' (Add): input 1 is missing", [](Graph& g) { g.nodes[0].inputs.pop_back(); }},
      {"at most 2", [](Graph& g) { g.nodes[0].inputs.emplace_back("x"); }},
      {"attribute 'axis' is not supported", [](Graph& g) { g.nodes[0].op.Set("axis", 1); }},
      {"has type int, not graph", [](Graph& g) { g.nodes[1].op.Set("else_branch", 1); }},
      {"'else_branch' is missing", [](Graph& g) { g.nodes[1].op.attributes.erase("else_branch"); }},
      {"where 0 and 2 are needed", [](Graph& g) { g.nodes[1].outputs.emplace_back("z"); }},
      {"has no data", [](Graph& g) { g.constants["w"] = Placeholder(DType::kFloat32, {2}); }},
      {"belongs to an outer graph",
       [](Graph& g) {
         g.nodes.erase(g.nodes.begin());
         g.constants["a"] = g.constants["w"];
       }},
  };
  for (const auto& [message, damage] : cases) {
    Graph graph = ParseGraph(kModel);
    damage(graph);
    EXPECT_THAT(Verify(graph), FailsWith(message));
  }
}

}  // namespace
}  // namespace octet::internal
