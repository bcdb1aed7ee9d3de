// A command's flags, each bound to what it sets. Only flags.cc sees CLI11, which would add ten
// seconds to the build of every file that declares a flag.
#ifndef OCTET_CLI_FLAGS_H_
#define OCTET_CLI_FLAGS_H_

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cli/failure.h"
#include "octet/names.h"

namespace octet::internal {

// `names` is that of an option, such as "-o,--output", or of a positional argument, such as
// "MODEL".
class Flags {
 public:
  using Setter = std::function<void(const std::string& value)>;
  enum Count { kOptional, kRequired, kRepeatable, kOneOrMore };

  Flags(const std::string& command, const std::string& summary);
  ~Flags();

  // The heading, in the help, of the flags that follow.
  void Group(const std::string& heading);
  // Moves flags from their groups to the top of the help.
  void ShowFirst(std::initializer_list<const char*> names);

  void Add(const std::string& names, const std::string& value_name, const std::string& help,
           Setter set, Count count = kOptional);
  void Switch(const std::string& names, const std::string& help, std::function<void()> act);
  void Switch(const std::string& names, const std::string& help, bool& target);
  void Text(const std::string& names, const std::string& value_name, const std::string& help,
            std::string& target, Count count = kOptional);
  void Texts(const std::string& names, const std::string& value_name, const std::string& help,
             std::vector<std::string>& target, Count count = kRepeatable);

  // From `least` to `most`.
  template <typename Number>
  void Range(const std::string& names, const std::string& help, Number& target, double least,
             double most) {
    constexpr bool kWhole = std::is_integral_v<Number>;
    Add(names, kWhole ? "N" : "X", help, [&target, least, most](const std::string& text) {
      target = static_cast<Number>(ParseNumber(text, kWhole, least, most));
    });
  }

  template <typename Value, size_t kSize, typename Variable>
  void Choice(const std::string& names, const std::string& help, Variable& target,
              const Named<Value> (&table)[kSize], Count count = kOptional) {
    std::vector<std::string_view> words;
    for (const Named<Value>& entry : table) words.push_back(entry.name);
    OneOf(names, help, words, count, [&target, choices = std::to_array(table)](size_t index) {
      target = choices[index].value;
    });
  }

  // Calls the setters in the order of declaration, so that a later flag overrides what an earlier
  // one has set. Returns the help instead, if the arguments ask for it.
  std::string Parse(std::span<const std::string> arguments);

  // For a caller that has no command line. It must set the flags in this order.
  struct Declared {
    std::vector<std::string> names;  // Without dashes: "output", or "MODEL".
    bool is_switch;
    bool repeatable;
    Setter set;
  };
  std::vector<Declared> All() const;

  // On the files that setters have read.
  std::vector<std::string>& notes() { return notes_; }

  static double ParseNumber(std::string_view text, bool whole, double least, double most);
  // "1x3x224x224", "8,16,32" or "0.5 0.5 0.5"
  static std::vector<double> ParseNumbers(std::string_view text, bool whole, double least,
                                          double most);

 private:
  struct Parser;

  void OneOf(const std::string& names, const std::string& help,
             const std::vector<std::string_view>& words, Count count,
             const std::function<void(size_t)>& choose);

  std::unique_ptr<Parser> parser_;
  std::vector<std::string> notes_;
};

}  // namespace octet::internal

#endif  // OCTET_CLI_FLAGS_H_
