#include <algorithm>

#include "cli/command.h"
#include "cli/quantize_flags.h"
#include "cli/quantize_summary.h"
#include "cli/recipe.h"
#include "cli/shared_flags.h"
#include "quant/api/evaluation/output_path.h"
#include "quant/data/sources/open.h"
#include "quant/recipe/rules.h"

namespace octet::internal {
namespace {

// The closing comparison is kept short: about this much work, in so many samples.
constexpr int64_t kCheckMultiplyAdds = 50'000'000'000;
constexpr int64_t kLeastCheckSamples = 4;
constexpr int64_t kMostCheckSamples = 256;
constexpr double kTimingSeconds = 0.3;

int64_t CheckSamples(const QuantizeReport& report) {
  int64_t multiply_adds = 1;
  for (const LayerReport& layer : report.layers) multiply_adds += layer.multiply_adds;
  return std::clamp(kCheckMultiplyAdds / multiply_adds, kLeastCheckSamples, kMostCheckSamples);
}

class CalibrateCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "A float ONNX file", model_).required = true;
    flags.Text("-o,--output", "OUT", "Default: MODEL with .int8.onnx for .onnx", output_);
    AddRecipeFlag(flags, recipe_, [this] {
      data_ = recipe_.data;
      options_ = recipe_.quantize;
    });
    AddDataFlags(flags, data_, /*required=*/false);
    flags.Text("--eval-data", "DATA",
               "Score both models on all of this (default: compare them on a little of --data)",
               eval_path_);
    AddQuantizeFlags(flags, options_);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
  }

  absl::Status CheckUsage() const override {
    OCTET_REQUIRE(
        HasSamples(data_) || !options_.statistics_files.empty() ||
            options_.approach != Approach::kStatic,
        "static quantization needs samples; give --data or --stats, or use --approach dynamic");
    return absl::OkStatus();
  }

  absl::StatusOr<Outcome> Run(const ProgressCallback& progress) override {
    if (output_.empty()) output_ = DefaultOutputPath(model_, "int8");
    OCTET_RETURN_IF_ERROR(CheckEvalData());
    options_.progress = progress;
    QuantizeSummary summary{model_, output_};
    OCTET_ASSIGN_OR_RETURN(summary.report, FromResult(Quantize(model_, data_, output_, options_)));

    EvaluateOptions check = recipe_.evaluation;
    check.timing_seconds = kTimingSeconds;
    check.threads = options_.threads;
    check.backend = options_.backend;
    check.progress = progress;
    Data check_data = EvalData();
    if (eval_path_.empty()) {
      check.metrics = {"sqnr_db"};
      check_data = DataToCalibrate(data_, options_);
      check_data.samples = std::min(CheckSamples(summary.report),
                                    data_.samples > 0 ? data_.samples : kMostCheckSamples);
    }
    summary.data_path = NameOf(check_data);
    Result<Evaluation> evaluation = Evaluate({model_, output_}, check_data, check);
    if (evaluation) {
      summary.evaluation = *std::move(evaluation);
    } else {
      summary.report.warnings.push_back(
          "the model is written, but its accuracy and speed are unchecked: " +
          evaluation.error().message);
    }
    return Summarize(summary);
  }

 private:
  Data EvalData() const {
    Data data = recipe_.eval_data;
    data.path = eval_path_;
    ShareDataFlags(data_, recipe_, data);
    return data;
  }

  // A fault in it should show before the work, and before any older output is replaced.
  absl::Status CheckEvalData() const {
    if (eval_path_.empty()) return absl::OkStatus();
    OCTET_RETURN_IF_ERROR(CheckIsNoInput(output_, {eval_path_}));
    Data first_sample = EvalData();
    first_sample.samples = 1;
    EvaluateOptions options = recipe_.evaluation;
    options.threads = options_.threads;
    return FromResult(Evaluate({model_, model_}, first_sample, options)).status();
  }

  std::string model_;
  std::string output_;
  std::string eval_path_;
  Recipe recipe_;
  Data data_;
  QuantizeOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeCalibrateCommand() { return std::make_unique<CalibrateCommand>(); }

}  // namespace octet::internal
