// A data set over arrays whose first axis counts samples.
#ifndef OCTET_TOOLKIT_DATA_ARRAY_DATASET_H_
#define OCTET_TOOLKIT_DATA_ARRAY_DATASET_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "toolkit/data/inputs.h"

namespace octet::internal {

// Each array is one of:
//  - rows: the input's shape, but for the first axis. Rows are regrouped into batches.
//  - a stack: one axis more than the input. Each entry is the whole input of one call.
//  - shared: a scalar, or exactly the shape of a fixed input. Every call gets all of it.
// Arrays that fit the inputs as they are, and have no common sample axis, make one call.
// Errors, also those of Read, begin with `source`.
absl::StatusOr<std::unique_ptr<Dataset>> MakeArrayDataset(std::span<const Port> inputs,
                                                          std::vector<Array> arrays,
                                                          const BatchOptions& options = {},
                                                          const std::string& source = "data");

// The same for tensors in memory, one per input and in the inputs' order.
absl::StatusOr<std::unique_ptr<Dataset>> MakeTensorDataset(std::span<const Port> inputs,
                                                           std::span<const Tensor> tensors,
                                                           const BatchOptions& options = {});

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_ARRAY_DATASET_H_
