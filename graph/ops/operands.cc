#include "graph/ops/operands.h"

#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"

namespace octet::internal {

absl::Status CheckTypeIn(const Tensor& tensor, TypeSet types, std::string_view what) {
  OCTET_REQUIRE(tensor.defined(), what, " is missing");
  TypeSet kind = IsFloat(tensor.dtype()) ? kFloatTypes : kIntegerTypes;
  if (tensor.dtype() == DType::kBool) kind = kBoolType;
  if ((types & kind) != 0) return absl::OkStatus();
  std::vector<std::string_view> allowed;
  if ((types & kFloatTypes) != 0) allowed.emplace_back("float");
  if ((types & kIntegerTypes) != 0) allowed.emplace_back("integer");
  if ((types & kBoolType) != 0) allowed.emplace_back("bool");
  return Invalid(what, " must be of ", absl::StrJoin(allowed, " or "), " type, not ",
                 Describe(tensor));
}

absl::Status CheckTypesMatch(const Tensor& a, const Tensor& b) {
  OCTET_REQUIRE(a.dtype() == b.dtype(), "inputs ", Describe(a), " and ", Describe(b),
                " must have the same type");
  return absl::OkStatus();
}

absl::Status CheckIndexType(const Tensor& tensor, std::string_view what) {
  OCTET_REQUIRE(tensor.dtype() == DType::kInt32 || tensor.dtype() == DType::kInt64, what,
                " must be int32 or int64, not ", Describe(tensor));
  return absl::OkStatus();
}

absl::Status CheckOptionalScalar(const Tensor& tensor, const Tensor& like, std::string_view what) {
  OCTET_REQUIRE(!tensor.defined() || (tensor.size() == 1 && tensor.dtype() == like.dtype()), what,
                " must be one ", Name(like.dtype()), " value, not ", Describe(tensor));
  return absl::OkStatus();
}

absl::StatusOr<DType> ParseTypeAttribute(const Operator& op, std::string_view name,
                                         DType fallback) {
  const int64_t number = op.Int(name);
  const DType dtype = number == 0 ? fallback : static_cast<DType>(number);
  if (number != static_cast<int32_t>(number) || SizeOf(dtype) == 0)
    return Unsupported("attribute ", name, " names ONNX element type ", number,
                       ", which is not supported");
  return dtype;
}

absl::StatusOr<Shape> ReadIntList(const Tensor& tensor, std::string_view what) {
  if (!tensor.defined()) return Shape{};
  OCTET_RETURN_IF_ERROR(CheckIndexType(tensor, what));
  OCTET_REQUIRE(tensor.rank() <= 1, what, " must be a vector, not ", Describe(tensor));
  OCTET_REQUIRE(tensor.size() == 0 || HasData(tensor), "the values of ", what, " are not known");
  return ToInts(tensor);
}

absl::StatusOr<int64_t> ReadInt(const Tensor& tensor, std::string_view what) {
  OCTET_REQUIRE(tensor.size() == 1, what, " must be one value, not ", Describe(tensor));
  OCTET_ASSIGN_OR_RETURN(const Shape values, ReadIntList(tensor.Reshaped({}), what));
  return values[0];
}

absl::StatusOr<Shape> NormalizeAxes(Shape axes, int rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    OCTET_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, rank));
    OCTET_REQUIRE(!seen[axis], "axis ", axis, " is listed twice");
    seen[axis] = true;
  }
  return axes;
}

Shape AllAxes(int rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace octet::internal
