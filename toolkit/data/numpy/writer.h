// Writing .npy and .npz files, whole or not at all. The same arrays give the same bytes.
#ifndef OCTET_TOOLKIT_DATA_NUMPY_WRITER_H_
#define OCTET_TOOLKIT_DATA_NUMPY_WRITER_H_

#include <span>
#include <string>

#include "quant/samples/array.h"

namespace octet::internal {

// Both read a few rows at a time. NumPy lacks bfloat16, which is written as float32.
absl::Status WriteNpy(const std::string& path, const Array& array);
absl::Status WriteNpz(const std::string& path, std::span<const Array> arrays);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_NUMPY_WRITER_H_
