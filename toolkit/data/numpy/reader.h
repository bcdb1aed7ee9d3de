// Opening .npy and .npz files.
#ifndef OCTET_TOOLKIT_DATA_NUMPY_READER_H_
#define OCTET_TOOLKIT_DATA_NUMPY_READER_H_

#include <string>
#include <string_view>
#include <vector>

#include "quant/samples/array.h"

namespace octet::internal {

// Whether a file that begins with these bytes is an .npy or .npz.
bool IsNumpyFile(std::string_view start);

// The arrays of either kind of file, told apart by content. They keep the file open and read rows
// on demand. An archive's checksums are verified here. Errors name the file; those of later reads
// do not.
absl::StatusOr<std::vector<Array>> OpenNumpyFile(const std::string& path);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_NUMPY_READER_H_
