#include "cli/command_line.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "cli/format.h"

namespace octet::internal {
namespace {

constexpr char kVersion[] = "octet 0.1.0\n";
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

std::string Overview() {
  std::vector<std::vector<std::string>> rows;
  for (const CommandEntry& entry : kCommands) rows.push_back({entry.name, entry.summary});
  return "Turns float ONNX models into int8, and runs them on the CPU.\n\n" +
         FormatTable("ll", rows) +
         "\n`octet COMMAND --help` lists a command's options, and `octet --version` gives the "
         "version.\n";
}

const CommandEntry* FindCommand(const std::string& name) {
  const CommandEntry* entry = std::ranges::find(kCommands, name, &CommandEntry::name);
  const auto append_name = [](std::string* out, const CommandEntry& each) { *out += each.name; };
  Require(entry != std::end(kCommands),
          name.empty() ? "name a command" : "'" + name + "' is no command", "; the commands are ",
          absl::StrJoin(kCommands, ", ", append_name));
  return entry;
}

}  // namespace

std::unique_ptr<Command> MakeCommand(const std::string& name) { return FindCommand(name)->make(); }

CommandLine ParseCommandLine(std::span<const std::string> words) {
  const std::string name = words.empty() ? "" : words[0];
  if (name == "--version") return {.text = kVersion};
  if (name == "--help" || name == "-h") return {.text = Overview()};
  const CommandEntry* entry = FindCommand(name);
  CommandLine line{entry->make()};
  Flags flags(entry->name, entry->summary);
  flags.Switch("--json", "Print the result as one JSON object", line.as_json);
  line.command->DeclareFlags(flags);
  if (std::string help = flags.Parse(words.subspan(1)); !help.empty())
    return {.text = std::move(help)};
  line.command->CheckUsage();
  line.notes = std::move(flags.notes());
  return line;
}

}  // namespace octet::internal
