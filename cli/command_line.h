// From the words after `octet` to a command that is ready to run.
#ifndef OCTET_CLI_COMMAND_LINE_H_
#define OCTET_CLI_COMMAND_LINE_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/command.h"

namespace octet::internal {

struct CommandLine {
  std::unique_ptr<Command> command;  // Null if the user asked for `text` instead.
  std::string text;                  // The help or the version.
  std::vector<std::string> notes;    // On a recipe.
  bool as_json = false;
};

// These throw a Failure.
std::unique_ptr<Command> MakeCommand(const std::string& name);
CommandLine ParseCommandLine(std::span<const std::string> words);

}  // namespace octet::internal

#endif  // OCTET_CLI_COMMAND_LINE_H_
