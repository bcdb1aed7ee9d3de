#include "graph/ops/operator.h"

#include <utility>

namespace octet::internal {
namespace {

template <typename T>
T Get(const Attributes& attributes, std::string_view name, T fallback = {}) {
  const auto found = attributes.find(name);
  const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  if (value == nullptr) return fallback;
  return *value;
}

}  // namespace

Operator::Operator(std::string type, Attributes attributes)
    : type(std::move(type)), attributes(std::move(attributes)) {}
Operator::Operator(const char* type) : type(type) {}
Operator::Operator(const Operator&) = default;
Operator::Operator(Operator&&) noexcept = default;
Operator& Operator::operator=(const Operator&) = default;
Operator& Operator::operator=(Operator&&) noexcept = default;
Operator::~Operator() = default;

bool Operator::Has(std::string_view name) const { return attributes.contains(name); }
int64_t Operator::Int(std::string_view name, int64_t fallback) const {
  return Get(attributes, name, fallback);
}
float Operator::Float(std::string_view name, float fallback) const {
  return Get(attributes, name, fallback);
}
std::string Operator::String(std::string_view name, std::string_view fallback) const {
  return Get(attributes, name, std::string(fallback));
}
std::vector<int64_t> Operator::Ints(std::string_view name, std::vector<int64_t> fallback) const {
  return Get(attributes, name, std::move(fallback));
}
std::vector<float> Operator::Floats(std::string_view name) const {
  return Get<std::vector<float>>(attributes, name);
}
std::vector<std::string> Operator::Strings(std::string_view name) const {
  return Get<std::vector<std::string>>(attributes, name);
}
Tensor Operator::TensorValue(std::string_view name) const { return Get<Tensor>(attributes, name); }
Subgraph Operator::GraphValue(std::string_view name) const {
  return Get<Subgraph>(attributes, name);
}

Operator& Operator::Set(std::string_view name, Attribute value) {
  attributes.insert_or_assign(std::string(name), std::move(value));
  return *this;
}

}  // namespace octet::internal
