#include "cli/command.h"
#include "cli/flag_sets.h"
#include "cli/format.h"

namespace octet::internal {
namespace {

class RunCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "An ONNX file", model_, Flags::kRequired);
    flags.Text("-o,--output", "OUT",
               "An .npz file, keyed by output name; a folder for a folder of calls", output_,
               Flags::kRequired);
    AddDataFlags(flags, data_, /*required=*/true);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
  }

  void Run(const Console& console) override {
    options_.progress = console.progress;
    const SavedOutputs saved = Must(SaveOutputs(model_, data_, output_, options_));
    std::vector<std::vector<std::string>> rows;
    rows.reserve(saved.arrays.size());
    for (const TensorInfo& array : saved.arrays) rows.push_back({array.name, FormatType(array)});
    const std::string files =
        saved.files > 1 ? absl::StrCat(": ", saved.files, " files; the first holds") : "";
    console.show({absl::StrCat("Wrote ", output_, files, "\n", FormatTable("ll", rows)),
                  RunJson(output_, saved), saved.warnings});
  }

 private:
  std::string model_;
  std::string output_;
  Data data_;
  SaveOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace octet::internal
