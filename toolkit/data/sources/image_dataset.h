// A data set that decodes and preprocesses image files on demand.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_IMAGE_DATASET_H_
#define OCTET_TOOLKIT_DATA_SOURCES_IMAGE_DATASET_H_

#include <memory>

#include "quant/samples/dataset.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/data/sources/image_list.h"

namespace octet::internal {

// Labels are int64 classes, float32 values, or boxes: float32 [samples, boxes, 6] with class, left,
// top, right and bottom in pixels of the input, and 1 for a crowd region. A class of -1 is no box.
absl::StatusOr<std::unique_ptr<Dataset>> MakeImageDataset(const Port& input, ImageList list,
                                                          Transforms transforms,
                                                          const BatchOptions& options = {});

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_IMAGE_DATASET_H_
