// Walking and copying tensors through strides, which count elements.
#ifndef OCTET_KERNELS_PORTABLE_STRIDED_H_
#define OCTET_KERNELS_PORTABLE_STRIDED_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "absl/functional/function_ref.h"
#include "graph/base/tensor.h"

namespace octet::internal {

// A run of elements. Element i of it lies at offset[k] + i * step[k] in operand k.
struct StridedRun {
  static constexpr int kMaxOperands = 4;
  static constexpr int64_t kMaxCount = 1024;

  int64_t count;
  std::array<int64_t, kMaxOperands> offset;
  std::array<int64_t, kMaxOperands> step;
};

// Covers `shape` with runs, merging axes where every operand allows. Large shapes are shared among
// threads; with `nanoseconds_each` 0, runs come in row-major order on the caller's.
void ForEachRun(const Shape& shape, std::initializer_list<Shape> strides, double nanoseconds_each,
                absl::FunctionRef<void(const StridedRun&)> body);

// Strides that read a row-major tensor as if it had been broadcast to `target`.
Shape StridesAs(const Tensor& tensor, const Shape& target);

// Where the elements of some shape lie in a tensor's storage.
struct Placement {
  Shape strides;
  int64_t offset = 0;
};

// Copies `shape` elements between tensors of one element size. Source and target must not overlap.
void CopyPlaced(const Shape& shape, const Tensor& from, const Placement& source, Tensor& to,
                const Placement& target);

// Fills `to` in row-major order.
void CopyToDense(const Shape& shape, const Tensor& from, const Placement& source, Tensor& to);

// For slices that are often single elements.
template <typename T>
void CopySlice(const T* from, T* to, int64_t length) {
  if (length == 1) {
    *to = *from;
  } else {
    std::memcpy(to, from, length * sizeof(T));
  }
}

// Copies all bytes between tensors of one size.
void CopyAllBytes(const Tensor& from, Tensor& to);

// Sets every element to element `index` of `value`, or to zero if `value` has none.
void FillWith(const Tensor& value, Tensor& to, int64_t index = 0);

// A tensor read as [outer, extent, inner] around one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis) : AxisSplit(shape, axis, axis + 1) {}
  // Around axes [first, last), merged.
  AxisSplit(const Shape& shape, int first, int last)
      : outer(Product(shape, 0, first)),
        extent(Product(shape, first, last)),
        inner(Product(shape, last)) {}

  // A line is the `extent` elements, `inner` apart, that differ only along the axis.
  int64_t lines() const { return outer * inner; }
  int64_t LineStart(int64_t line) const { return line / inner * extent * inner + line % inner; }

  int64_t outer, extent, inner;
};

// Covers the lines with bundles of up to StridedRun::kMaxCount that lie side by side, and shares
// them among threads. `start` is the offset of the first line; the cost is that of one element.
void ForEachBundle(const AxisSplit& split, double nanoseconds_each,
                   absl::FunctionRef<void(int64_t line, int64_t start, int64_t count)> body);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_STRIDED_H_
