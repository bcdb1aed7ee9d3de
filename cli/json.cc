#include "cli/json.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "cli/figures.h"
#include "nlohmann/json.hpp"
#include "octet/names.h"

namespace octet::internal {
namespace {

using Value = nlohmann::ordered_json;

Json Share(Value value) { return std::make_shared<Value>(std::move(value)); }

void ReplaceInfinities(Value& value) {
  constexpr double kStandIn = 999;
  if (value.is_number_float() && std::isinf(value.get<double>()))
    value = std::copysign(kStandIn, value.get<double>());
  if (!value.is_structured()) return;
  for (Value& item : value) ReplaceInfinities(item);
}

Value Of(const Setting& setting) {
  if (setting.kind == Setting::kText) return setting.text;
  if (setting.kind == Setting::kBool) return setting.text == "true";
  if (setting.kind == Setting::kNumber) {
    if (int64_t whole = 0; absl::SimpleAtoi(setting.text, &whole)) return whole;
    if (double number = 0; absl::SimpleAtod(setting.text, &number)) return number;
  }
  if (setting.kind != Setting::kList && setting.kind != Setting::kMapping) return nullptr;
  Value all = setting.kind == Setting::kList ? Value::array() : Value::object();
  for (const Setting& item : setting.items)
    (all.is_array() ? all[all.size()] : all[item.key]) = Of(item);
  return all;
}

Value Of(const TensorInfo& info) {
  return {{"name", info.name},
          {"dtype", DTypeName(info.dtype)},
          {"shape", info.shape ? Value(*info.shape) : Value()}};
}

Value Of(const StepTiming& step) {
  return {{"node", step.node},
          {"op", step.operation},
          {"kernel", step.kernel},
          {"int8", step.int8},
          {"median_ms", step.median_ms},
          {"multiply_adds", step.multiply_adds},
          {"gmac_per_second", GmacPerSecond(step)}};
}

Value Of(const OutputError& output) {
  return {{"name", output.name},
          {"sqnr_db", output.sqnr_db},
          {"cosine", output.cosine},
          {"found_share", output.found_share.value_or(NAN)},
          {"resized_share", output.resized_share}};
}

Value Of(const LayerReport& layer) {
  return {{"name", layer.name},
          {"op", layer.type},
          {"precision", NameIn(kPrecisions, layer.precision)},
          {"weight_bits", layer.weight_bits > 0 ? Value(layer.weight_bits) : Value()},
          {"reason", layer.reason},
          {"multiply_adds", layer.multiply_adds}};
}

Value Of(const LayerError& layer) {
  return {{"node", layer.node},
          {"output_sqnr_db", layer.output_sqnr_db.value_or(NAN)},
          {"input_sqnr_db", layer.input_sqnr_db.value_or(NAN)},
          {"weight_sqnr_db", layer.weight_sqnr_db.value_or(NAN)}};
}

Value Of(const WeightInfo& weight) {
  const WeightCount count = CountOf(weight);
  return {{"node", weight.node},
          {"op", weight.operation},
          {"dtype", DTypeName(weight.dtype)},
          {"shape", weight.shape},
          {"sparsity", count.sparsity()},
          {"name", weight.name},
          {"nonzeros", count.values - count.zeros},
          {"zeros", count.zeros},
          {"std", weight.standard_deviation},
          {"mean", weight.mean},
          {"mean_magnitude", weight.mean_magnitude}};
}

Value Of(const EpochReport& epoch) {
  return {
      {"loss", epoch.loss}, {"accuracy", epoch.accuracy.value_or(NAN)}, {"metrics", epoch.metrics}};
}

Value Of(const Trial& trial) {
  return {{"description", trial.description},
          {"fallbacks", trial.fallbacks},
          {"score", trial.score},
          {"speedup", trial.speedup},
          {"bytes", trial.bytes},
          {"int8_mac_share", trial.int8_mac_share},
          {"meets_goal", trial.meets_goal}};
}

template <typename Item>
Value ListOf(const std::vector<Item>& items) {
  Value list = Value::array();
  for (const Item& item : items) list.push_back(Of(item));
  return list;
}

Value ScoresOf(const std::vector<std::string>& paths, const Evaluation& evaluation) {
  Value models = Value::array();
  for (size_t i = 0; i < paths.size(); ++i) {
    models[i] = {{"path", paths[i]},
                 {"metrics", Value::object()},
                 {"outputs", ListOf(evaluation.models[i].outputs)}};
    for (const auto& [name, value] : evaluation.models[i].metrics)
      models[i]["metrics"][name] = value;
  }
  return models;
}

// `time_key` is for the written model's time.
void AddCheck(const std::string& model, const std::string& output, const ModelCheck& check,
              const char* time_key, Value& json) {
  if (const auto& evaluation = check.evaluation) {
    json.update({{"outputs", ListOf(evaluation->models[1].outputs)},
                 {"compared_on", check.data_name.empty() ? Value() : Value(check.data_name)},
                 {"verdict", NameIn(kVerdicts, check.verdict)},
                 {"compared_samples", evaluation->samples},
                 {"float_ms", evaluation->models[0].timing.median_ms},
                 {time_key, evaluation->models[1].timing.median_ms},
                 {"speedup", check.speedup},
                 {"models", ScoresOf({model, output}, *evaluation)}});
  }
}

}  // namespace

std::string Dump(const Json& json, const std::vector<std::string>& warnings) {
  Value all = *json;
  all["warnings"] = warnings;
  ReplaceInfinities(all);
  return all.dump(-1, ' ', false, Value::error_handler_t::replace);
}

Json BenchJson(const std::vector<std::string>& models, const BenchmarkReport& report,
               bool profiled) {
  Value json = {{"models", Value::array()},
                {"shapes", Value::object()},
                {"threads", report.threads},
                {"cpu", report.cpu}};
  for (size_t i = 0; i < models.size(); ++i) {
    const Timing& timing = report.models[i];
    json["models"][i] = {{"path", models[i]},
                         {"median_ms", timing.median_ms},
                         {"min_ms", timing.min_ms},
                         {"p99_ms", timing.p99_ms},
                         {"calls", timing.calls},
                         {"speedup", timing.speedup},
                         {"speedup_low", timing.speedup_low},
                         {"speedup_high", timing.speedup_high}};
    if (profiled) json["models"][i]["profile"] = ListOf(timing.steps);
  }
  for (const InputShape& input : report.shapes) json["shapes"][input.name] = input.shape;
  return Share(std::move(json));
}

Json CalibrateJson(const std::string& model, const std::string& output,
                   const CheckedModel& result) {
  const auto& [report, check] = result;
  Value json = {{"path", output},
                {"bytes", ModelBytes(output)},
                {"float_bytes", ModelBytes(model)},
                {"samples", report.samples},
                {"int8_mac_share", report.int8_mac_share},
                {"outputs", Value::array()},
                {"layers", ListOf(report.layers)}};
  AddCheck(model, output, check, "int8_ms", json);
  return Share(std::move(json));
}

Json ConvertJson(const std::string& output) {
  return Share({{"path", output}, {"bytes", ModelBytes(output)}});
}

Json EvalJson(const std::vector<std::string>& models, const Evaluation& evaluation) {
  return Share({{"samples", evaluation.samples}, {"models", ScoresOf(models, evaluation)}});
}

Json InspectJson(const std::string& model, const ModelInfo& info) {
  const WeightTotals totals(info.weights);
  return Share({{"inputs", ListOf(info.inputs)},
                {"outputs", ListOf(info.outputs)},
                {"operators", info.operators},
                {"weights", totals.all.values},
                {"precision", totals.by_type},
                {"sparsity", totals.all.sparsity()},
                {"layers", ListOf(info.weights)},
                {"worst_layers", ListOf(info.worst_layers)},
                {"metadata", info.metadata},
                {"path", model},
                {"bytes", ModelBytes(model)}});
}

Json RecipeJson(const std::string& path, const Recipe& recipe) {
  return Share({{"path", path}, {"recipe", Of(recipe.settings)}});
}

Json RunJson(const std::string& output, const SavedOutputs& saved) {
  return Share({{"path", output},
                {"samples", saved.samples},
                {"files", saved.files},
                {"outputs", ListOf(saved.arrays)}});
}

Json TrainJson(const std::string& model, const std::string& output, const TrainReport& report,
               std::optional<double> sparsity) {
  Value json = {{"model", model},
                {"output", output},
                {"loss", NameIn(kLosses, report.loss)},
                {"samples", report.samples},
                {"batch", report.batch},
                {"steps", report.losses.size()},
                {"losses", report.losses},
                {"epochs", ListOf(report.epochs)},
                {"kept_epoch", report.kept_epoch},
                {"metrics", report.kept_metrics},
                {"median_step_ms", report.median_step_ms},
                {"bytes", ModelBytes(output)},
                {"float_bytes", ModelBytes(model)}};
  AddCheck(model, output, report.check, "trained_ms", json);
  if (report.removed_mac_share) json["removed_mac_share"] = *report.removed_mac_share;
  if (report.bytes_summed_per_step > 0)
    json["bytes_summed_per_step"] = report.bytes_summed_per_step;
  if (sparsity) json["sparsity"] = *sparsity;
  return Share(std::move(json));
}

Json TuneJson(const std::string& model, const std::string& output, const TuneReport& report) {
  Json json = CalibrateJson(model, output, {report.model});
  json->update({{"goal_met", report.goal_met},
                {"metric", report.metric},
                {"float_score", report.float_score},
                {"goal", report.goal},
                {"score", report.best < 0 ? NAN : report.trials[report.best].score},
                {"best_trial", report.best},
                {"trials", ListOf(report.trials)}});
  return json;
}

}  // namespace octet::internal
