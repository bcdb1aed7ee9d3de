// An operator: a type and ONNX-shaped attributes. It has the meaning of the newest ONNX opset.
#ifndef OCTET_GRAPH_OPS_OPERATOR_H_
#define OCTET_GRAPH_OPS_OPERATOR_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/base/tensor.h"

namespace octet::internal {

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;
using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, Tensor, Subgraph>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// The verifier has checked each attribute's name and type, so the getters cannot fail.
struct Operator {
  std::string type;
  Attributes attributes;

  Operator() = default;
  Operator(std::string type, Attributes attributes = {});
  Operator(const char* type);
  // Out of line, like Node's, to keep the variant's code out of every file.
  Operator(const Operator&);
  Operator(Operator&&) noexcept;
  Operator& operator=(const Operator&);
  Operator& operator=(Operator&&) noexcept;
  ~Operator();

  bool Has(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t fallback = 0) const;
  float Float(std::string_view name, float fallback = 0) const;
  std::string String(std::string_view name, std::string_view fallback = "") const;
  std::vector<int64_t> Ints(std::string_view name, std::vector<int64_t> fallback = {}) const;
  std::vector<float> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  Tensor TensorValue(std::string_view name) const;   // Undefined if absent.
  Subgraph GraphValue(std::string_view name) const;  // Null if absent.

  Operator& Set(std::string_view name, Attribute value);
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_OPERATOR_H_
