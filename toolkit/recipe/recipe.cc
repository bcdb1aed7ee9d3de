#include "toolkit/recipe/recipe.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "graph/base/files.h"
#include "graph/onnx/import.h"
#include "toolkit/data/sources/text.h"
#include "toolkit/recipe/quantization.h"
#include "toolkit/recipe/record.h"
#include "toolkit/recipe/sections.h"
#include "toolkit/recipe/yaml.h"

namespace octet::internal {
namespace {

// The first field of an ONNX file is its version, a varint with this tag.
constexpr char kOnnxFirstByte = '\x08';

Key RecipeKey() {
  constexpr std::string_view kFromModel = "the model names its own";
  const Key framework = ChoiceKey(
      "framework", {"onnxrt_qdq", "onnxrt_qlinearops", "onnxrt_integerops", "onnxrt_qoperator",
                    "onnxruntime", "NA", "engine", "inteltensorflow", "keras", "mxnet", "pytorch",
                    "pytorch_fx", "pytorch_ipex", "tensorflow", "tensorflow_itex"});
  return Section(
      "",
      {Section("model", {TextKey("name"), framework, TextKey("inputs").List().Ignored(kFromModel),
                         TextKey("outputs").List().Ignored(kFromModel)}),
       QuantizationKey(), MixedPrecisionKey(), EvaluationKey(), TuningKey(), PruningKey(),
       TrainKey(), NumberKey("version", 1, 2), IntegerKey("recipe_version", 1, kRecipeVersion),
       IntegerKey("threads", 0, 1024),
       ChoiceKey("device", {"cpu", "gpu"}).Ignored("Octet runs on the CPU"),
       BoolKey("use_bf16").Ignored("tuning tries bf16 where the CPU has it"),
       IntegerKey("optimization_level", 0, 1).Ignored("tuning.strategy orders the trials"),
       AnyKey("graph_optimization").Ignored("Octet always simplifies the graph"),
       AnyKey("distillation").Ignored("`octet train --loss distill` learns from the float model"),
       AnyKey("auto_distillation").Ignored("Octet searches no architectures"),
       AnyKey("nas").Ignored("Octet searches no architectures")});
}

absl::Status ReadCalibration(const Tree& calibration, const LoaderContext& context,
                             Recipe& recipe) {
  Tree loader = calibration["dataloader"];
  // sampling_size is exact, whatever the batch size.
  if (loader) loader.Set("last_batch", {});
  OCTET_ASSIGN_OR_RETURN(recipe.data, ReadDataLoader(loader, {}, context, recipe.notes));
  const Tree& sizes = calibration["sampling_size"];
  sizes.items[0].CopyTo(recipe.data.samples);
  if (sizes.items.size() > 1) sizes.CopyTo(recipe.tune.sample_counts);
  return absl::OkStatus();
}

absl::Status ReadSections(Tree& tree, const std::string& file, Recipe& recipe) {
  const Tree& framework = tree["model"]["framework"];
  if (framework && !framework.text.starts_with("onnx"))
    recipe.notes.push_back(absl::StrCat(Where(framework), "model.framework ", framework.text,
                                        " has no meaning here: Octet reads and writes ONNX"));
  const LoaderContext context{file, framework.text, tree["tuning"]["random_seed"].integer()};
  const Tree& quantization = tree["quantization"];
  recipe.quantize = ReadQuantization(quantization);
  recipe.quantize.recipe_rules = {file, quantization.ToSetting(),
                                  tree["pruning"] || tree["train"] || quantization["train"]};
  for (int* threads :
       {&recipe.quantize.threads, &recipe.evaluation.threads, &recipe.benchmark.threads})
    tree["threads"].CopyTo(*threads);
  OCTET_RETURN_IF_ERROR(ReadCalibration(quantization["calibration"], context, recipe));
  OCTET_RETURN_IF_ERROR(ReadEvaluation(tree["evaluation"],
                                       quantization["calibration"]["dataloader"], context, recipe));
  OCTET_RETURN_IF_ERROR(ReadTraining(tree, context, recipe));
  recipe.tune.quantize = recipe.quantize;
  recipe.tune.methods = ListedMethods(quantization);
  recipe.tune.eval_data = recipe.eval_data;
  recipe.tune.evaluation = recipe.evaluation;
  return ReadTuning(tree.At("tuning"), recipe.tune, recipe.notes);
}

absl::StatusOr<Recipe> Interpret(std::string_view yaml, const std::string& file) {
  OCTET_ASSIGN_OR_RETURN(const Tree parsed, ParseYaml(yaml));
  OCTET_REQUIRE(parsed && parsed.kind != Tree::kNull,
                "is empty; a recipe has sections such as `quantization:`");
  if (const Tree& version = parsed["recipe_version"]; version.number() > kRecipeVersion)
    return InvalidAt(version, "recipe_version ", version.text,
                     " is of a newer Octet; update this one");
  Recipe recipe;
  OCTET_ASSIGN_OR_RETURN(
      Tree tree,
      Resolve(parsed, RecipeKey(), std::filesystem::path(file).parent_path(), recipe.notes));
  CompleteQuantization(tree, static_cast<bool>(parsed["quantization"]), recipe.notes);
  OCTET_RETURN_IF_ERROR(ReadSections(tree, file, recipe));
  recipe.settings = tree.ToSetting();
  recipe.resolved = ToYaml(tree);
  for (std::string& note : recipe.notes) note = absl::StrCat(file, ": ", note);
  return recipe;
}

bool HasExtension(std::string_view path, std::string_view extension) {
  return absl::EndsWithIgnoreCase(path, extension);
}

}  // namespace

absl::StatusOr<Recipe> ParseRecipe(std::string_view yaml, const std::string& file) {
  return WithContext(Interpret(yaml, file), file);
}

absl::StatusOr<Recipe> ReadRecipe(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  if (HasExtension(path, ".onnx") || file->bytes().starts_with(kOnnxFirstByte)) {
    OCTET_ASSIGN_OR_RETURN(const Graph model, ImportModelFile(path));
    const auto record = model.metadata.find(kRecipeKey);
    OCTET_REQUIRE(record != model.metadata.end(), path,
                  ": records no recipe; give a YAML file, or a model that calibrate or tune wrote");
    return ParseRecipe(record->second, path);
  }
  OCTET_REQUIRE(file->bytes().size() <= kMaxYamlBytes, path, ": is over ", kMaxYamlBytes >> 20,
                " MiB, the limit for a recipe");
  OCTET_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  return ParseRecipe(text, path);
}

}  // namespace octet::internal

namespace octet {

bool IsRecipeFile(const std::string& path) {
  if (internal::HasExtension(path, ".yaml") || internal::HasExtension(path, ".yml")) return true;
  const auto file = internal::MappedFile::Open(path);
  if (internal::HasExtension(path, ".onnx") || !file.ok()) return false;
  const std::string_view start = (*file)->bytes().substr(0, 4096);
  const auto is_binary = [](unsigned char byte) { return byte < '\t'; };
  return start.find(':') != std::string_view::npos && std::ranges::none_of(start, is_binary);
}

}  // namespace octet
