#include "toolkit/recipe/rules.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/strip.h"
#include "graph/onnx/import.h"
#include "quant/qdq/matching.h"
#include "toolkit/quantize/quantizer.h"
#include "toolkit/recipe/node_wishes.h"

namespace octet::internal {
namespace {

bool IsDense(const Node* node) {
  return node->Is("Conv") || node->Is("Gemm") || node->Is("MatMul");
}

absl::StatusOr<std::vector<const Node*>> NodesCalled(const Graph& graph, const std::string& name) {
  OCTET_ASSIGN_OR_RETURN(std::vector<const Node*> nodes, MatchWholeNames(graph, name));
  std::string_view gemm = name;
  if (!nodes.empty() || !absl::ConsumeSuffix(&gemm, "_MatMul")) return nodes;
  return MatchWholeNames(graph, std::string(gemm));
}

class Expander {
 public:
  Expander(const std::string& model_path, const Graph& graph, const QuantizeOptions& options,
           Notes& notes)
      : model_path_(model_path),
        graph_(graph),
        settings_(SettingsOf(options)),
        section_(Tree::Of(options.recipe_rules->quantization)),
        notes_(notes) {
    ForEachGraph(graph, [this](const Graph& each) {
      for (const Node& node : each.nodes) nodes_.push_back(&node);
    });
  }

  absl::StatusOr<std::vector<NodeRule>> Run() {
    for (const Tree& entry : section_["op_wise"].items)
      OCTET_RETURN_IF_ERROR(WithContext(FindNodes(entry), Where(entry) + "op_wise"));
    std::set<const Tree*> used_types;
    std::vector<NodeRule> rules = EndRules();
    for (const Node* node : nodes_) {
      NodeWishes wishes(*node, settings_, notes_);
      wishes.Add(section_["model_wise"], NodeWishes::kModel);
      wishes.Add(**used_types.insert(&ForType(*node)).first, NodeWishes::kType);
      for (const Tree* entry : by_node_[node]) wishes.Add(*entry, NodeWishes::kNode);
      if (std::optional<NodeRule> rule = std::move(wishes).Rule())
        rules.push_back(*std::move(rule));
    }
    for (const Tree& entry : section_["optype_wise"].items) {
      if (!used_types.contains(&entry))
        notes_.push_back(
            absl::StrCat(Where(entry), "optype_wise: the model has no operator '", entry.key, "'"));
    }
    return rules;
  }

 private:
  // Neural Compressor turned each Gemm into a MatMul.
  const Tree& ForType(const Node& node) const {
    const Tree& types = section_["optype_wise"];
    return node.Is("Gemm") && !types["Gemm"] ? types["MatMul"] : types[node.op.type];
  }

  absl::Status FindNodes(const Tree& entry) {
    OCTET_ASSIGN_OR_RETURN(std::vector<const Node*> nodes, NodesCalled(graph_, entry.key));
    for (const Node* node : nodes) by_node_[node].push_back(&entry);
    if (!nodes.empty()) return absl::OkStatus();
    // It is no mistake to name a node that simplifying has removed.
    if (!source_) {
      OCTET_ASSIGN_OR_RETURN(source_, ImportModelFile(model_path_));
    }
    OCTET_ASSIGN_OR_RETURN(nodes, NodesCalled(*source_, entry.key));
    OCTET_REQUIRE(!nodes.empty(), "'", entry.key, "' matches no node of ", model_path_,
                  "; `octet inspect --layers` lists its layers");
    return absl::OkStatus();
  }

  std::vector<NodeRule> EndRules() const {
    std::vector<const Node*> layers;
    std::ranges::copy_if(nodes_, std::back_inserter(layers), IsDense);
    std::vector<NodeRule> rules;
    if (layers.empty()) return rules;
    for (const auto& [key, node] : {std::pair{"first_conv_or_matmul_quantization", layers.front()},
                                    {"last_conv_or_matmul_quantization", layers.back()}}) {
      const Tree& quantized = section_["recipes"][key];
      if (quantized && !quantized.is_true()) rules.push_back({node->name, Precision::kFloat32});
    }
    return rules;
  }

  const std::string& model_path_;
  const Graph& graph_;
  const QuantSettings settings_;
  const Tree section_;
  Notes& notes_;
  std::vector<const Node*> nodes_;
  std::map<const Node*, std::vector<const Tree*>> by_node_;
  std::optional<Graph> source_;
};

}  // namespace

absl::Status ExpandRecipeRules(const std::string& model_path, const Graph& graph,
                               QuantizeOptions& options, std::vector<std::string>& warnings) {
  if (!options.recipe_rules) return absl::OkStatus();
  const std::string& file = options.recipe_rules->file;
  Notes notes;
  OCTET_ASSIGN_OR_RETURN(const std::vector<NodeRule> rules,
                         WithContext(Expander(model_path, graph, options, notes).Run(), file));
  options.rules.insert(options.rules.begin(), rules.begin(), rules.end());
  for (const std::string& note : std::set(notes.begin(), notes.end()))
    warnings.push_back(absl::StrCat(file, ": ", note));
  return absl::OkStatus();
}

absl::Status CheckNeedsNoTraining(const QuantizeOptions& options,
                                  std::vector<std::string>& warnings) {
  if (!options.recipe_rules) return absl::OkStatus();
  const RecipeRules& recipe = *options.recipe_rules;
  const Tree approach = Tree::Of(recipe.quantization)["approach"];
  OCTET_REQUIRE(approach.text != "quant_aware_training", recipe.file, ": ", Where(approach),
                "quant_aware_training is for `octet train`; run that, or change the approach");
  if (recipe.has_training)
    warnings.push_back(recipe.file +
                       ": its train and pruning sections are left out; `octet train` runs them");
  return absl::OkStatus();
}

}  // namespace octet::internal
