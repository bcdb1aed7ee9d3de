// Settings from a YAML recipe, in the schema of Neural Compressor 1.x. docs/recipes.md has the
// keys.
//
//   auto recipe = octet::LoadRecipe("resnet50.yaml");
//   recipe->data.path = "calib.txt";  // Optional: it replaces the recipe's dataset.
//   auto report = octet::Quantize("model.onnx", recipe->data, "out.onnx", recipe->quantize);
#ifndef OCTET_RECIPE_H_
#define OCTET_RECIPE_H_

#include <string>
#include <vector>

#include "octet/data.h"
#include "octet/evaluate.h"
#include "octet/quantize.h"
#include "octet/result.h"
#include "octet/setting.h"
#include "octet/train.h"
#include "octet/tune.h"

namespace octet {

// Each function's arguments, complete in themselves and free to be changed.
struct Recipe {
  Data data;  // For Quantize and Tune.
  QuantizeOptions quantize;
  TuneOptions tune;
  Data eval_data;  // For Evaluate.
  EvaluateOptions evaluation;
  BenchmarkOptions benchmark;
  Data train_data;  // For Trainer.
  TrainOptions train;

  Setting settings;                // All of it, with the defaults.
  std::string resolved;            // The same as YAML.
  std::vector<std::string> notes;  // On what has no effect, and on what Octet lacks.
};

// Reads a YAML file, or the recipe that a model of Octet's records. It opens none of the data.
OCTET_API Result<Recipe> LoadRecipe(const std::string& path);

// Whether it is a YAML file and no model: by its extension, or else by how it begins.
OCTET_API bool IsRecipeFile(const std::string& path);

}  // namespace octet

#endif  // OCTET_RECIPE_H_
