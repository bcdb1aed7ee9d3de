// Neural Compressor's datasets.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_NAMED_DATASETS_H_
#define OCTET_TOOLKIT_DATA_SOURCES_NAMED_DATASETS_H_

#include <span>

#include "toolkit/data/sources/open.h"
#include "toolkit/settings/tree.h"

namespace octet::internal {

inline constexpr DType kDummyTypes[] = {DType::kFloat32, DType::kFloat16, DType::kUint8,
                                        DType::kInt8,    DType::kInt32,   DType::kInt64,
                                        DType::kBool};

// False for a dataset that is known by name only.
bool HasDataset(std::string_view name);

struct DatasetRequest {
  const Tree& dataset;  // Its key is its name.
  const Data& data;     // For the samples, the batch and the labels.
  std::span<const Port> inputs;
  TransformChooser choose_transforms;
  bool has_transforms = false;  // The recipe or the caller gave some.
  bool shuffle = false;
  uint64_t seed = 0;
  int64_t boxes_per_image = 0;  // If positive, images with another number are left out.
};

absl::StatusOr<OpenedData> OpenDataset(const DatasetRequest& request);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_NAMED_DATASETS_H_
