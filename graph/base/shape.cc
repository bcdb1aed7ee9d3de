#include "graph/base/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"

namespace octet::internal {

int64_t Product(const Shape& shape, size_t first, size_t last) {
  uint64_t product = 1;
  for (size_t i = first; i < std::min(last, shape.size()); ++i) product *= shape[i];
  return static_cast<int64_t>(product);
}

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

std::string ToString(const Shape& shape) {
  const auto append = [](std::string* text, int64_t extent) {
    *text += extent < 0 ? "?" : std::to_string(extent);
  };
  return absl::StrCat("[", absl::StrJoin(shape, ",", append), "]");
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const int64_t x = back <= a.size() ? a[a.size() - back] : 1;
    const int64_t y = back <= b.size() ? b[b.size() - back] : 1;
    OCTET_REQUIRE(x == y || x == 1 || y == 1, "shapes ", ToString(a), " and ", ToString(b),
                  " do not broadcast");
    result[result.size() - back] = x == 1 ? y : x;
  }
  return result;
}

Shape BroadcastStrides(const Shape& shape, const Shape& strides, const Shape& target) {
  Shape result(target.size(), 0);
  const size_t added = target.size() - shape.size();
  for (size_t i = 0; i < shape.size(); ++i) result[added + i] = shape[i] == 1 ? 0 : strides[i];
  return result;
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  OCTET_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape Permute(const Shape& values, const Shape& order) {
  Shape result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[i] = values[order[i]];
  return result;
}

Shape InversePermutation(const Shape& order) {
  Shape result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int64_t>(i);
  return result;
}

absl::Status CheckShape(DType dtype, const Shape& shape) {
  OCTET_REQUIRE(shape.size() <= kMaxRank, "rank ", shape.size(), " is over the limit of ",
                kMaxRank);
  // The other extents of an empty tensor count too, so that no product of extents overflows.
  int64_t bytes = std::max<int64_t>(static_cast<int64_t>(SizeOf(dtype)), 1);
  for (int64_t extent : shape) {
    OCTET_REQUIRE(extent >= 0, "shape [", absl::StrJoin(shape, ","), "] has a negative extent");
    if (extent > kMaxTensorBytes / bytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a tensor of shape ", ToString(shape), " is over the limit of ",
                       kMaxTensorBytes >> 30, " GiB; use smaller inputs"));
    }
    bytes *= std::max<int64_t>(extent, 1);
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
