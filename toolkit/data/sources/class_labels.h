// The classes that a data set's labels name. Which of a model's outputs each one is, is settled
// later, with that model at hand.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_CLASS_LABELS_H_
#define OCTET_TOOLKIT_DATA_SOURCES_CLASS_LABELS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace octet::internal {

struct LabelClass {
  std::string name;
  int64_t label = 0;      // What the batches hold for it.
  int64_t id = 0;         // Of a COCO category.
  bool used = true;       // False for an empty folder, and for a category without boxes.
  bool is_group = false;  // An unused category that only stands above others.
};

struct ClassLabels {
  enum Kind {
    kNumbers,          // Written as class numbers.
    kNumberedFolders,  // Folders whose names are whole numbers.
    kNames,            // Other folders, or words in a list; in sorted order.
    kCategories,       // COCO's, in order of their ids.
  };

  Kind kind = kNumbers;
  std::vector<LabelClass> classes;  // Empty for arrays, whose labels are not read in advance.
};

// A model's class names.
struct ClassNames {
  std::vector<std::string> names;  // By class number; one that is not known is empty.
  std::string origin;              // For messages: a file, or "the model's metadata".
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_CLASS_LABELS_H_
