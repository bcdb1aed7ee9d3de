// A command of the `octet` program. To add one, write its file, and name it in command_line.cc and
// in the root BUILD.bazel.
#ifndef OCTET_CLI_COMMAND_H_
#define OCTET_CLI_COMMAND_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "cli/json.h"
#include "cli/supplies.h"
#include "octet/data.h"

namespace octet::internal {

// What a command has to say. With --json the user sees `json`, and otherwise `text`.
struct Outcome {
  std::string text;
  Json json;
  std::vector<std::string> warnings;  // They go to standard error, and into the JSON.
  ExitCode exit_code = ExitCode::kDone;
};

// Where a command reports to.
struct Console {
  ProgressCallback progress;
  // Called once. Work that the user need not wait for may follow.
  std::function<void(Outcome)> show;
};

// Its functions throw a Failure.
class Command {
 public:
  virtual ~Command() = default;
  virtual void DeclareFlags(Flags& flags) = 0;
  // After the flags are set. The `octet` program has nothing to supply.
  virtual void Supply(const Supplies&) {}
  // Fails for flags that are wrong together.
  virtual void CheckUsage() const {}
  virtual void Run(const Console& console) = 0;
};

std::unique_ptr<Command> MakeBenchCommand();
std::unique_ptr<Command> MakeCalibrateCommand();
std::unique_ptr<Command> MakeConvertCommand();
std::unique_ptr<Command> MakeEvalCommand();
std::unique_ptr<Command> MakeInspectCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeTuneCommand();
std::unique_ptr<Command> MakeTrainCommand();

}  // namespace octet::internal

#endif  // OCTET_CLI_COMMAND_H_
