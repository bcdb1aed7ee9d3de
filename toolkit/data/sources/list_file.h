// Text and CSV files that list images and their labels.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_LIST_FILE_H_
#define OCTET_TOOLKIT_DATA_SOURCES_LIST_FILE_H_

#include <string>

#include "toolkit/data/sources/image_list.h"

namespace octet::internal {

// Reads `path` or `path label` per line, with relative paths starting at `root`, or at the list's
// own folder if that is empty. Every file must exist.
absl::StatusOr<ImageList> ReadImageList(const std::string& path, const std::string& root = "");

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_LIST_FILE_H_
