#include "cli/command.h"
#include "cli/format.h"
#include "cli/shared_flags.h"
#include "octet/inspect.h"
#include "quant/api/evaluation/loaded_model.h"

namespace octet::internal {
namespace {

class ConvertCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "An ONNX file", model_).required = true;
    flags
        .Choice<FloatPrecision>(
            "--precision", "Of the weights and the layers", precision_,
            {{"fp32", FloatPrecision::kFloat32}, {"bf16", FloatPrecision::kBFloat16}})
        .required = true;
    flags.Text("-o,--output", "OUT", "The ONNX file to write", output_).required = true;
    AddThreadsFlag(flags, threads_);
  }

  absl::StatusOr<Outcome> Run(const ProgressCallback&) override {
    OCTET_RETURN_IF_ERROR(FromResult(Convert(model_, precision_, output_)));
    const int64_t bytes = ModelBytes(output_);
    return Outcome{absl::StrCat("Wrote ", output_, ": ", FormatBytes(ModelBytes(model_)), " -> ",
                                FormatBytes(bytes), "\n"),
                   Json::Object({{"path", output_}, {"bytes", bytes}})};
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
