// Detection labels. Each function replaces the list's labels by boxes.
#ifndef OCTET_QUANT_DATA_SOURCES_BOX_LABELS_H_
#define OCTET_QUANT_DATA_SOURCES_BOX_LABELS_H_

#include <string>

#include "quant/data/sources/image_list.h"

namespace octet::internal {

// Reads `class cx cy w h`, or a class and a polygon, from the .txt file of each image's name. An
// image without one has no objects. If `folder` is empty, the files are looked for with "labels" in
// place of "images" in the path, and the list stays as it is if there are none.
absl::Status AttachYoloLabels(const std::string& folder, ImageList& list);

// Matches images by file name, and drops those that the file does not list. Classes are the
// categories in order of their ids, counted from 0.
absl::Status AttachCocoLabels(const std::string& path, ImageList& list);

}  // namespace octet::internal

#endif  // OCTET_QUANT_DATA_SOURCES_BOX_LABELS_H_
