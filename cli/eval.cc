#include <algorithm>

#include "cli/command.h"
#include "cli/flag_sets.h"
#include "cli/format.h"
#include "cli/summary.h"

namespace octet::internal {
namespace {

class EvalCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Texts("MODEL", "FILE", "ONNX files; later ones are compared with the first", models_,
                Flags::kOneOrMore);
    AddRecipeFlag(flags, recipe_, [this] {
      data_ = recipe_.eval_data;
      options_ = recipe_.evaluation;
    });
    AddDataFlags(flags, data_, /*required=*/false);
    AddMetricFlags(flags, options_);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
    AddDistributedFlag(flags, options_.distributed);
  }

  void Supply(const Supplies& supplies) override { UseSamples(supplies.data, data_); }

  void CheckUsage() const override {
    Require(HasSamples(data_),
            "--data is required, unless a recipe's evaluation.accuracy has a dataset");
  }

  void Run(const Console& console) override {
    options_.progress = console.progress;
    const Evaluation evaluation = Must(Evaluate(models_, data_, options_));
    std::string text =
        absl::StrCat(evaluation.samples, " samples of ", FormatDataName(DataName(data_)), "\n",
                     FormatScores(models_, evaluation));
    for (size_t i = 1; i < models_.size(); ++i) {
      const std::vector<OutputError>& outputs = evaluation.models[i].outputs;
      if (outputs.size() > 1)
        absl::StrAppend(&text, "\nOutputs of ", models_[i], "\n", FormatOutputErrors(outputs));
    }
    console.show({text, EvalJson(models_, evaluation), evaluation.warnings});
  }

 private:
  std::vector<std::string> models_;
  Recipe recipe_;
  Data data_;
  EvaluateOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeEvalCommand() { return std::make_unique<EvalCommand>(); }

}  // namespace octet::internal
