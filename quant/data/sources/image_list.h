// Which images there are, and their labels.
#ifndef OCTET_QUANT_DATA_SOURCES_IMAGE_LIST_H_
#define OCTET_QUANT_DATA_SOURCES_IMAGE_LIST_H_

#include <array>
#include <string>
#include <vector>

#include "graph/base/status.h"

namespace octet::internal {

// Class, left, top, right and bottom as shares of the image's sides, and 1 for a crowd region.
using LabelBox = std::array<double, 6>;

struct ImageEntry {
  std::string path;
  double label = 0;
  std::vector<LabelBox> boxes;
};

enum class LabelKind { kNone, kClass, kValue, kBoxes };

struct ImageList {
  std::vector<ImageEntry> images;
  LabelKind labels = LabelKind::kNone;
  int64_t named_classes = 0;       // How many names were numbered in sorted order, if any.
  std::vector<std::string> files;  // The images, and the lists and labels that were read.
};

// Labels the images with `texts`, one each: numbers as they are, or else names in sorted order.
void AssignLabels(const std::vector<std::string>& texts, ImageList& list);

// A folder is sorted by class, so its first images would all be of one.
void KeepEvenlySpaced(int64_t count, std::vector<ImageEntry>& images);

// Reads `path` or `path label` per line, with relative paths starting at `root`, or at the list's
// own folder if that is empty. Every file must exist.
absl::StatusOr<ImageList> ReadImageList(const std::string& path, const std::string& root = "");

}  // namespace octet::internal

#endif  // OCTET_QUANT_DATA_SOURCES_IMAGE_LIST_H_
