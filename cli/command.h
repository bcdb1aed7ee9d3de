// A command of the `octet` program. To add one, write its file, and name it in main.cc and in the
// root BUILD.bazel.
#ifndef OCTET_CLI_COMMAND_H_
#define OCTET_CLI_COMMAND_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "cli/json.h"
#include "engine/api/boundary.h"
#include "octet/data.h"

namespace octet::internal {

enum class ExitCode { kDone = 0, kFailed = 1, kWrongUsage = 2, kGoalMissed = 3 };

// What a command has to say. With --json the user sees `json`, and otherwise `text`.
struct Outcome {
  std::string text;
  Json json = Json::Object();
  std::vector<std::string> warnings;  // They go to standard error, and into the JSON.
  ExitCode exit_code = ExitCode::kDone;
  std::function<absl::Status()> afterwards;  // Work that the user need not wait for to read this.
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void DeclareFlags(Flags& flags) = 0;
  // Fails for flags that are wrong together.
  virtual absl::Status CheckUsage() const { return absl::OkStatus(); }
  virtual absl::StatusOr<Outcome> Run(const ProgressCallback& progress) = 0;
};

std::unique_ptr<Command> MakeBenchCommand();
std::unique_ptr<Command> MakeCalibrateCommand();
std::unique_ptr<Command> MakeConvertCommand();
std::unique_ptr<Command> MakeEvalCommand();
std::unique_ptr<Command> MakeInspectCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeTuneCommand();
std::unique_ptr<Command> MakeTrainCommand();

// Lets the status macros take the public API's results.
template <typename T>
absl::StatusOr<T> FromResult(Result<T> result) {
  if (!result) return ToStatus(result.error());
  return *std::move(result);
}
inline absl::Status FromResult(const Result<void>& result) {
  return result ? absl::OkStatus() : ToStatus(result.error());
}

}  // namespace octet::internal

#endif  // OCTET_CLI_COMMAND_H_
