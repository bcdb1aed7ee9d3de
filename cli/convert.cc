#include "cli/command.h"
#include "cli/flag_sets.h"
#include "cli/format.h"
#include "octet/inspect.h"

namespace octet::internal {
namespace {

class ConvertCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "An ONNX file", model_, Flags::kRequired);
    flags.Choice<FloatPrecision>(
        "--precision", "Of the weights and the layers", precision_,
        {{"fp32", FloatPrecision::kFloat32}, {"bf16", FloatPrecision::kBFloat16}},
        Flags::kRequired);
    flags.Text("-o,--output", "OUT", "The ONNX file to write", output_, Flags::kRequired);
    AddThreadsFlag(flags, threads_);
  }

  void Run(const Console& console) override {
    if (const Result<void> done = Convert(model_, precision_, output_); !done)
      throw Failure(done.error(), ExitCode::kFailed);
    console.show({absl::StrCat("Wrote ", output_, ": ", FormatBytes(ModelBytes(model_)), " -> ",
                               FormatBytes(ModelBytes(output_)), "\n"),
                  ConvertJson(output_)});
  }

 private:
  std::string model_;
  std::string output_;
  FloatPrecision precision_ = FloatPrecision::kFloat32;
  int threads_ = 0;  // Scripts pass it to every command.
};

}  // namespace

std::unique_ptr<Command> MakeConvertCommand() { return std::make_unique<ConvertCommand>(); }

}  // namespace octet::internal
