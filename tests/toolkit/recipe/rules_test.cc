#include "toolkit/recipe/rules.h"

#include "octet/names.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_text.h"
#include "tests/support/scratch_folder.h"
#include "toolkit/recipe/recipe.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kModel[] =
    R"(g (float[1,1,1,1] x, float[1,1] w, int64[1] i) => (float[1,1] y, float[1,1] e) {
  [conv1] a = Conv(x, x)
  [conv10] b = Conv(a, x)
  [flat] c = Flatten(b)
  [fc] y = Gemm(c, w)
  [table] e = Gather(w, i)
})";

class Rules : public testing::Test {
 protected:
  // One word for each node's rule, such as "conv1:fp32:weight asym".
  absl::StatusOr<std::vector<std::string>> Expand(const std::string& section,
                                                  const Graph& graph = ParseGraph(kModel)) {
    OCTET_ASSIGN_OR_RETURN(Recipe read, ParseRecipe("quantization: " + section, "r.yaml"));
    notes_ = read.notes;
    QuantizeOptions& options = read.quantize;
    OCTET_RETURN_IF_ERROR(
        ExpandRecipeRules(folder_.Write("m.onnx", OnnxFromText(kModel)), graph, options, notes_));
    std::vector<std::string> words;
    for (const NodeRule& rule : options.rules) {
      std::string& word = words.emplace_back(rule.match);
      if (rule.precision) absl::StrAppend(&word, ":", NameIn(kPrecisions, *rule.precision));
      if (rule.weight.scheme) absl::StrAppend(&word, ":", NameIn(kSchemes, *rule.weight.scheme));
      if (rule.weight.method)
        absl::StrAppend(&word, ":weight ", NameIn(kRangeMethods, *rule.weight.method));
      if (rule.activation.method)
        absl::StrAppend(&word, ":", NameIn(kRangeMethods, *rule.activation.method));
    }
    return words;
  }

  ScratchFolder folder_;
  std::vector<std::string> notes_;
};

TEST_F(Rules, NodesOverrideTypesWhichOverrideTheModel) {
  EXPECT_THAT(Must(Expand(R"({op_wise: {conv1: {weight: {scheme: asym}}},
                              optype_wise: {Conv: {weight: {scheme: sym}}},
                              model_wise: {weight: {scheme: asym, algorithm: mse}}})")),
              ElementsAre("conv1:asym:weight mse", "conv10:sym:weight mse", "fc:asym:weight mse",
                          "table:asym:weight mse"));
}

TEST_F(Rules, ListsAreIntersectedInTheUsersOrder) {
  EXPECT_THAT(
      Must(Expand("{optype_wise: {Conv: {activation: {algorithm: [placeholder, kl, minmax]}}}}")),
      ElementsAre("conv1:entropy", "conv10:entropy"));
  EXPECT_THAT(Must(Expand("{op_wise: {'fc|table': {weight: {scheme: [asym_float, sym]}}}}")),
              ElementsAre("fc:sym", "table:asym"));
  EXPECT_THAT(notes_, IsEmpty());
}

TEST_F(Rules, AnEmptyIntersectionKeepsTheCapabilityWithAWarning) {
  EXPECT_THAT(Must(Expand("{optype_wise: {Conv: {weight: {algorithm: kl}}}}")), IsEmpty());
  EXPECT_THAT(
      notes_,
      ElementsAre(
          "r.yaml: line 1: Conv cannot have weight algorithm [kl]; keeping [auto, minmax, mse]"));
  EXPECT_THAT(Must(Expand("{op_wise: {fc: {weight: {scheme: asym_float}}}}")), IsEmpty());
  EXPECT_THAT(notes_, ElementsAre(HasSubstr("Gemm cannot have weight scheme [asym_float]")));
}

TEST_F(Rules, OnlyFloatTypesKeepANodeFloat) {
  EXPECT_THAT(
      Must(Expand(
          R"({op_wise: {conv1: {activation: {dtype: fp32}}, conv10: {weight: {dtype: [fp32, int8]}},
                                        flat: {activation: {dtype: [bf16, fp32]}}, fc: {weight: {dtype: bf16}}, table: {weight: {dtype: int8}}}})")),
      ElementsAre("conv1:fp32", "flat:fp32", "fc:bf16", "table:int8"));
}

TEST_F(Rules, NamesAreExactOrWholeExpressions) {
  const auto keep = [&](const std::string& name) {
    return Expand("{op_wise: {'" + name + "': {weight: {dtype: fp32}}}}");
  };
  EXPECT_THAT(Must(keep("conv1")), ElementsAre("conv1:fp32"));
  EXPECT_THAT(Must(keep("conv.*?")), ElementsAre("conv1:fp32", "conv10:fp32"));
  EXPECT_THAT(Must(keep("fc_MatMul")), ElementsAre("fc:fp32"));
  EXPECT_THAT(keep("onv.*"), FailsWith("r.yaml: line 1: op_wise: 'onv.*' matches no node"));
  EXPECT_THAT(keep("conv("), FailsWith("regular expression"));
}

TEST_F(Rules, ANodeThatWasSimplifiedAwayMayBeNamed) {
  Graph graph = ParseGraph(kModel);
  std::erase_if(graph.nodes, [](const Node& node) { return node.name == "flat"; });
  EXPECT_THAT(Must(Expand("{op_wise: {flat: {activation: {dtype: fp32}}}}", graph)), IsEmpty());
}

TEST_F(Rules, MatMulCoversGemmAndAMissingTypeIsNoted) {
  EXPECT_THAT(
      Must(Expand(
          "{optype_wise: {MatMul: {weight: {dtype: fp32}}, LSTM: {weight: {dtype: fp32}}}}")),
      ElementsAre("fc:fp32"));
  EXPECT_THAT(notes_, ElementsAre(HasSubstr("no operator 'LSTM'")));
}

TEST_F(Rules, TheFirstLayerCanStayFloat) {
  EXPECT_THAT(Must(Expand("{recipes: {first_conv_or_matmul_quantization: false}}")),
              ElementsAre("conv1:fp32"));
}

}  // namespace
}  // namespace octet::internal
