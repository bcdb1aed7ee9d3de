#include "cli/command.h"
#include "cli/format.h"
#include "cli/shared_flags.h"

namespace octet::internal {
namespace {

class RunCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Text("MODEL", "FILE", "An ONNX file", model_).required = true;
    flags
        .Text("-o,--output", "OUT",
              "An .npz file, keyed by output name; a folder for a folder of calls", output_)
        .required = true;
    AddDataFlags(flags, data_, /*required=*/true);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
  }

  absl::StatusOr<Outcome> Run(const ProgressCallback& progress) override {
    options_.progress = progress;
    OCTET_ASSIGN_OR_RETURN(const SavedOutputs saved,
                           FromResult(SaveOutputs(model_, data_, output_, options_)));
    std::vector<std::vector<std::string>> rows;
    rows.reserve(saved.arrays.size());
    for (const TensorInfo& array : saved.arrays) rows.push_back({array.name, FormatType(array)});
    const std::string files =
        saved.files > 1 ? absl::StrCat(": ", saved.files, " files; the first holds") : "";
    return Outcome{absl::StrCat("Wrote ", output_, files, "\n", FormatTable("ll", rows)),
                   Json::Object({{"path", output_},
                                 {"samples", saved.samples},
                                 {"files", saved.files},
                                 {"outputs", Json::List(saved.arrays, ToJson)}}),
                   saved.warnings};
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
