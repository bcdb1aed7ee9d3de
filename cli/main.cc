// The `octet` program.
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "absl/strings/str_format.h"
#include "cli/command_line.h"
#include "cli/format.h"
#include "cli/progress.h"
#include "octet/distributed.h"

namespace octet::internal {
namespace {

constexpr unsigned kSecondsToCleanUp = 2;

volatile std::sig_atomic_t stop_signal = 0;
bool is_silent = false;  // The ranks of a job have one outcome, which the first prints.

void DieOfStopSignal(int) {
  std::signal(stop_signal, SIG_DFL);
  std::raise(stop_signal);
}

void DieIfStopped() {
  if (stop_signal != 0) DieOfStopSignal(0);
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
  if (!is_silent) absl::FPrintF(stderr, "error: %s\n", Printable(message));
  return code;
}

ExitCode Print(const std::string& text, ExitCode code) {
  if (is_silent) return code;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return code;
  // A reader such as `head` has seen what it wanted.
  if (errno == EPIPE) return code;
  return Fail(ExitCode::kFailed,
              absl::StrCat("cannot write to standard output: ", std::strerror(errno)));
}

ExitCode Execute(const CommandLine& line) {
  if (!line.command) return Print(line.text, ExitCode::kDone);
  std::optional<ProgressDisplay> display(std::in_place);
  ExitCode code = ExitCode::kDone;
  const auto progress = [&](std::string_view stage, int64_t done, int64_t total) {
    if (!is_silent) display->Show(stage, done, total);
    return stop_signal == 0;
  };
  const auto show = [&](Outcome outcome) {
    display.emplace();
    DieIfStopped();
    outcome.warnings.insert(outcome.warnings.begin(), line.notes.begin(), line.notes.end());
    code =
        Print(line.as_json ? Dump(outcome.json, outcome.warnings) + "\n" : Printable(outcome.text),
              outcome.exit_code);
    if (is_silent) return;
    for (const std::string& warning : outcome.warnings)
      absl::FPrintF(stderr, "warning: %s\n", Printable(warning));
  };
  line.command->Run({progress, show});
  DieIfStopped();
  return code;
}

// A rank joins its job first, so that a mistake in the flags is told once too.
CommandLine Parse(const std::vector<std::string>& words) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  if (!has("--distributed") || has("--help") || has("-h")) return ParseCommandLine(words);
  is_silent = Must(JoinJob()).index > 0;
  CommandLine line;
  Result<void> parsed;
  ExitCode code = ExitCode::kFailed;
  try {
    line = ParseCommandLine(words);
  } catch (const Failure& failure) {
    parsed = Error{failure.code, failure.what()};
    code = failure.exit_code;
  }
  if (const Result<void> all = ShareOutcome(parsed); !all) throw Failure(all.error(), code);
  return line;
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
  try {
    return Execute(Parse(std::vector<std::string>(argv + std::min(argc, 1), argv + argc)));
  } catch (const Failure& failure) {
    DieIfStopped();
    return Fail(failure.exit_code, failure.what());
  } catch (const std::exception& exception) {
    return Fail(ExitCode::kFailed, exception.what());
  }
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) { return static_cast<int>(octet::internal::Main(argc, argv)); }
