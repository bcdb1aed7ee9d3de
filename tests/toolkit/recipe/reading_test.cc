#include "absl/strings/str_replace.h"
#include "tests/support/scratch_folder.h"
#include "toolkit/recipe/recipe.h"
#include "toolkit/recipe/yaml.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Recipe Read(const std::string& yaml) { return Must(ParseRecipe(yaml, "r.yaml")); }
Tree Resolved(const std::string& yaml) { return Tree::Of(Read(yaml).settings); }

constexpr char kFull[] = R"(# All the sections.
version: 1.0
model: {name: net, framework: onnxrt_qlinearops}
quantization:
  approach: post_training_auto_quant
  calibration:
    sampling_size: 30, 60
    dataloader:
      batch_size: 4
      dataset: {dummy: {shape: !!python/tuple [8, 3]}}
  model_wise: {activation: {algorithm: 'kl, minmax', dtype: int8}, weight: {bit: 3.0}}
  op_wise: {'12': {weight: {dtype: [fp32]}}}
evaluation:
  accuracy: {metric: {topk: 5}, iteration: 3, dataloader: {batch_size: 7}}
  performance: {iteration: 9, configs: {cores_per_instance: 1}}
tuning:
  strategy: {name: mse}
  accuracy_criterion: {absolute: 0.7%}
  objective: modelsize
  exit_policy: {timeout: 30, max_trials: 4}
  random_seed: 5
  workspace: {path: work}
)";

TEST(Recipe, ReadsNeuralCompressorsKeys) {
  const Recipe recipe = Read(kFull);
  EXPECT_THAT(recipe.notes, IsEmpty());
  EXPECT_EQ(recipe.quantize.approach, Approach::kAuto);
  EXPECT_EQ(recipe.quantize.format, ModelFormat::kQOperator);
  EXPECT_EQ(recipe.quantize.method, RangeMethod::kEntropy);
  EXPECT_EQ(recipe.quantize.types, IntegerTypes::kS8S8);
  EXPECT_EQ(recipe.quantize.weight_bits, 4);
  EXPECT_EQ(recipe.data.samples, 30);
  EXPECT_EQ(recipe.data.batch, 4);
  EXPECT_THAT(recipe.evaluation.metrics, ElementsAre("top5"));
  EXPECT_EQ(recipe.eval_data.samples, 21);
  EXPECT_EQ(recipe.benchmark.warmup_calls, 5);
  EXPECT_EQ(recipe.benchmark.calls, 9);
  EXPECT_EQ(recipe.benchmark.threads, 1);
  const TuneOptions& tune = recipe.tune;
  EXPECT_THAT(tune.sample_counts, ElementsAre(30, 60));
  EXPECT_THAT(tune.methods, ElementsAre(RangeMethod::kEntropy, RangeMethod::kMinMax));
  EXPECT_EQ(tune.strategy, Strategy::kMse);
  EXPECT_TRUE(tune.absolute);
  EXPECT_EQ(tune.max_drop, 0.007);
  EXPECT_EQ(tune.objective, Objective::kSize);
  EXPECT_EQ(tune.budget_seconds, 30);
  EXPECT_EQ(tune.max_trials, 4);
  EXPECT_EQ(tune.seed, 5);
  EXPECT_EQ(tune.state_path, "work/octet.tuning");
}

TEST(Recipe, ReadsOctetsOwnKeys) {
  const Recipe recipe = Read(R"(
threads: 3
quantization:
  {method: percentile, percentile: 99, effort: best, target: vnni, types: u8u8, activation_bits: 6,
   keep_float: 'Gemm, a{1,2}', stats: [a b.stats], save_stats: s, report: r.html,
   calibration: {dataloader: {preprocess: raw, resize: [32, 48], letterbox: center, bgr: yes, mean: 1 2 3}}}
evaluation:
  accuracy: {output: boxes, detection: {decoder: yolov8, strides: '16,32', nms_iou: 50%}})");
  const QuantizeOptions& options = recipe.quantize;
  EXPECT_EQ(std::tuple(options.method, options.percentile, options.effort, options.target,
                       options.activation_bits, options.threads),
            std::tuple(RangeMethod::kPercentile, 99, Effort::kBest, Target::kVnni, 6, 3));
  EXPECT_EQ(options.types, IntegerTypes::kU8U8);
  EXPECT_THAT(options.keep_float, ElementsAre("Gemm", "a{1,2}"));
  EXPECT_THAT(options.statistics_files, ElementsAre("a b.stats"));
  EXPECT_EQ(options.save_statistics + options.report_path, "sr.html");
  const Preprocessing expected{.preset = "raw",
                               .resize = {32, 48},
                               .letterbox = Letterbox::kCenter,
                               .bgr = true,
                               .mean = {1, 2, 3}};
  EXPECT_EQ(recipe.data.preprocessing, expected);
  EXPECT_EQ(recipe.eval_data.preprocessing, expected);
  EXPECT_EQ(recipe.evaluation.output, "boxes");
  EXPECT_EQ(recipe.evaluation.detection.layout, BoxLayout::kYolov8);
  EXPECT_THAT(recipe.evaluation.detection.strides, ElementsAre(16, 32));
  EXPECT_EQ(recipe.evaluation.detection.nms_iou, 0.5);
}

TEST(Recipe, HasTheDocumentedDefaults) {
  const Recipe recipe = Read("model:");
  EXPECT_EQ(recipe.quantize.approach, Approach::kStatic);
  EXPECT_EQ(recipe.quantize.format, ModelFormat::kQdq);
  EXPECT_EQ(recipe.data.samples, 100);
  EXPECT_EQ(std::tuple(recipe.tune.strategy, recipe.tune.max_drop, recipe.tune.absolute,
                       recipe.tune.budget_seconds, recipe.tune.max_trials, recipe.tune.seed),
            std::tuple(Strategy::kBasic, 0.01, false, 0, 100, 1978));
  EXPECT_THAT(recipe.resolved,
              AllOf(HasSubstr("relative: 0.01"), HasSubstr("sampling_size: [100]")));
}

TEST(Recipe, ResolvesToItself) {
  for (const char* yaml : {kFull, "mixed_precision: {precisions: bf16}",
                           "quantization: {keep_float: ['null', '1', 'a: b', '#']}"}) {
    const std::string resolved = Read(yaml).resolved;
    EXPECT_EQ(Read(resolved).resolved, resolved);
  }
}

TEST(Recipe, ReadsVersionOneOfTheRecord) {
  const Recipe recipe = Must(ReadRecipe("tests/toolkit/recipe/record_v1.yaml"));
  EXPECT_EQ(recipe.quantize.method, RangeMethod::kMse);
  EXPECT_EQ(recipe.quantize.rules.at(0).weight.bits, 6);
  EXPECT_EQ(recipe.data.samples, 64);
  EXPECT_THAT(recipe.notes, IsEmpty());
}

TEST(Recipe, TakesAByteOrderMarkAndAnyLineEnds) {
  const ScratchFolder folder;
  for (const char* end : {"\r\n", "\r"}) {
    const std::string bytes = "\xef\xbb\xbf" + absl::StrReplaceAll(kFull, {{"\n", end}});
    const std::string path = folder.Write("r.yaml", bytes);
    EXPECT_EQ(LoadRecipe(path)->resolved, Read(kFull).resolved);
    EXPECT_EQ(Must(ReadFile(path)), bytes);
  }
}

TEST(Recipe, ScalarsStandForLists) {
  const auto mean = [](const std::string& text) {
    const Tree tree = Resolved(
        "evaluation: {accuracy: {dataloader: {transform: {Normalize: {mean: " + text + "}}}}}");
    return tree["evaluation"]["accuracy"]["dataloader"]["transform"]["Normalize"]["mean"].numbers();
  };
  EXPECT_THAT(mean("3"), ElementsAre(3));
  EXPECT_THAT(mean("'10,10'"), ElementsAre(10, 10));
  EXPECT_THAT(mean("123.68 116.78 103.94"), ElementsAre(123.68, 116.78, 103.94));
  EXPECT_THAT(mean("[1%, 1e-3]"), ElementsAre(0.01, 0.001));
  EXPECT_THAT(Resolved("model:\n  inputs: x, y")["model"]["inputs"].texts(), ElementsAre("x", "y"));
}

TEST(Recipe, ExpandsAliasesAndTakesTheKnownTags) {
  const Tree tree =
      Must(ParseYaml("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}\nc: [!Pruner {z: 4}]"));
  EXPECT_EQ(tree["b"]["x"].text + tree["b"]["y"].text + tree["c"].items.at(0)["z"].text, "134");
}

TEST(Recipe, NotesWhatHasNoMeaningOrIsLacking) {
  const Recipe recipe = Read(R"(model: {framework: pytorch}
tuning: {tensorboard: true, strategy: {name: bayesian}}
evaluation:
  accuracy:
    configs: {kmp_blocktime: 1}
    metric: {mAP: {iou_thrs: 0.3}}
    dataloader: {dataset: {GLUE: {data_dir: x}}, transform: {CropResize: {x: 1}}})");
  for (const char* part :
       {"r.yaml: line 1: model.framework pytorch", "line 2: tuning.tensorboard",
        "strategy bayesian", "line 5: evaluation.accuracy.configs.kmp_blocktime",
        "line 6: Octet lacks the metric mAP with", "line 7: Octet lacks the dataset GLUE",
        "line 7: CropResize: Octet lacks"})
    EXPECT_THAT(recipe.notes, Contains(HasSubstr(part)));
}

TEST(Recipe, NamesMetrics) {
  const std::pair<const char*, const char*> cases[] = {
      {"Accuracy:", "top1"},
      {"GLUE: {task: cola}", "mcc"},
      {"GLUE: {task: sst-2}", "top1"},
      {"ROC: {task: dlrm}", "roc"},
      {"SquadF1:", "squad_f1"},
      {"BLEU:", "bleu"},
      {"F1:", "f1"},
      {"RMSE:", "rmse"},
      {"Loss:", "loss"},
      {"mIOU:", "miou"},
      {"mAP:", "map_voc"},
      {"mAP: {map_points: 11}", "map_voc07"},
      {"mAP: {map_points: 101}", "map"},
      {"mAP: {iou_thrs: '0.5:0.05:0.95', map_points: 101}", "map_coco"},
      {"COCOmAP:", "map_coco"},
      {"VOCmAP:", "map_voc"},
      {"mAP: {iou_thrs: 0.7}", "mAP with iou_thrs 0.7 and map_points 0"}};
  for (const auto& [metric, name] : cases)
    EXPECT_THAT(
        Read(absl::StrCat("evaluation:\n accuracy:\n  metric:\n   ", metric)).evaluation.metrics,
        ElementsAre(name));
}

TEST(Recipe, ErrorsGiveFileLineAndRemedy) {
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {"quantization:\n model_wise:\n  weights: {}",
       {"r.yaml: line 3", "'weights'", "nearest is 'weight'", "weight, activation"}},
      {"quantization:\n model_wise:\n  approach: static",
       {"line 3", "'approach'", "belongs in quantization"}},
      {"quantization:\n approach: post_training_static_quant, post_training_dynamic_quant",
       {"line 2", "one value", "post_training_auto_quant"}},
      {"quantization:\n model_wise:\n  weight:\n   scheme:\n   dtype: int8",
       {"line 4", "scheme has no value", "sym, asym"}},
      {"quantization: {model_wise: {weight: {scheme: []}}}", {"scheme has no value"}},
      {"\ntuning: {strategy: {name: exhaustiv}}",
       {"line 2", "nearest is 'exhaustive'", "basic, mse"}},
      {"quantisation: {}", {"top level", "nearest is 'quantization'"}},
      {"evaluation: {accuracy: {dataloader: {transform: {Resise: {size: 3}}}}}",
       {"nearest is 'Resize'"}},
      {"evaluation: {accuracy: {dataloader: {transform: {Resize: }}}}", {"needs the key 'size'"}},
      {"evaluation: {accuracy: {dataloader: {dataset: {path: a, MNIST: {root: b}}}}}",
       {"one dataset"}},
      {"evaluation: {accuracy: {dataloader: {preprocess: imagenett}}}", {"nearest is 'imagenet'"}},
      {"quantization: {calibration: {sampling_size: 1.5}}", {"whole number", "'1.5'"}},
      {"quantization: {weight_bits: 9}", {"from 2 to 8"}},
      {"tuning: {accuracy_criterion: {relative: nan}}", {"a number"}},
      {"tuning: {accuracy_criterion: {relative: 1%, absolute: 1}}",
       {"either relative or absolute"}},
      {"tuning: basic", {"`key: value` pairs"}},
      {"model: {}\nmodel: {}", {"line 2", "given twice"}},
      {"model: {}\n---\nmodel: {}", {"second document"}},
      {"model: !!python/object:os.system {}", {"unknown tag"}},
      {"model: [", {"cannot be read as YAML"}},
      {"model:\n\tname: a\n\tframework: NA", {"line 2", "not tabs"}},
      {"# nothing", {"is empty"}},
      {"recipe_version: 2\nnew_key: 1", {"newer Octet"}},
  };
  for (const auto& [yaml, parts] : cases) {
    for (const std::string& part : parts)
      EXPECT_THAT(ParseRecipe(yaml, "r.yaml"), FailsWith(part)) << yaml;
  }
}

TEST(Recipe, RefusesWhatPassesTheLimits) {
  EXPECT_THAT(ParseYaml(std::string(kMaxYamlBytes + 1, '#')), FailsWith("4 MiB"));
  EXPECT_THAT(ParseYaml(std::string(100, '[') + std::string(100, ']')), FailsWith("32 deep"));
  EXPECT_THAT(ParseYaml("a: &a [*a]"), FailsWith("inside the value"));
  std::string doubling = "k0: &k0 [x]\n";
  for (int i = 1; i < 30; ++i)
    absl::StrAppend(&doubling, "k", i, ": &k", i, " [*k", i - 1, ", *k", i - 1, "]\n");
  EXPECT_THAT(ParseYaml(doubling), FailsWith("over 100000 values"));
}

}  // namespace
}  // namespace octet::internal
