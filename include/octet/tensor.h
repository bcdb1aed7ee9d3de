// Dense, row-major tensors.
#ifndef OCTET_TENSOR_H_
#define OCTET_TENSOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace octet {

// Element types, numbered as in ONNX.
enum class DType : int32_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
};

// Bytes per element; 0 for a value that is not listed above.
constexpr size_t SizeOf(DType dtype) {
  switch (dtype) {
    case DType::kUint8:
    case DType::kInt8:
    case DType::kBool:
      return 1;
    case DType::kUint16:
    case DType::kInt16:
    case DType::kFloat16:
    case DType::kBFloat16:
      return 2;
    case DType::kFloat32:
    case DType::kInt32:
    case DType::kUint32:
      return 4;
    case DType::kInt64:
    case DType::kUint64:
    case DType::kFloat64:
      return 8;
    default:
      return 0;
  }
}

// The element type of a C++ arithmetic type.
template <typename T>
constexpr DType DTypeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return DType::kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  if (sizeof(T) == 1) return kSigned ? DType::kInt8 : DType::kUint8;
  if (sizeof(T) == 2) return kSigned ? DType::kInt16 : DType::kUint16;
  if (sizeof(T) == 4) return kSigned ? DType::kInt32 : DType::kUint32;
  return kSigned ? DType::kInt64 : DType::kUint64;
}

using Shape = std::vector<int64_t>;

// A tensor that shares its storage with its copies, like a std::shared_ptr.
class Tensor {
 public:
  // No tensor: its type is kUndefined.
  Tensor() = default;

  // Allocates zeros, aligned to 64 bytes. Like std::vector, it throws if memory runs out.
  Tensor(DType dtype, Shape shape) : Tensor(Uninitialized(dtype, std::move(shape))) {
    std::memset(data_, 0, bytes());
  }

  // Uses `data` in place. `owner`, if any, lives as long as the tensor and its copies.
  Tensor(DType dtype, Shape shape, void* data, std::shared_ptr<void> owner = nullptr)
      : dtype_(dtype), shape_(std::move(shape)), data_(data), owner_(std::move(owner)) {}

  // Allocates without filling.
  static Tensor Uninitialized(DType dtype, Shape shape) {
    static constexpr std::align_val_t kAlignment{64};
    Tensor tensor(dtype, std::move(shape), nullptr);
    tensor.data_ = ::operator new(std::max<size_t>(tensor.bytes(), 1), kAlignment);
    tensor.owner_.reset(tensor.data_, [](void* data) { ::operator delete(data, kAlignment); });
    return tensor;
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  bool defined() const { return dtype_ != DType::kUndefined; }

  // The number of elements.
  int64_t size() const {
    uint64_t count = defined() ? 1 : 0;
    for (int64_t extent : shape_) count *= static_cast<uint64_t>(extent);
    return static_cast<int64_t>(count);
  }
  size_t bytes() const { return static_cast<size_t>(size()) * SizeOf(dtype_); }

  // T must match dtype(), or be void.
  template <typename T = void>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  template <typename T = void>
  T* data() {
    return static_cast<T*>(data_);
  }
  template <typename T>
  std::span<const T> values() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  template <typename T>
  std::span<T> values() {
    return {data<T>(), static_cast<size_t>(size())};
  }

  // The same storage under another shape with as many elements.
  Tensor Reshaped(Shape shape) const { return {dtype_, std::move(shape), data_, owner_}; }

 private:
  DType dtype_ = DType::kUndefined;
  Shape shape_;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
};

// Read-only access to memory that the caller owns.
struct TensorView {
  template <typename T>
  TensorView(const T* values, Shape extents)
      : dtype(DTypeOf<T>()), shape(std::move(extents)), data(values) {}
  TensorView(DType type, const void* values, Shape extents)
      : dtype(type), shape(std::move(extents)), data(values) {}
  TensorView(const Tensor& tensor)
      : dtype(tensor.dtype()), shape(tensor.shape()), data(tensor.data()) {}

  DType dtype;
  Shape shape;
  const void* data;
};

}  // namespace octet

#endif  // OCTET_TENSOR_H_
