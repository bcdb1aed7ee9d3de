#include "toolkit/recipe/quantization.h"

#include <algorithm>

#include "toolkit/recipe/capability.h"
#include "toolkit/recipe/dataloader.h"
#include "toolkit/recipe/node_wishes.h"
#include "toolkit/recipe/record.h"
#include "toolkit/recipe/sections.h"

namespace octet::internal {
namespace {

constexpr Named<Approach> kApproachNames[] = {{"post_training_static_quant", Approach::kStatic},
                                              {"post_training_dynamic_quant", Approach::kDynamic},
                                              {"post_training_auto_quant", Approach::kAuto},
                                              {"quant_aware_training", Approach::kStatic},
                                              {"static", Approach::kStatic},
                                              {"dynamic", Approach::kDynamic},
                                              {"auto", Approach::kAuto},
                                              {"weight-only", Approach::kWeightOnly},
                                              {"weight_only", Approach::kWeightOnly}};

template <typename Enum, size_t kSize>
Tree Word(const Named<Enum> (&table)[kSize], std::optional<std::type_identity_t<Enum>> value) {
  return value ? Tree::Text(NameIn(table, *value)) : Tree();
}

Key RecipesKey() {
  std::vector<Key> keys = {BoolKey("first_conv_or_matmul_quantization"),
                           BoolKey("last_conv_or_matmul_quantization")};
  for (const char* name : {"scale_propagation_max_pooling", "scale_propagation_concat",
                           "pre_post_process_quantization"})
    keys.push_back(BoolKey(name).Ignored("Octet places quantizers by its own rules"));
  for (const char* name : {"fast_bias_correction", "weight_correction"})
    keys.push_back(BoolKey(name).Ignored("`effort` chooses the corrections"));
  return Section("recipes", std::move(keys));
}

void SetDefault(Tree& section, std::string_view key, Tree value) {
  if (!section[key]) section.Set(key, std::move(value));
}

// A model has one type for its weights and one for its activations.
Tree TypesFor(const Tree& model_wise) {
  const auto prefers = [&](std::string_view tensor, std::string_view dtype) {
    const std::vector<std::string> dtypes = model_wise[tensor]["dtype"].texts();
    const auto first = std::ranges::find_if(
        dtypes, [](const std::string& each) { return each.ends_with("int8"); });
    return first != dtypes.end() && *first == dtype;
  };
  if (prefers("activation", "int8")) return Tree::Text("s8s8");
  return prefers("weight", "uint8") ? Tree::Text("u8u8") : Tree();
}

// On its own, the section asks for a model in bfloat16.
void CompleteMixedPrecision(Tree& recipe, bool quantizes, Notes& notes) {
  const Tree mixed = recipe["mixed_precision"];
  if (!mixed) return;
  if (quantizes) {
    notes.push_back(
        Where(mixed) +
        "mixed_precision has no effect beside quantization; give the nodes dtype bf16 there");
    return;
  }
  Tree dtypes = Tree::List({Tree::Text("fp32")});
  if (std::ranges::count(mixed["precisions"].texts(), "bf16") > 0)
    dtypes.items.insert(dtypes.items.begin(), Tree::Text("bf16"));
  Tree& section = recipe.At("quantization");
  section.Set("approach", Word(kApproachNames, Approach::kAuto));
  for (const char* tensor : {"weight", "activation"})
    section.At("model_wise").At(tensor).Set("dtype", dtypes);
  section.Set("op_wise", mixed["op_wise"]);
  recipe.Set("mixed_precision", {});
}

Tree WriteRule(const NodeRule& rule) {
  Tree entry = Tree::Mapping();
  if (!rule.match.empty()) entry.Set("match", Tree::Text(rule.match));
  entry.Set("precision", Word(kPrecisions, rule.precision));
  entry.Set("weight", WriteSettings(rule.weight));
  entry.Set("activation", WriteSettings(rule.activation));
  return entry;
}

}  // namespace

std::vector<Key> SettingsKeys() {
  const auto tensor = [](std::string_view name, Key algorithm) {
    return Section(name, {ChoiceKey("scheme", kSchemes), ChoiceKey("granularity", kGranularities),
                          std::move(algorithm), IntegerKey("bits", 2, 8)});
  };
  return {ChoiceKey("precision", kPrecisions),
          tensor("weight", ChoiceKey("algorithm", {"auto", "minmax", "mse"})),
          tensor("activation", ChoiceKey("algorithm", kRangeMethods))};
}

TensorSettings ReadSettings(const Tree& tensor) {
  TensorSettings settings;
  CopyChoice(tensor["scheme"], kSchemes, settings.scheme);
  CopyChoice(tensor["granularity"], kGranularities, settings.granularity);
  CopyChoice(tensor["algorithm"], kRangeMethods, settings.method);
  tensor["bits"].CopyTo(settings.bits);
  return settings;
}

Tree WriteSettings(const TensorSettings& settings) {
  Tree tensor;
  tensor.Set("scheme", Word(kSchemes, settings.scheme));
  tensor.Set("granularity", Word(kGranularities, settings.granularity));
  tensor.Set("algorithm", Word(kRangeMethods, settings.method));
  if (settings.bits) tensor.Set("bits", Tree::Number(*settings.bits));
  return tensor.items.empty() ? Tree() : tensor;
}

Key QuantizationKey() {
  std::vector<Key> rule = SettingsKeys();
  rule.push_back(TextKey("match"));
  return Section(
             "quantization",
             {ChoiceKey("approach", kApproachNames).Default("post_training_static_quant"),
              Section("calibration",
                      {IntegerKey("sampling_size", 1).List().Default("100"), DataLoaderKey()})
                  .Default(),
              Section("model_wise", WishKeys()),
              SectionsByName("optype_wise", WishKeys()),
              SectionsByName("op_wise", WishKeys()),
              TrainKey(),
              RecipesKey(),
              AnyKey("advance").Ignored("`effort` chooses the corrections"),
              IntegerKey("optimization_level", 0, 1).Ignored("tuning.strategy orders the trials"),
              ChoiceKey("method", kRangeMethods),
              NumberKey("percentile", 50, 100).Default("99.99"),
              ChoiceKey("effort", kEfforts).Default("default"),
              ChoiceKey("target", kTargets).Default("portable"),
              ChoiceKey("format", kModelFormats),
              ChoiceKey("types", kIntegerTypes),
              IntegerKey("weight_bits", 2, 8),
              IntegerKey("activation_bits", 2, 8),
              IntegerKey("group_size", 16, 256),
              TextKey("keep_float").List(),
              Section("rules", std::move(rule)).List(),
              PathKey("stats").List(),
              TextKey("save_stats"),
              TextKey("report"),
              TunedKey()})
      .Default();
}

Key MixedPrecisionKey() {
  return Section("mixed_precision",
                 {ChoiceKey("precisions", {"fp32", "bf16"}).List().Default("fp32"),
                  SectionsByName("op_wise", WishKeys())});
}

std::vector<RangeMethod> ListedMethods(const Tree& section) {
  const Tree& listed = section["model_wise"]["activation"]["algorithm"];
  std::vector<RangeMethod> methods;
  if (listed.texts() == Capability().Values("activation", "algorithm")) return methods;
  for (const Tree& name : listed.items) CopyChoice(name, kRangeMethods, methods.emplace_back());
  return methods;
}

void CompleteQuantization(Tree& recipe, bool quantizes, Notes& notes) {
  CompleteMixedPrecision(recipe, quantizes, notes);
  const std::string framework = recipe["model"]["framework"].text;
  Tree& section = recipe.At("quantization");
  for (Tree& level : section.items) {
    if (level.key == "model_wise") Narrow({}, level, notes);
    if (level.key != "optype_wise" && level.key != "op_wise") continue;
    for (Tree& entry : level.items)
      Narrow(level.key == "op_wise" ? Capability() : Capability{entry.key}, entry, notes);
  }
  const Tree model_wise = section["model_wise"];
  const std::vector<RangeMethod> methods = ListedMethods(section);
  SetDefault(section, "method",
             Word(kRangeMethods, methods.empty() ? RangeMethod::kAuto : methods[0]));
  const bool has_operators = framework == "onnxrt_qlinearops" || framework == "onnxrt_integerops" ||
                             framework == "onnxrt_qoperator";
  SetDefault(section, "format", Tree::Text(has_operators ? "qoperator" : "qdq"));
  SetDefault(section, "types", TypesFor(model_wise));
  SetDefault(section, "weight_bits", Tree::Number(BitsOf(model_wise["weight"]).value_or(8)));
  SetDefault(section, "activation_bits",
             Tree::Number(BitsOf(model_wise["activation"]).value_or(8)));
}

QuantizeOptions ReadQuantization(const Tree& section) {
  QuantizeOptions options;
  CopyChoice(section["approach"], kApproachNames, options.approach);
  CopyChoice(section["method"], kRangeMethods, options.method);
  CopyChoice(section["effort"], kEfforts, options.effort);
  CopyChoice(section["target"], kTargets, options.target);
  CopyChoice(section["format"], kModelFormats, options.format);
  CopyChoice(section["types"], kIntegerTypes, options.types);
  section["percentile"].CopyTo(options.percentile);
  section["weight_bits"].CopyTo(options.weight_bits);
  section["activation_bits"].CopyTo(options.activation_bits);
  section["group_size"].CopyTo(options.group_size);
  section["keep_float"].CopyTo(options.keep_float);
  section["stats"].CopyTo(options.statistics_files);
  section["save_stats"].CopyTo(options.save_statistics);
  section["report"].CopyTo(options.report_path);
  for (const Tree& entry : section["rules"].Entries()) {
    options.rules.push_back({entry["match"].text,
                             {},
                             ReadSettings(entry["weight"]),
                             ReadSettings(entry["activation"])});
    CopyChoice(entry["precision"], kPrecisions, options.rules.back().precision);
  }
  return options;
}

Tree WriteQuantization(const QuantizeOptions& options) {
  Tree section;
  section.Set("approach", Word(kApproachNames, options.approach));
  section.Set("method", Word(kRangeMethods, options.method));
  section.Set("percentile", Tree::Number(options.percentile));
  section.Set("effort", Word(kEfforts, options.effort));
  section.Set("target", Word(kTargets, options.target));
  section.Set("format", Word(kModelFormats, options.format));
  section.Set("types", Word(kIntegerTypes, options.types));
  section.Set("weight_bits", Tree::Number(options.weight_bits));
  section.Set("activation_bits", Tree::Number(options.activation_bits));
  if (options.approach == Approach::kWeightOnly)
    section.Set("group_size", Tree::Number(options.group_size));
  if (options.recipe_rules) {
    const Tree given = Tree::Of(options.recipe_rules->quantization);
    for (const char* key : {"model_wise", "optype_wise", "op_wise", "recipes"})
      section.Set(key, given[key]);
  }
  Tree rules = Tree::List();
  std::ranges::transform(options.rules, std::back_inserter(rules.items), WriteRule);
  if (!rules.items.empty()) section.Set("rules", std::move(rules));
  Tree kept = Tree::List();
  for (const std::string& match : options.keep_float) {
    if (std::ranges::count(kept.items, match, &Tree::text) == 0)
      kept.items.push_back(Tree::Text(match));
  }
  if (!kept.items.empty()) section.Set("keep_float", std::move(kept));
  return section;
}

}  // namespace octet::internal
