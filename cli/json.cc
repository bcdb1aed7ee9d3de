#include "cli/json.h"

#include <cmath>

#include "nlohmann/json.hpp"

namespace octet::internal {
namespace {

constexpr double kInfinityStandIn = 999;

std::string Dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Json::Json(double value)
    : text_(Dump(std::isinf(value) ? std::copysign(kInfinityStandIn, value) : value)) {}

Json::Json(std::string_view value) : text_(Dump(value)) {}

Json Json::Object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object;
  object.text_ = "{}";
  for (const auto& [key, value] : members) object.Set(key, value);
  return object;
}

Json& Json::Set(std::string_view key, const Json& value) {
  Append(Json(key).text_ + ": " + value.text_);
  return *this;
}

void Json::Append(const std::string& element) {
  text_.insert(text_.size() - 1, text_.size() > 2 ? ", " + element : element);
}

}  // namespace octet::internal
