#include "toolkit/recipe/record.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>

#include "quant/team/team.h"
#include "toolkit/quantize/quantizer.h"
#include "toolkit/recipe/dataloader.h"
#include "toolkit/recipe/quantization.h"
#include "toolkit/recipe/yaml.h"

namespace octet::internal {
namespace {

// An absolute path becomes one from the current folder, or else its last name.
void HideAbsolutePaths(Tree& tree) {
  for (Tree& item : tree.items) HideAbsolutePaths(item);
  if (tree.kind != Tree::kText || !tree.text.starts_with('/')) return;
  std::filesystem::path path = std::filesystem::path(tree.text).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  std::error_code error;
  const auto relative = path.lexically_relative(std::filesystem::current_path(error));
  const bool is_inside = !relative.empty() && *relative.begin() != ".." &&
                         std::filesystem::current_path(error).has_relative_path();
  tree.text = is_inside ? relative : path.filename();
}

Tree TunedOf(const QuantizeOptions& options) {
  return options.recipe_rules ? Tree::Of(options.recipe_rules->quantization)["tuned"] : Tree();
}

template <typename Value>
std::optional<Value> IfChanged(Value before, Value after) {
  return before == after ? std::nullopt : std::optional(after);
}

Tree Changes(const TensorPlan& before, const TensorPlan& after) {
  return WriteSettings(
      {IfChanged(before.scheme, after.scheme), IfChanged(before.granularity, after.granularity),
       IfChanged(before.method, after.method), IfChanged(before.bits, after.bits)});
}

Tree Changes(const LayerPlan& before, const LayerPlan& after) {
  Tree entry;
  if (before.precision != after.precision) {
    entry.Set("precision", Tree::Text(NameIn(kPrecisions, after.precision)));
    if (!after.reason.empty()) entry.Set("reason", Tree::Text(after.reason));
  }
  entry.Set("weight", Changes(before.weight, after.weight));
  entry.Set("activation", Changes(before.activation, after.activation));
  if (before.safe_group != after.safe_group)
    entry.Set("safe_group", Tree::Number(after.safe_group));
  return entry;
}

// `allowed` is what the options alone make of the layer.
absl::Status Repeat(const Tree& entry, const Layer& layer, const LayerPlan& allowed,
                    LayerPlan& plan) {
  if (allowed.pinned || !allowed.is_int8()) return absl::OkStatus();
  if (entry["precision"]) {
    CopyChoice(entry["precision"], kPrecisions, plan.precision);
    plan.reason = entry["reason"].text;
  }
  Override(ReadSettings(entry["weight"]), plan.weight);
  Override(ReadSettings(entry["activation"]), plan.activation);
  entry["safe_group"].CopyTo(plan.safe_group);
  plan.safe_group = std::min(plan.safe_group, allowed.safe_group);
  const bool is_possible = !plan.is_int8() || plan.precision == allowed.precision ||
                           (!plan.is_static() && layer.can_be_dynamic());
  if (!is_possible || !std::has_single_bit(static_cast<unsigned>(plan.safe_group)))
    return InvalidAt(entry, "tuned: the layer '", entry.key,
                     "' cannot have these settings; tune again");
  return absl::OkStatus();
}

}  // namespace

Tree RecordRecipe(const QuantizeOptions& options, const Data& data, const OpenedData& opened,
                  const Calibration* calibration) {
  Tree section = WriteQuantization(options);
  int64_t samples = calibration != nullptr ? calibration->model->statistics().samples : 0;
  if (opened.dataset) samples = opened.dataset->sample_count();
  if (samples > 0)
    section.At("calibration").Set("sampling_size", Tree::Number(static_cast<double>(samples)));
  if (opened.dataset) {
    Tree loader = RecordDataLoader(data, opened.preprocess_record);
    HideAbsolutePaths(loader);
    section.At("calibration").Set("dataloader", std::move(loader));
  }
  section.Set("tuned", TunedOf(options));
  Tree record;
  record.Set("recipe_version", Tree::Number(kRecipeVersion));
  record.Set("quantization", std::move(section));
  return record;
}

Key TunedKey() {
  std::vector<Key> keys = SettingsKeys();
  keys.insert(keys.end(), {TextKey("reason"), IntegerKey("safe_group", 1),
                           NumberKey("output_sqnr_db", -INFINITY, INFINITY)});
  return SectionsByName("tuned", std::move(keys));
}

void RecordTuning(const Untuned& before, const Calibration& after, Tree& record) {
  Tree tuned;
  for (const Layer* layer : after.model->layers()) {
    const std::string& name = layer->name();
    Tree entry = Changes(before.plan.Of(*layer), after.plan.Of(*layer));
    // The model lists its worst layers, so this too decides its bytes.
    const auto measured = after.layer_sqnr_db.find(name);
    const auto earlier = before.layer_sqnr_db.find(name);
    if (measured != after.layer_sqnr_db.end() && !std::isnan(measured->second) &&
        (earlier == before.layer_sqnr_db.end() || *earlier != *measured))
      entry.Set("output_sqnr_db", Tree::Number(measured->second));
    if (!entry.items.empty()) tuned.Set(name, std::move(entry));
  }
  record.At("quantization").Set("tuned", std::move(tuned));
}

absl::Status RepeatTuning(const QuantizeOptions& options, Calibration& calibration) {
  const Tree tuned = TunedOf(options);
  if (!tuned) return absl::OkStatus();
  const RecipeRules& recipe = *options.recipe_rules;
  const std::vector<const Layer*>& layers = calibration.model->layers();
  OCTET_ASSIGN_OR_RETURN(const QuantPlan allowed,
                         MakePlan(*calibration.model, SettingsOf(options)));
  for (const Tree& entry : tuned.items) {
    const auto layer = std::ranges::find(layers, entry.key, &Layer::name);
    OCTET_REQUIRE(layer != layers.end(), recipe.file, ": ", Where(entry),
                  "tuned: the model has no layer '", entry.key, "'; give the model that was tuned");
    OCTET_RETURN_IF_ERROR(WithContext(
        Repeat(entry, **layer, allowed.Of(**layer), calibration.plan.layers.at(entry.key)),
        recipe.file));
    if (entry["output_sqnr_db"])
      entry["output_sqnr_db"].CopyTo(calibration.layer_sqnr_db[entry.key]);
  }
  return absl::OkStatus();
}

absl::Status RequireSameQuantizing(const QuantizeOptions& options) {
  return Team::Current().RequireSame("other settings",
                                     HashBytes(ToYaml(WriteQuantization(options))));
}

}  // namespace octet::internal
