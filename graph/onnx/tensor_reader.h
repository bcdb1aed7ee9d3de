// Reading tensors: inline, sparse and from external files.
#ifndef OCTET_GRAPH_ONNX_TENSOR_READER_H_
#define OCTET_GRAPH_ONNX_TENSOR_READER_H_

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/base/files.h"
#include "graph/base/tensor.h"
#include "graph/onnx/proto.h"

namespace octet::internal {

// Refuses strings, complex numbers, sub-byte types and 8-bit floats by name.
absl::StatusOr<DType> ReadElementType(int64_t onnx_type);

// Copies data into aligned tensors, and releases the mapped pages as it goes.
class TensorReader {
 public:
  // `file` is where the messages lie, or null if they are the caller's memory. External data must
  // be inside one of `folders`.
  TensorReader(const MappedFile* file, std::vector<std::string> folders,
               std::vector<std::string>* opened_paths = nullptr)
      : file_(file), folders_(std::move(folders)), opened_paths_(opened_paths) {}

  // Reading a message again, as inlining does, gives the same storage. A dense tensor may have a
  // type of nibbles.h.
  absl::StatusOr<Tensor> Read(const onnx_TensorProto* proto);
  absl::StatusOr<Tensor> Read(const onnx_SparseTensorProto* proto);

 private:
  absl::StatusOr<Tensor> ReadDense(const onnx_TensorProto* proto);
  absl::StatusOr<Tensor> ReadData(const onnx_TensorProto* proto, const Tensor& type);
  absl::StatusOr<Tensor> ReadExternal(const onnx_TensorProto* proto, const Tensor& type);
  absl::StatusOr<const MappedFile*> OpenExternal(const std::string& location);

  const MappedFile* file_;
  std::vector<std::string> folders_;
  std::vector<std::string>* opened_paths_;  // Receives those of the external files, unless null.
  std::map<std::string, std::unique_ptr<MappedFile>> external_files_;
  std::unordered_map<const onnx_TensorProto*, Tensor> read_;
  size_t sparse_bytes_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_TENSOR_READER_H_
