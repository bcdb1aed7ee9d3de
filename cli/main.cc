// The `octet` program.
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/format.h"
#include "cli/progress.h"

namespace octet::internal {
namespace {

constexpr char kVersion[] = "octet 0.1.0";
constexpr unsigned kSecondsToCleanUp = 2;

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

constexpr CommandEntry kCommands[] = {
    {"calibrate", "Turn a float model into an int8 one", MakeCalibrateCommand},
    {"tune", "Find the fastest int8 model that meets an accuracy goal", MakeTuneCommand},
    {"run", "Run a model on data, and save its outputs", MakeRunCommand},
    {"eval", "Score models, and compare later ones with the first", MakeEvalCommand},
    {"bench", "Time models in turn, call by call", MakeBenchCommand},
    {"inspect", "Show a model's inputs, operators, precision and sparsity, or a resolved recipe",
     MakeInspectCommand},
    {"convert", "Change a model's float precision", MakeConvertCommand},
    {"train", "Fine-tune a model: in float, for int8, or with pruning", MakeTrainCommand},
};

volatile std::sig_atomic_t stop_signal = 0;

void DieOfStopSignal(int) {
  std::signal(stop_signal, SIG_DFL);
  std::raise(stop_signal);
}

// The work ends at its next report of progress, and removes its temporary files. The alarm bounds
// the wait for that.
void RequestStop(int signal) {
  stop_signal = signal;
  std::signal(signal, SIG_DFL);
  std::signal(SIGALRM, DieOfStopSignal);
  alarm(kSecondsToCleanUp);
}

void HandleSignals() {
  // A closed pipe or a file size limit then shows as a failed write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, RequestStop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

ExitCode Fail(ExitCode code, std::string_view message) {
  absl::FPrintF(stderr, "error: %s\n", Printable(message));
  return code;
}

ExitCode Print(const std::string& text, ExitCode code) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return code;
  // A reader such as `head` has seen what it wanted.
  if (errno == EPIPE) return code;
  return Fail(ExitCode::kFailed,
              absl::StrCat("cannot write to standard output: ", std::strerror(errno)));
}

ExitCode Execute(Command& command, const std::vector<std::string>& notes, bool as_json) {
  std::optional<ProgressDisplay> display;
  const ProgressCallback progress = [&](std::string_view stage, int64_t done, int64_t total) {
    display->Show(stage, done, total);
    return stop_signal == 0;
  };
  const auto with_display = [&](const auto& work) {
    display.emplace();
    auto result = AtBoundary(work);
    display.reset();
    if (stop_signal != 0) DieOfStopSignal(0);
    return result;
  };
  Result<Outcome> outcome = with_display([&] { return command.Run(progress); });
  if (!outcome) return Fail(ExitCode::kFailed, outcome.error().message);
  outcome->warnings.insert(outcome->warnings.begin(), notes.begin(), notes.end());
  outcome->json.Set("warnings", Json::List(outcome->warnings));
  const ExitCode code =
      Print(as_json ? outcome->json.text() + "\n" : Printable(outcome->text), outcome->exit_code);
  for (const std::string& warning : outcome->warnings)
    absl::FPrintF(stderr, "warning: %s\n", Printable(warning));
  if (!outcome->afterwards) return code;
  const Result<void> rest = with_display([&] { return outcome->afterwards(); });
  return rest ? code : Fail(ExitCode::kFailed, rest.error().message);
}

ExitCode Main(int argc, const char* const* argv) {
  HandleSignals();
  // `bazel run` starts the program elsewhere than the user did.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
      folder && *folder && chdir(folder) != 0) {
    return Fail(
        ExitCode::kFailed,
        absl::StrCat(folder, ": cannot enter BUILD_WORKING_DIRECTORY: ", std::strerror(errno)));
  }
  std::vector<std::unique_ptr<Command>> commands;
  std::vector<Flags> flags(std::size(kCommands));
  std::vector<CommandSyntax> syntax;
  bool as_json = false;
  for (size_t i = 0; i < flags.size(); ++i) {
    commands.push_back(kCommands[i].make());
    commands[i]->DeclareFlags(flags[i]);
    flags[i].Switch("--json", "Print the result as one JSON object", as_json);
    syntax.push_back({kCommands[i].name, kCommands[i].summary, flags[i].all()});
  }
  const auto parsed = ParseCommandLine(syntax, kVersion, argc, argv);
  if (!parsed.ok()) return Fail(ExitCode::kWrongUsage, parsed.status().message());
  if (!parsed->help.empty()) return Print(parsed->help, ExitCode::kDone);
  Command& command = *commands[parsed->command];
  const Flags::SettingsFile& settings = flags[parsed->command].settings_file();
  if (!settings.status.ok()) return Fail(ExitCode::kFailed, settings.status.message());
  if (const absl::Status usage = command.CheckUsage(); !usage.ok())
    return Fail(ExitCode::kWrongUsage, usage.message());
  return Execute(command, settings.notes, as_json);
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) { return static_cast<int>(octet::internal::Main(argc, argv)); }
