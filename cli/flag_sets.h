// Sets of flags that commands declare.
#ifndef OCTET_CLI_FLAG_SETS_H_
#define OCTET_CLI_FLAG_SETS_H_

#include <functional>
#include <string>

#include "cli/flags.h"
#include "octet/evaluate.h"
#include "octet/quantize.h"
#include "octet/recipe.h"
#include "octet/train.h"

namespace octet::internal {

// --recipe. Declare it before the flags that override it. `use` runs once `recipe` is loaded.
void AddRecipeFlag(Flags& flags, Recipe& recipe, std::function<void()> use);

// The data flags hold for --eval-data too, where they differ from the recipe's calibration data.
void ShareDataFlags(const Data& data, const Recipe& recipe, Data& eval_data);

void AddThreadsFlag(Flags& flags, int& threads);
void AddDistributedFlag(Flags& flags, bool& distributed);
void AddBackendFlag(Flags& flags, Backend& backend);

// --data, --samples, --batch, --labels, and --preprocess with its options.
void AddDataFlags(Flags& flags, Data& data, bool required);

// --metric, --output-name, and the options of the box decoder.
void AddMetricFlags(Flags& flags, EvaluateOptions& options);

void AddQuantizeFlags(Flags& flags, QuantizeOptions& options);

// Beside the model, with `tag` before its extension: "net.onnx" and "int8" give "net.int8.onnx".
std::string DefaultOutputPath(const std::string& model_path, std::string_view tag);

// The pruning flags change every rule that `options` has, or else describe one.
void AddTrainFlags(Flags& flags, TrainOptions& options);

}  // namespace octet::internal

#endif  // OCTET_CLI_FLAG_SETS_H_
