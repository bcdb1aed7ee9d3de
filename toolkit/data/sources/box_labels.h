// Detection labels. Each function replaces the list's labels by boxes.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_BOX_LABELS_H_
#define OCTET_TOOLKIT_DATA_SOURCES_BOX_LABELS_H_

#include <map>
#include <string>

#include "toolkit/data/sources/image_list.h"

namespace octet::internal {

// Reads `class cx cy w h`, perhaps with keypoints, or a class and a polygon, from the .txt file of
// each image's name. An image without one has no objects. If `folder` is empty, the files are
// looked for with "labels" in place of "images" in the path, and the list stays as it is if there
// are none.
absl::Status AttachYoloLabels(const std::string& folder, int64_t keypoint_values, ImageList& list);

// How many numbers the keypoints of one box take, by a pose model's metadata; otherwise 0.
int64_t KeypointValues(const std::map<std::string, std::string>& metadata);

// Matches images by file name, and by their folders where names recur. Drops those that the file
// does not list. Labels are the categories in order of their ids, counted from 0.
absl::Status AttachCocoLabels(const std::string& path, ImageList& list);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_BOX_LABELS_H_
