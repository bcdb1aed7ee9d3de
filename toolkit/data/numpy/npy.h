// NumPy's .npy format.
#ifndef OCTET_TOOLKIT_DATA_NUMPY_NPY_H_
#define OCTET_TOOLKIT_DATA_NUMPY_NPY_H_

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "quant/samples/array.h"

namespace octet::internal {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// `size` bytes, of which `read` copies a range that lies within them.
struct ByteSource {
  uint64_t size = 0;
  std::function<absl::Status(uint64_t offset, std::span<char> target)> read;
};

// Reads the header now and rows on demand, in C order and the machine's byte order.
absl::StatusOr<Array> OpenNpy(std::string name, ByteSource source);

// What precedes the data in the .npy file of a little-endian array in C order.
absl::StatusOr<std::string> NpyHeader(DType dtype, const Shape& shape);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_NUMPY_NPY_H_
