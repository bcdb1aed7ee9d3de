#include "cli/command.h"
#include "cli/flag_sets.h"
#include "cli/summary.h"

namespace octet::internal {
namespace {

class CalibrateCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "A float ONNX file", model_, Flags::kRequired);
    flags.Text("-o,--output", "OUT", "Default: MODEL with .int8.onnx or .int4.onnx for .onnx",
               output_);
    AddRecipeFlag(flags, recipe_, [this] {
      data_ = recipe_.data;
      options_ = recipe_.quantize;
    });
    AddDataFlags(flags, data_, /*required=*/false);
    flags.Text("--eval-data", "DATA",
               "Score both models on all of this (default: compare them on a little of --data)",
               eval_source_.path);
    AddQuantizeFlags(flags, options_);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
    AddDistributedFlag(flags, options_.distributed);
  }

  void Supply(const Supplies& supplies) override {
    UseSamples(supplies.data, data_);
    UseSamples(supplies.eval_data, eval_source_);
  }

  void CheckUsage() const override {
    Require(HasSamples(data_) || !options_.statistics_files.empty() ||
                options_.approach != Approach::kStatic,
            "static quantization needs samples; give --data or --stats, or use --approach dynamic");
  }

  void Run(const Console& console) override {
    const bool packed = options_.approach == Approach::kWeightOnly && options_.weight_bits == 4;
    if (output_.empty()) output_ = DefaultOutputPath(model_, packed ? "int4" : "int8");
    options_.progress = console.progress;
    const CheckOptions check{HasSamples(eval_source_) ? EvalData() : Data(), recipe_.evaluation};
    Must(QuantizeAndCheck(model_, data_, output_, options_, check, [&](const CheckedModel& result) {
      console.show({FormatSummary(model_, output_, result), CalibrateJson(model_, output_, result),
                    result.report.warnings});
    }));
  }

 private:
  Data EvalData() const {
    Data data = recipe_.eval_data;
    UseSamples(eval_source_, data);
    ShareDataFlags(data_, recipe_, data);
    return data;
  }

  std::string model_;
  std::string output_;
  Data eval_source_;
  Recipe recipe_;
  Data data_;
  QuantizeOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeCalibrateCommand() { return std::make_unique<CalibrateCommand>(); }

}  // namespace octet::internal
