// JSON values for --json. Only json.cc sees the JSON library, which compiles slowly.
#ifndef OCTET_CLI_JSON_H_
#define OCTET_CLI_JSON_H_

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace octet::internal {

class Json {
 public:
  Json() = default;  // null
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto value) : text_(std::to_string(value)) {}
  // JSON has no infinity: that of a perfect SQNR is written as 999, and NaN as null.
  Json(double value);
  // Bytes that are not UTF-8 become U+FFFD.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}

  static Json Object(std::initializer_list<std::pair<std::string_view, Json>> members = {});

  // Of `convert` applied to each item.
  template <typename Items, typename Convert = std::identity>
  static Json List(const Items& items, const Convert& convert = {}) {
    Json list;
    list.text_ = "[]";
    for (const auto& item : items) list.Append(Json(convert(item)).text_);
    return list;
  }

  // Adds a member, which must be new, to an object.
  Json& Set(std::string_view key, const Json& value);

  const std::string& text() const { return text_; }

 private:
  void Append(const std::string& element);
  std::string text_ = "null";
};

}  // namespace octet::internal

#endif  // OCTET_CLI_JSON_H_
