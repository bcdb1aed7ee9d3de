#include "cli/flags.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace octet::internal {

Flag& Flags::Add(std::string names, std::string value_name, std::string help, Setter set) {
  return flags_.emplace_back(
      Flag{std::move(names), std::move(value_name), std::move(help), std::move(set)});
}

Flag& Flags::Switch(std::string names, std::string help, bool& target) {
  return Add(std::move(names), "", std::move(help), [&target](const std::string&) {
    target = true;
    return absl::OkStatus();
  });
}

Flag& Flags::Text(std::string names, std::string value_name, std::string help,
                  std::string& target) {
  return Add(std::move(names), std::move(value_name), std::move(help),
             [&target](const std::string& text) {
               OCTET_REQUIRE(!text.empty(), "the value is empty");
               target = text;
               return absl::OkStatus();
             });
}

Flag& Flags::Texts(std::string names, std::string value_name, std::string help,
                   std::vector<std::string>& target) {
  Flag& flag = Add(std::move(names), std::move(value_name), std::move(help),
                   [&target](const std::string& text) {
                     OCTET_REQUIRE(!text.empty(), "the value is empty");
                     target.push_back(text);
                     return absl::OkStatus();
                   });
  flag.repeatable = true;
  return flag;
}

Flag& Flags::OneOf(std::string names, std::string help, const std::vector<std::string>& words,
                   const std::function<void(size_t)>& choose) {
  return Add(std::move(names), absl::StrJoin(words, "|"), std::move(help),
             [words, choose](const std::string& text) {
               const auto found = std::ranges::find(words, text);
               OCTET_REQUIRE(found != words.end(), "'", text, "' is not one of ",
                             absl::StrJoin(words, ", "));
               choose(found - words.begin());
               return absl::OkStatus();
             });
}

absl::StatusOr<double> Flags::ParseNumber(std::string_view text, bool whole, double least,
                                          double most) {
  double number = 0;
  OCTET_REQUIRE(absl::SimpleAtod(text, &number) && number >= least && number <= most &&
                    (!whole || number == std::floor(number)),
                absl::StrFormat("'%s' is not a %snumber from %.10g to %.10g", text,
                                whole ? "whole " : "", least, most));
  return number;
}

absl::StatusOr<std::vector<double>> Flags::ParseNumbers(std::string_view text, bool whole,
                                                        double least, double most) {
  std::vector<double> numbers;
  for (std::string_view word : absl::StrSplit(text, absl::ByAnyChar("xX, []"), absl::SkipEmpty())) {
    OCTET_ASSIGN_OR_RETURN(numbers.emplace_back(), ParseNumber(word, whole, least, most));
  }
  OCTET_REQUIRE(!numbers.empty(), "'", text, "' holds no numbers");
  return numbers;
}

}  // namespace octet::internal
