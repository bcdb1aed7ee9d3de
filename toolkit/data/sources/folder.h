// What a folder of data holds.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_FOLDER_H_
#define OCTET_TOOLKIT_DATA_SOURCES_FOLDER_H_

#include <string>
#include <vector>

#include "toolkit/data/sources/image_list.h"

namespace octet::internal {

// Each list is sorted by path. Hidden files and folders count nowhere.
struct FolderContents {
  // NumPy files, lone .pb tensors, and folders of ONNX test data (which hold input_0.pb).
  std::vector<std::string> calls;
  // At any depth, by extension or else by content. If all lie in subfolders, and two or more
  // of those have images or no file at all, the subfolders are the classes.
  ImageList images;
  std::vector<std::string> others;
};

absl::StatusOr<FolderContents> ScanFolder(const std::string& path);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_FOLDER_H_
