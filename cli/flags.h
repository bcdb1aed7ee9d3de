// Declaring a command's flags, each bound to the variable that it sets.
#ifndef OCTET_CLI_FLAGS_H_
#define OCTET_CLI_FLAGS_H_

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "cli/parser.h"
#include "graph/base/status.h"
#include "quant/qdq/names.h"

namespace octet::internal {

class Flags {
 public:
  using Setter = std::function<absl::Status(const std::string&)>;

  // The reference lasts until the next flag is added.
  Flag& Add(std::string names, std::string value_name, std::string help, Setter set);

  Flag& Switch(std::string names, std::string help, bool& target);
  Flag& Text(std::string names, std::string value_name, std::string help, std::string& target);
  Flag& Texts(std::string names, std::string value_name, std::string help,
              std::vector<std::string>& target);

  // From `least` to `most`.
  template <typename Number>
  Flag& Range(std::string names, std::string help, Number& target, double least, double most) {
    constexpr bool kWhole = std::is_integral_v<Number>;
    return Add(std::move(names), kWhole ? "N" : "X", std::move(help),
               [&target, least, most](const std::string& text) {
                 OCTET_ASSIGN_OR_RETURN(const double number,
                                        ParseNumber(text, kWhole, least, most));
                 target = static_cast<Number>(number);
                 return absl::OkStatus();
               });
  }

  template <typename Value, typename Variable>
  Flag& Choice(std::string names, std::string help, Variable& target,
               const std::vector<std::pair<std::string, Value>>& choices) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& choice : choices) words.push_back(choice.first);
    return OneOf(std::move(names), std::move(help), words,
                 [&target, choices](size_t index) { target = choices[index].second; });
  }

  template <typename Enum, size_t kSize, typename Variable>
  Flag& ChoiceIn(std::string names, std::string help, Variable& target,
                 const Named<Enum> (&table)[kSize]) {
    std::vector<std::pair<std::string, Enum>> choices;
    for (const Named<Enum>& entry : table) choices.emplace_back(entry.name, entry.value);
    return Choice<Enum>(std::move(names), std::move(help), target, choices);
  }

  // What came of reading a file of settings. A fault in it is bad input, not wrong usage.
  struct SettingsFile {
    absl::Status status;
    std::vector<std::string> notes;
  };
  SettingsFile& settings_file() { return settings_file_; }

  const std::vector<Flag>& all() const { return flags_; }

  static absl::StatusOr<double> ParseNumber(std::string_view text, bool whole, double least,
                                            double most);
  // "1x3x224x224", "8,16,32" or "0.5 0.5 0.5"
  static absl::StatusOr<std::vector<double>> ParseNumbers(std::string_view text, bool whole,
                                                          double least, double most);

 private:
  Flag& OneOf(std::string names, std::string help, const std::vector<std::string>& words,
              const std::function<void(size_t)>& choose);

  std::vector<Flag> flags_;
  SettingsFile settings_file_;
};

}  // namespace octet::internal

#endif  // OCTET_CLI_FLAGS_H_
