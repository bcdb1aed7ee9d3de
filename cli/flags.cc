#include "cli/flags.h"

#include <algorithm>
#include <cmath>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace octet::internal {
namespace {

std::string NotEmpty(const std::string& text) {
  Require(!text.empty(), "the value is empty");
  return text;
}

}  // namespace

struct Flags::Parser {
  CLI::App app;
  std::vector<std::pair<CLI::Option*, Setter>> setters;
};

Flags::Flags(const std::string& command, const std::string& summary)
    : parser_(new Parser{CLI::App(summary, "octet " + command)}) {}

Flags::~Flags() = default;

void Flags::Group(const std::string& heading) { parser_->app.option_defaults()->group(heading); }

void Flags::ShowFirst(std::initializer_list<const char*> names) {
  CLI::App& app = parser_->app;
  for (const char* name : names) app.get_option(name)->group(app.get_help_ptr()->get_group());
}

void Flags::Add(const std::string& names, const std::string& value_name, const std::string& help,
                Setter set, Count count) {
  const bool positional = !names.starts_with('-');
  CLI::Option* option =
      parser_->app.add_option(names)->description(help)->type_name(positional ? "" : value_name);
  option->required(count == kRequired || count == kOneOrMore);
  if (count == kOneOrMore) option->expected(1, -1)->allow_extra_args();
  if (count == kOneOrMore || count == kRepeatable) option->take_all();
  parser_->setters.emplace_back(option, std::move(set));
}

void Flags::Switch(const std::string& names, const std::string& help, std::function<void()> act) {
  parser_->setters.emplace_back(
      parser_->app.add_flag(names)->description(help)->disable_flag_override(),
      [act = std::move(act)](const std::string&) { act(); });
}

void Flags::Switch(const std::string& names, const std::string& help, bool& target) {
  Switch(names, help, [&target] { target = true; });
}

void Flags::Text(const std::string& names, const std::string& value_name, const std::string& help,
                 std::string& target, Count count) {
  Add(
      names, value_name, help, [&target](const std::string& text) { target = NotEmpty(text); },
      count);
}

void Flags::Texts(const std::string& names, const std::string& value_name, const std::string& help,
                  std::vector<std::string>& target, Count count) {
  Add(
      names, value_name, help,
      [&target](const std::string& text) { target.push_back(NotEmpty(text)); }, count);
}

void Flags::OneOf(const std::string& names, const std::string& help,
                  const std::vector<std::string_view>& words, Count count,
                  const std::function<void(size_t)>& choose) {
  const auto set = [words, choose](const std::string& text) {
    const auto found = std::ranges::find(words, text);
    Require(found != words.end(), "'", text, "' is not one of ", absl::StrJoin(words, ", "));
    choose(found - words.begin());
  };
  Add(names, absl::StrJoin(words, "|"), help, set, count);
}

std::string Flags::Parse(std::span<const std::string> arguments) {
  CLI::App& app = parser_->app;
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& error) {
    Require(false, error.what(), "; see `", app.get_name(), " --help`");
  }
  for (const auto& [option, set] : parser_->setters) {
    try {
      for (const std::string& value : option->results()) set(value);
    } catch (const Failure& failure) {
      Require(failure.exit_code != ExitCode::kWrongUsage, option->get_name(), ": ", failure.what());
      throw;
    }
  }
  return "";
}

std::vector<Flags::Declared> Flags::All() const {
  std::vector<Declared> all;
  for (const auto& [option, set] : parser_->setters) {
    all.push_back(
        {option->get_positional() ? std::vector{option->get_name()} : option->get_lnames(),
         option->get_expected_max() == 0,
         option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll, set});
  }
  return all;
}

double Flags::ParseNumber(std::string_view text, bool whole, double least, double most) {
  double number = 0;
  Require(absl::SimpleAtod(text, &number) && number >= least && number <= most &&
              (!whole || number == std::floor(number)),
          absl::StrFormat("'%s' is not a %snumber from %.10g to %.10g", text, whole ? "whole " : "",
                          least, most));
  return number;
}

std::vector<double> Flags::ParseNumbers(std::string_view text, bool whole, double least,
                                        double most) {
  std::vector<double> numbers;
  for (std::string_view word : absl::StrSplit(text, absl::ByAnyChar("xX, []"), absl::SkipEmpty()))
    numbers.push_back(ParseNumber(word, whole, least, most));
  Require(!numbers.empty(), "'", text, "' holds no numbers");
  return numbers;
}

}  // namespace octet::internal
