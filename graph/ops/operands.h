// Checks and readers of operands, shared by the shape rules. `what` names the operand in errors.
#ifndef OCTET_GRAPH_OPS_OPERANDS_H_
#define OCTET_GRAPH_OPS_OPERANDS_H_

#include <cstdint>
#include <string_view>

#include "graph/ops/definition.h"

namespace octet::internal {

enum TypeSet : uint32_t {
  kFloatTypes = 1,
  kIntegerTypes = 2,
  kBoolType = 4,
  kNumberTypes = kFloatTypes | kIntegerTypes,
  kAllTypes = kNumberTypes | kBoolType,
};

absl::Status CheckTypeIn(const Tensor& tensor, TypeSet types, std::string_view what = "the input");
absl::Status CheckTypesMatch(const Tensor& a, const Tensor& b);
absl::Status CheckIndexType(const Tensor& tensor, std::string_view what = "indices");

// Passes an omitted operand, and one with a single element of the type of `like`.
absl::Status CheckOptionalScalar(const Tensor& tensor, const Tensor& like, std::string_view what);

// The type that an attribute names by its ONNX number; `fallback` if that is absent or 0.
absl::StatusOr<DType> ParseTypeAttribute(const Operator& op, std::string_view name,
                                         DType fallback = DType::kUndefined);

// The values of an int32 or int64 scalar or vector; none if it is omitted.
absl::StatusOr<Shape> ReadIntList(const Tensor& tensor, std::string_view what);
absl::StatusOr<int64_t> ReadInt(const Tensor& tensor, std::string_view what);

// Maps each axis to [0, rank), in the given order, and refuses repeats.
absl::StatusOr<Shape> NormalizeAxes(Shape axes, int rank);

// 0, 1, ..., rank - 1
Shape AllAxes(int rank);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_OPERANDS_H_
