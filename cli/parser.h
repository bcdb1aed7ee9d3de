// Parsing the command line. Only parser.cc sees CLI11, which compiles slowly.
#ifndef OCTET_CLI_PARSER_H_
#define OCTET_CLI_PARSER_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace octet::internal {

// An option, such as "-o,--output", or a positional argument, such as "MODEL".
struct Flag {
  std::string names;
  std::string value_name;  // Empty for a switch, whose `set` gets "".
  std::string help;
  // Called for each value, flag by flag in the order of declaration, so that a later flag
  // overrides what an earlier one has set. An error is wrong usage.
  std::function<absl::Status(const std::string&)> set;
  bool required = false;
  bool repeatable = false;
};

struct CommandSyntax {
  std::string name;
  std::string summary;
  std::span<const Flag> flags;
};

struct ParsedCommandLine {
  size_t command = 0;
  std::string help;  // If not empty, the user asked for this text, and no command is to run.
};

absl::StatusOr<ParsedCommandLine> ParseCommandLine(std::span<const CommandSyntax> commands,
                                                   const std::string& version, int argc,
                                                   const char* const* argv);

}  // namespace octet::internal

#endif  // OCTET_CLI_PARSER_H_
