// A data set whose labels get other class numbers.
#ifndef OCTET_TOOLKIT_DATA_CLASSES_RENUMBERED_H_
#define OCTET_TOOLKIT_DATA_CLASSES_RENUMBERED_H_

#include <map>
#include <memory>

#include "quant/samples/dataset.h"

namespace octet::internal {

// For labels that are classes, or boxes that begin with theirs. What `numbers` lacks stays.
std::unique_ptr<Dataset> Renumber(std::unique_ptr<Dataset> dataset,
                                  std::map<int64_t, int64_t> numbers, bool are_boxes);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_CLASSES_RENUMBERED_H_
