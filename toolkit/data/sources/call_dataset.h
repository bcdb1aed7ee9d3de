// Data sets in which each item is one call, exactly as the model takes it. A call counts as one
// sample, whatever its shapes.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_CALL_DATASET_H_
#define OCTET_TOOLKIT_DATA_SOURCES_CALL_DATASET_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "octet/data.h"
#include "quant/samples/array.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

// The arrays of a NumPy file, of a .pb tensor, or of a folder of ONNX test data, whose expected
// first output serves as the labels.
absl::StatusOr<std::vector<Array>> OpenArrays(const std::string& path,
                                              std::span<const Port> inputs);

// The files that OpenArrays reads.
std::vector<std::string> FilesOfCall(const std::string& path, std::span<const Port> inputs);

std::unique_ptr<Dataset> MakeFileDataset(std::span<const Port> inputs,
                                         std::vector<std::string> paths);

std::unique_ptr<Dataset> MakeCallbackDataset(std::span<const Port> inputs, int64_t calls,
                                             decltype(Data::read) read);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_CALL_DATASET_H_
