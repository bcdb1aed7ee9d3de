// The section `evaluation`.
#include <algorithm>
#include <filesystem>

#include "graph/base/cpu.h"
#include "toolkit/data/metrics/metric.h"
#include "toolkit/recipe/sections.h"

namespace octet::internal {
namespace {

Key MetricKey(std::string_view name, std::vector<Key> keys) {
  const Key label_map = PathKey("anno_path");
  const Key outputs =
      Section("output_index_mapping",
              {IntegerKey("boxes", 0, 1e4).Required(), IntegerKey("scores", 0, 1e4).Required(),
               IntegerKey("classes", 0, 1e4).Required(), IntegerKey("num_detections", -1, 1e4)});
  const Key map_key = TextKey("map_key").Default("DetectionBoxes_Precision/mAP");
  keys.insert(
      keys.end(),
      {ChoiceKey("topk", {"1", "5"}),
       Section("mIOU", {IntegerKey("num_classes", 1).Ignored("the output gives the classes")}),
       Section("mAP", {label_map, TextKey("iou_thrs").Default("0.5"),
                       ChoiceKey("map_points", {"0", "11", "101"}).Default("0")}),
       Section("COCOmAP", {label_map, map_key}),
       Section("COCOmAPv2", {label_map, map_key, outputs}),
       Section("GLUE", {ChoiceKey("task", {"cola", "mnli", "mrpc", "qnli", "qqp", "rte", "sst-2",
                                           "sts-b", "wnli"})
                            .Default("mrpc")}),
       Section("ROC", {TextKey("task").Ignored("the score is the area under the curve")}),
       Section("VOCmAP", {label_map})});
  for (const char* distance : {"MSE", "RMSE", "MAE"})
    keys.push_back(Section(distance, {BoolKey("compare_label").Default("true")}));
  for (const char* bare :
       {"Accuracy", "F1", "Loss", "BLEU", "SquadF1", "agreement", "sqnr", "cosine"})
    keys.push_back(Section(bare));
  return Section(name, std::move(keys));
}

Key ConfigsKey() {
  constexpr std::string_view kOneProcess = "Octet runs one instance, on threads of its own";
  return Section("configs",
                 {IntegerKey("cores_per_instance", 1), IntegerKey("intra_num_of_threads", 1),
                  IntegerKey("num_of_instance", 1).Ignored(kOneProcess),
                  IntegerKey("inter_num_of_threads", 1).Ignored(kOneProcess),
                  IntegerKey("kmp_blocktime", 0).Ignored(kOneProcess),
                  TextKey("kmp_affinity").Ignored(kOneProcess)});
}

// Octet's name for it. One that Octet lacks gets a name that FindMetric refuses.
std::string MetricName(const Tree& metric) {
  const std::string& name = metric.key;
  if (name == "topk") return "top" + metric.text;
  if (name == "mAP") {
    const Tree& overlap = metric["iou_thrs"];
    const std::string& points = metric["map_points"].text;
    if (overlap.number() == 0.5)
      return points == "101" ? "map" : (points == "11" ? "map_voc07" : "map_voc");
    if (overlap.text == "0.5:0.05:0.95" && points == "101") return "map_coco";
    return absl::StrCat("mAP with iou_thrs ", overlap.text, " and map_points ", points);
  }
  if (!name.starts_with("COCOmAP")) return name;
  const std::string& key = metric["map_key"].text;
  if (key.ends_with("Precision/mAP")) return "map_coco";
  return key.ends_with("mAP@.50IOU") ? "map" : absl::StrCat(name, " with map_key ", key);
}

// Tuning holds the first to its goal.
std::vector<std::string> GlueMetrics(const std::string& task) {
  if (task == "cola") return {"mcc"};
  if (task == "sts-b") return {"corr", "pearson", "spearman"};
  if (task == "mrpc" || task == "qqp") return {"top1", "f1"};
  return {"top1"};
}

void ReadDetectorKeys(const Tree& metric, Recipe& recipe) {
  const Tree& mapping = metric["output_index_mapping"];
  DetectionOutputs& outputs = recipe.evaluation.detection.outputs;
  mapping["boxes"].CopyTo(outputs.boxes);
  mapping["scores"].CopyTo(outputs.scores);
  mapping["classes"].CopyTo(outputs.classes);
  mapping["num_detections"].CopyTo(outputs.count);
  const Tree& label_map = metric["anno_path"];
  if (!label_map || !recipe.eval_data.classes.empty()) return;
  if (std::error_code error; !label_map.text.ends_with(".json") &&
                             std::filesystem::is_regular_file(label_map.text, error)) {
    recipe.eval_data.classes = label_map.text;
  } else {
    recipe.notes.push_back(absl::StrCat(Where(label_map), "anno_path has no effect: ",
                                        label_map.text, " is no YAML file of class names"));
  }
}

absl::Status ReadMetrics(const Tree& accuracy, Recipe& recipe) {
  EvaluateOptions& options = recipe.evaluation;
  if (accuracy["metric"] && accuracy["multi_metrics"])
    return InvalidAt(accuracy["multi_metrics"], "give either metric or multi_metrics");
  for (const Tree& metric :
       (accuracy["metric"] ? accuracy["metric"] : accuracy["multi_metrics"]).items) {
    if (metric.key == "weight" || metric.key == "higher_is_better") continue;
    const ModelAsLabels labels = metric["compare_label"].text == "false"
                                     ? ModelAsLabels::kAlways
                                     : ModelAsLabels::kIfUnlabelled;
    if (!options.metrics.empty() && labels != options.model_as_labels)
      return InvalidAt(
          metric, "`compare_label: false` holds for all the metrics or for none; use two recipes");
    options.model_as_labels = labels;
    ReadDetectorKeys(metric, recipe);
    if (metric.key == "GLUE") {
      std::ranges::move(GlueMetrics(metric["task"].text), std::back_inserter(options.metrics));
      continue;
    }
    options.metrics.push_back(MetricName(metric));
    if (const auto kind = FindMetric(options.metrics.back()); kind.ok()) {
      options.metrics.back() = (*kind)->name;
    } else {
      recipe.notes.push_back(absl::StrCat(Where(metric), "Octet lacks the metric ",
                                          options.metrics.back(), "; --metric can replace it"));
    }
  }
  return absl::OkStatus();
}

DetectionOptions ReadDetection(const Tree& detection) {
  DetectionOptions options;
  CopyChoice(detection["decoder"], kBoxLayouts, options.layout);
  CopyChoice(detection["box_format"], kBoxFormats, options.box_format);
  detection["strides"].CopyTo(options.strides);
  detection["min_score"].CopyTo(options.min_score);
  detection["nms_iou"].CopyTo(options.nms_iou);
  detection["max_detections"].CopyTo(options.max_detections);
  return options;
}

// A recipe written for a larger machine must not crowd this one.
void ReadThreads(const Tree& configs, int& threads) {
  for (const char* key : {"cores_per_instance", "intra_num_of_threads"}) {
    if (configs[key]) threads = std::min(static_cast<int>(configs[key].integer()), AvailableCpus());
  }
}

}  // namespace

Key EvaluationKey() {
  const Key detection =
      Section("detection", {ChoiceKey("decoder", kBoxLayouts), ChoiceKey("box_format", kBoxFormats),
                            IntegerKey("strides", 1, 65536).List(), NumberKey("min_score", 0, 1),
                            NumberKey("nms_iou", 0, 1), IntegerKey("max_detections", 1, 1e4)});
  const Key several =
      MetricKey("multi_metrics",
                {NumberKey("weight").List().Ignored("tuning holds the first metric to its goal"),
                 BoolKey("higher_is_better").List().Ignored("each metric knows its direction")});
  return Section(
      "evaluation",
      {Section("accuracy", {MetricKey("metric", {}), several, DataLoaderKey(), PostprocessKey(),
                            IntegerKey("iteration", -1), ConfigsKey(), TextKey("output"), detection,
                            IntegerKey("end_token", 0)}),
       Section("performance",
               {IntegerKey("warmup", 0, 1e6).Default("5"), IntegerKey("iteration", -1, 1e6),
                DataLoaderKey(), PostprocessKey().Ignored("only the model is timed"), ConfigsKey(),
                NumberKey("seconds", 0, 86400), BoolKey("profile")})});
}

absl::Status ReadEvaluation(const Tree& section, Tree calibration_loader,
                            const LoaderContext& context, Recipe& recipe) {
  for (const char* key : {"dataset", "filter", "labels", "shuffle", "batch_size"}) {
    if (calibration_loader) calibration_loader.Set(key, {});
  }
  const auto read_data = [&](const Tree& part, const Tree& postprocess) {
    Notes repeated;
    return part["dataloader"]
               ? ReadDataLoader(part["dataloader"], postprocess, context, recipe.notes)
               : ReadDataLoader(calibration_loader, postprocess, context, repeated);
  };
  const Tree& accuracy = section["accuracy"];
  OCTET_ASSIGN_OR_RETURN(recipe.eval_data, read_data(accuracy, accuracy["postprocess"]));
  recipe.eval_data.samples = std::max<int64_t>(accuracy["iteration"].integer(), 0) *
                             std::max<int64_t>(recipe.eval_data.batch, 1);
  accuracy["end_token"].CopyTo(recipe.evaluation.end_token);
  accuracy["output"].CopyTo(recipe.evaluation.output);
  recipe.evaluation.detection = ReadDetection(accuracy["detection"]);
  OCTET_RETURN_IF_ERROR(ReadMetrics(accuracy, recipe));
  ReadThreads(accuracy["configs"], recipe.evaluation.threads);

  const Tree& performance = section["performance"];
  OCTET_ASSIGN_OR_RETURN(recipe.benchmark.data, read_data(performance, {}));
  performance["warmup"].CopyTo(recipe.benchmark.warmup_calls);
  performance["iteration"].CopyTo(recipe.benchmark.calls);
  performance["seconds"].CopyTo(recipe.benchmark.seconds);
  performance["profile"].CopyTo(recipe.benchmark.profile);
  ReadThreads(performance["configs"], recipe.benchmark.threads);
  return absl::OkStatus();
}

}  // namespace octet::internal
