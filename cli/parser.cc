#include "cli/parser.h"

#include "CLI/CLI.hpp"
#include "graph/base/status.h"

namespace octet::internal {
namespace {

CLI::Option* Declare(CLI::App& app, const Flag& flag) {
  if (flag.value_name.empty())
    return app.add_flag(flag.names)->description(flag.help)->disable_flag_override();
  CLI::Option* option = app.add_option(flag.names)->description(flag.help)->required(flag.required);
  const bool positional = !flag.names.starts_with('-');
  option->type_name(positional ? "" : flag.value_name);
  if (flag.repeatable && positional) option->expected(1, -1)->allow_extra_args();
  if (flag.repeatable) option->take_all();
  return option;
}

}  // namespace

absl::StatusOr<ParsedCommandLine> ParseCommandLine(std::span<const CommandSyntax> commands,
                                                   const std::string& version, int argc,
                                                   const char* const* argv) {
  CLI::App app("Turns float ONNX models into int8, and runs them on the CPU.", "octet");
  app.set_version_flag("--version", version, "Print the version and exit");
  app.require_subcommand(0, 1);
  app.footer("`octet COMMAND --help` lists a command's options.");
  std::vector<std::vector<CLI::Option*>> options;
  std::string names;
  for (const CommandSyntax& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary)->footer("");
    options.emplace_back();
    for (const Flag& flag : command.flags) options.back().push_back(Declare(*subcommand, flag));
    absl::StrAppend(&names, names.empty() ? "" : ", ", command.name);
  }
  const auto chosen =
      std::ranges::find(commands, std::string_view(argc > 1 ? argv[1] : ""), &CommandSyntax::name);
  const std::string hint = chosen == commands.end() ? "; the commands are " + names
                                                    : "; see `octet " + chosen->name + " --help`";
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return ParsedCommandLine{.help = app.help()};
  } catch (const CLI::CallForVersion&) {
    return ParsedCommandLine{.help = version + "\n"};
  } catch (const CLI::ParseError& error) {
    return Invalid(error.what(), hint);
  }
  OCTET_REQUIRE(chosen != commands.end(), "name a command", hint);
  const size_t index = chosen - commands.begin();
  for (size_t i = 0; i < chosen->flags.size(); ++i) {
    const Flag& flag = chosen->flags[i];
    for (const std::string& value : options[index][i]->results()) {
      OCTET_RETURN_IF_ERROR(WithContext(flag.set(flag.value_name.empty() ? "" : value),
                                        options[index][i]->get_name()));
    }
  }
  return ParsedCommandLine{index};
}

}  // namespace octet::internal
