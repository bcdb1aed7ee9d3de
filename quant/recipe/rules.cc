#include "quant/recipe/rules.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/strip.h"
#include "graph/onnx/import.h"
#include "quant/data/sources/open.h"
#include "quant/qdq/matching.h"
#include "quant/recipe/capability.h"

namespace octet::internal {
namespace {

using Words = std::vector<std::string>;

bool IsInteger(const std::string& dtype) { return dtype.ends_with("int8"); }

bool IsDense(const Node* node) {
  return node->Is("Conv") || node->Is("Gemm") || node->Is("MatMul");
}

absl::StatusOr<std::vector<const Node*>> NodesCalled(const Graph& graph, const std::string& name) {
  OCTET_ASSIGN_OR_RETURN(std::vector<const Node*> nodes, MatchWholeNames(graph, name));
  std::string_view gemm = name;
  if (!nodes.empty() || !absl::ConsumeSuffix(&gemm, "_MatMul")) return nodes;
  return MatchWholeNames(graph, std::string(gemm));
}

// The settings that reach one node.
class NodeWishes {
 public:
  NodeWishes(const Node& node, const QuantizeOptions& options, Notes& notes)
      : node_(node),
        options_(options),
        notes_(notes),
        capability_{
            node.op.type,
            options.types.value_or(options.target == Target::kTensorRt ? IntegerTypes::kS8S8
                                                                       : IntegerTypes::kU8S8),
            options.target == Target::kTensorRt} {}

  enum Reach { kModel, kType, kNode };

  // Later ones override earlier ones, key by key.
  void Add(const Tree& wishes, Reach reach) {
    if (reach == kModel && !capability_.is_layer()) return;
    for (const Tree& tensor : wishes.items) {
      TensorSettings& settings = tensor.key == "weight" ? rule_.weight : rule_.activation;
      if (const std::optional<int> bits = BitsOf(tensor); bits && reach != kModel)
        settings.bits = bits;
      for (const Tree& wish : tensor.items) {
        // The model's activation algorithm is QuantizeOptions::method, where a flag can override
        // it.
        if (reach == kModel && (capability_.Values(tensor.key, wish.key).empty() ||
                                (tensor.key == "activation" && wish.key == "algorithm")))
          continue;
        wishes_[{tensor.key, wish.key}] = {&wish, reach};
      }
    }
  }

  std::optional<NodeRule> Rule() && {
    rule_.match = node_.name;
    rule_.precision = ChoosePrecision();
    bool says_something = rule_.precision.has_value();
    for (const auto& [tensor, settings] :
         {std::pair{"weight", &rule_.weight}, {"activation", &rule_.activation}}) {
      const Tree scheme = Choice(tensor, "scheme");
      CopyChoice(scheme.text == "asym_float" ? Tree::Text("asym") : scheme, kSchemes,
                 settings->scheme);
      CopyChoice(Choice(tensor, "granularity"), kGranularities, settings->granularity);
      CopyChoice(Choice(tensor, "algorithm"), kRangeMethods, settings->method);
      says_something = says_something || settings->scheme || settings->granularity ||
                       settings->method || settings->bits;
    }
    return says_something ? std::optional(std::move(rule_)) : std::nullopt;
  }

 private:
  Words Possible(const std::string& tensor, const std::string& key) const {
    const auto found = wishes_.find({tensor, key});
    return found == wishes_.end() ? Words()
                                  : capability_.Intersect(tensor, *found->second.first, notes_);
  }

  // Absent where the choice is Octet's: nothing was asked, or everything is allowed.
  Tree Choice(const std::string& tensor, const std::string& key) const {
    const Words values = Possible(tensor, key);
    return values.empty() || values == capability_.Values(tensor, key) ? Tree()
                                                                       : Tree::Text(values[0]);
  }

  std::optional<Precision> ChoosePrecision() const {
    std::optional<Precision> precision;
    bool insists_on_int8 = false;
    for (const std::string tensor : {"weight", "activation"}) {
      const Words dtypes = Possible(tensor, "dtype");
      if (dtypes.empty()) continue;
      if (std::ranges::none_of(dtypes, IsInteger) && precision != Precision::kFloat32)
        precision = dtypes[0] == "bf16" ? Precision::kBFloat16 : Precision::kFloat32;
      insists_on_int8 = insists_on_int8 || (std::ranges::all_of(dtypes, IsInteger) &&
                                            wishes_.at({tensor, "dtype"}).second == kNode);
    }
    if (precision || !insists_on_int8 || options_.approach == Approach::kAuto) return precision;
    return options_.approach == Approach::kDynamic ? Precision::kInt8Dynamic
                                                   : Precision::kInt8Static;
  }

  const Node& node_;
  const QuantizeOptions& options_;
  Notes& notes_;
  Capability capability_;
  std::map<std::pair<std::string, std::string>, std::pair<const Tree*, Reach>> wishes_;
  NodeRule rule_;
};

class Expander {
 public:
  Expander(const std::string& model_path, const Graph& graph, const QuantizeOptions& options,
           Notes& notes)
      : model_path_(model_path),
        graph_(graph),
        options_(options),
        section_(options.recipe_rules->quantization),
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
      NodeWishes wishes(*node, options_, notes_);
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
  const QuantizeOptions& options_;
  const Tree& section_;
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
  const Tree& approach = recipe.quantization["approach"];
  OCTET_REQUIRE(approach.text != "quant_aware_training", recipe.file, ": ", Where(approach),
                "quant_aware_training is for `octet train`; run that, or change the approach");
  if (recipe.has_training)
    warnings.push_back(recipe.file +
                       ": its train and pruning sections are left out; `octet train` runs them");
  return absl::OkStatus();
}

std::vector<std::string> InputPaths(const std::string& model_path, const Data& data,
                                    const QuantizeOptions& options) {
  std::vector<std::string> paths = PathsOf(data);
  paths.push_back(model_path);
  paths.insert(paths.end(), options.statistics_files.begin(), options.statistics_files.end());
  if (options.recipe_rules) paths.push_back(options.recipe_rules->file);
  return paths;
}

Data DataToCalibrate(Data data, const QuantizeOptions& options) {
  if (options.approach == Approach::kDynamic && !HasOwnSamples(data)) return {};
  return data;
}

std::optional<int> BitsOf(const Tree& tensor) {
  if (tensor["bits"]) return tensor["bits"].integer();
  if (tensor["bit"]) return tensor["bit"].items[0].integer() + 1;
  return std::nullopt;
}

}  // namespace octet::internal
