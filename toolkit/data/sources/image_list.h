// Which images there are, and their labels.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_IMAGE_LIST_H_
#define OCTET_TOOLKIT_DATA_SOURCES_IMAGE_LIST_H_

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/base/status.h"
#include "toolkit/data/sources/class_labels.h"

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
  ClassLabels classes;
  std::vector<std::string> files;  // The images, and the lists and labels that were read.
};

std::optional<double> AsNumber(std::string_view text);

// Labels the images with `texts`, one each: numbers as they are, or else names in sorted order. If
// the texts are folders, `folders` has all of those, also the empty ones.
void AssignLabels(const std::vector<std::string>& texts, const std::vector<std::string>& folders,
                  ImageList& list);

// Keeps `count` images, in their order, so that each class or range of values has its share. Other
// lists, and all for a count of 0, stay whole.
void SpreadOverLabels(int64_t count, ImageList& list);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_IMAGE_LIST_H_
