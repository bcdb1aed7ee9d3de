// Turning a float ONNX model into an int8 one.
#ifndef OCTET_QUANTIZE_H_
#define OCTET_QUANTIZE_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "octet/data.h"
#include "octet/evaluate.h"
#include "octet/model.h"
#include "octet/quantization.h"
#include "octet/result.h"
#include "octet/setting.h"

namespace octet {

// A recipe's settings for operator types and nodes (<octet/recipe.h>).
struct RecipeRules {
  std::string file;
  Setting quantization;       // That section.
  bool has_training = false;  // The recipe also has a section for a Trainer.
};

struct QuantizeOptions {
  Approach approach = Approach::kStatic;
  RangeMethod method = RangeMethod::kAuto;  // For activations.
  double percentile = 99.99;                // The share of values that kPercentile keeps in range.
  Effort effort = Effort::kDefault;
  Target target = Target::kPortable;
  ModelFormat format = ModelFormat::kQdq;
  std::optional<IntegerTypes> types;  // kU8S8, or kS8S8 for kTensorRt.
  int weight_bits = 8;                // Below 8, the first and the last layer keep 8.
  int activation_bits = 8;
  // For kWeightOnly, whose weights have 4 or 8 bits: how many share a scale, from 16 to 256.
  int group_size = 32;

  std::vector<NodeRule> rules;              // Later ones override earlier ones.
  std::vector<std::string> keep_float;      // As NodeRule::match; overrides the rules.
  std::optional<RecipeRules> recipe_rules;  // The two above override them.

  std::vector<std::string> statistics_files;  // Merged, with each other and with the data's.
  std::string save_statistics;                // A file to write them to.

  std::string report_path;  // Where to write the HTML report, if anywhere.

  std::map<std::string, std::string> metadata;  // Added to the output model's.
  int threads = 0;                              // 0: what the CPU mask and the quota allow.
  ProgressCallback progress;                    // Called on the caller's thread.
  Backend backend = Backend::kAuto;             // Of the runs that score and time the result.
  bool distributed = false;  // Share the work with the other ranks (<octet/distributed.h>).
};

// Reads a float model and writes the quantized one, whole or not at all. `data` may be empty for
// Approach::kDynamic and kWeightOnly, or with statistics files. On one kind of CPU, the same
// arguments give the same bytes.
//
//   auto report = octet::Quantize("model.onnx", {.path = "calib.npz"}, "model.int8.onnx");
OCTET_API Result<QuantizeReport> Quantize(const std::string& model_path, const Data& data,
                                          const std::string& output_path,
                                          const QuantizeOptions& options = {});

struct CheckOptions {
  // Both models are scored on all of this. Without it, they are compared on a little of the
  // calibration data, or else on random inputs.
  Data data;
  EvaluateOptions evaluation;  // Its `timing_seconds`, `threads`, `progress`, `backend` and
                               // `distributed` are not read.
};

enum class CheckedOn { kRandomInputs, kCalibrationSamples, kUnseenSamples };

enum class Verdict {
  kUnchecked,
  kCloseOnCalibrationSamples,  // Which says little about other data.
  kAccurate,
  kLengthsDiffer,  // So the values could not be compared.
  kInaccurate,
};

// The written model against the float one.
struct ModelCheck {
  std::optional<Evaluation> evaluation;  // Of the two, with their timings. Unset if that failed.
  CheckedOn samples = CheckedOn::kRandomInputs;
  std::string data_name;
  Verdict verdict = Verdict::kUnchecked;
  double speedup = 0;  // The ratio of the two median times.
};

struct CheckedModel {
  QuantizeReport report;  // Its warnings include each fault of accuracy or speed.
  ModelCheck check;
};

// What `octet calibrate` does: Quantize, then a comparison of the two models. `before_report` gets
// the result before the HTML report is made, which may take as long again.
OCTET_API Result<CheckedModel> QuantizeAndCheck(
    const std::string& model_path, const Data& data, const std::string& output_path,
    const QuantizeOptions& options = {}, const CheckOptions& check = {},
    const std::function<void(const CheckedModel&)>& before_report = {});

}  // namespace octet

#endif  // OCTET_QUANTIZE_H_
