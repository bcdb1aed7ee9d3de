// Arrays that are read a few rows at a time.
#ifndef OCTET_QUANT_SAMPLES_ARRAY_H_
#define OCTET_QUANT_SAMPLES_ARRAY_H_

#include <functional>
#include <span>
#include <string>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

struct Array {
  std::string name;
  DType dtype = DType::kUndefined;
  Shape shape;
  // Returns rows [first, first + count) of the first axis. A scalar has the one row 0.
  std::function<absl::StatusOr<Tensor>(int64_t first, int64_t count)> read_rows;

  int64_t rows() const { return shape.empty() ? 1 : shape[0]; }
  absl::StatusOr<Tensor> ReadAll() const { return read_rows(0, rows()); }
};

Array ArrayOf(std::string name, Tensor tensor);

// Rows [first, first + count) of a tensor, sharing its storage. A scalar stays as it is.
Tensor SliceRows(const Tensor& tensor, int64_t first, int64_t count);

// Joins one or more tensors along the first axis; their types and other extents must be equal.
absl::StatusOr<Tensor> JoinRows(std::span<const Tensor> parts);

// Repeats the last row, of at least one, until there are `rows`.
absl::StatusOr<Tensor> PadRows(const Tensor& tensor, int64_t rows);

}  // namespace octet::internal

#endif  // OCTET_QUANT_SAMPLES_ARRAY_H_
