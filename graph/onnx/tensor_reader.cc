#include "graph/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>

#include "absl/strings/numbers.h"
#include "graph/base/status.h"
#include "graph/onnx/nibbles.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

// What a model's sparse tensors may take together once they are dense.
constexpr size_t kMaxSparseBytes = size_t{2} << 30;

std::string_view RefusedTypeName(int64_t onnx_type) {
  constexpr std::pair<int, std::string_view> kNames[] = {{8, "string"},
                                                         {14, "complex64"},
                                                         {15, "complex128"},
                                                         {17, "float8e4m3fn"},
                                                         {18, "float8e4m3fnuz"},
                                                         {19, "float8e5m2"},
                                                         {20, "float8e5m2fnuz"},
                                                         {21, "uint4"},
                                                         {22, "int4"},
                                                         {23, "float4e2m1"},
                                                         {24, "float8e8m0"},
                                                         {25, "uint2"},
                                                         {26, "int2"}};
  for (const auto& [number, name] : kNames) {
    if (number == onnx_type) return name;
  }
  return "";
}

absl::StatusOr<Tensor> CopyBytes(std::string_view bytes, const Tensor& type,
                                 const MappedFile* file) {
  OCTET_REQUIRE(bytes.size() == type.bytes(), "it holds ", bytes.size(), " bytes where ",
                Describe(type), " needs ", type.bytes());
  constexpr size_t kChunk = 4 << 20;
  Tensor tensor = Tensor::Uninitialized(type.dtype(), type.shape());
  for (size_t done = 0; done < bytes.size(); done += kChunk) {
    const std::string_view chunk = bytes.substr(done, kChunk);
    std::memcpy(tensor.data<char>() + done, chunk.data(), chunk.size());
    if (file != nullptr) file->Release(chunk);
  }
  if (type.dtype() != DType::kBool) return tensor;
  for (uint8_t& byte : tensor.values<uint8_t>()) byte = byte != 0 ? 1 : 0;
  return tensor;
}

template <typename T>
absl::StatusOr<Tensor> CopyElements(std::span<const T> values, const Tensor& type) {
  OCTET_REQUIRE(std::ssize(values) == type.size(), "it holds ", values.size(), " elements where ",
                Describe(type), " needs ", type.size());
  Tensor tensor = Tensor::Uninitialized(type.dtype(), type.shape());
  // The field holds a 16-bit float as its bits.
  const DType stored = SizeOf(type.dtype()) == 2 ? DType::kUint16 : type.dtype();
  Tensor target(stored, type.shape(), tensor.data());
  CastInto(Tensor(DTypeOf<T>(), type.shape(), const_cast<T*>(values.data())), target);
  return tensor;
}

absl::StatusOr<Tensor> ReadTypedField(const onnx_TensorProto* proto, const Tensor& type) {
  switch (type.dtype()) {
    case DType::kFloat32:
      return CopyElements(Repeated(onnx_TensorProto_float_data, proto), type);
    case DType::kFloat64:
      return CopyElements(Repeated(onnx_TensorProto_double_data, proto), type);
    case DType::kInt64:
      return CopyElements(Repeated(onnx_TensorProto_int64_data, proto), type);
    case DType::kUint32:
    case DType::kUint64:
      return CopyElements(Repeated(onnx_TensorProto_uint64_data, proto), type);
    default:
      return CopyElements(Repeated(onnx_TensorProto_int32_data, proto), type);
  }
}

bool IsInside(const fs::path& path, const std::string& folder) {
  std::error_code error;
  const fs::path relative = path.lexically_relative(fs::canonical(folder, error));
  return !error && !relative.empty() && *relative.begin() != "..";
}

// Hugging Face's cache keeps each file as CACHE/blobs/HASH or CACHE/blobs/XX/HASH, and only links
// to it beside the model. `folder` must lie in the same cache.
bool IsInBlobStoreOf(const fs::path& file, const std::string& folder) {
  fs::path store = file.parent_path();
  if (store.filename() != "blobs") store = store.parent_path();
  std::error_code error;
  return store.filename() == "blobs" && IsInside(fs::canonical(folder, error), store.parent_path());
}

// Row-major positions, from indices that are either those or one coordinate per axis.
absl::StatusOr<std::vector<int64_t>> SparsePositions(const Tensor& indices, int64_t count,
                                                     const Shape& shape) {
  const Shape extents = indices.rank() == 2 ? shape : Shape{Product(shape)};
  OCTET_REQUIRE(indices.dtype() == DType::kInt64 && indices.size() == count * std::ssize(extents),
                "sparse indices ", Describe(indices), " do not suit ", count, " values");
  std::vector<int64_t> positions(count);
  const auto* index = indices.data<int64_t>();
  for (int64_t& position : positions) {
    for (int64_t extent : extents) {
      OCTET_REQUIRE(*index >= 0 && *index < extent, "a sparse index is outside ", ToString(shape));
      position = position * extent + *index++;
    }
  }
  return positions;
}

}  // namespace

absl::StatusOr<DType> ReadElementType(int64_t onnx_type) {
  const auto dtype = static_cast<DType>(onnx_type);
  if (static_cast<int64_t>(dtype) == onnx_type && SizeOf(dtype) > 0) return dtype;
  OCTET_REQUIRE(onnx_type > 0, "the element type is missing");
  const std::string_view name = RefusedTypeName(onnx_type);
  if (name.empty()) return Unsupported("element type number ", onnx_type, " is not supported");
  return Unsupported("type ", name, " is not supported");
}

absl::StatusOr<Tensor> TensorReader::Read(const onnx_TensorProto* proto) {
  OCTET_REQUIRE(proto != nullptr, "a tensor is missing");
  Tensor& tensor = read_[proto];
  if (!tensor.defined()) {
    OCTET_ASSIGN_OR_RETURN(
        tensor, WithContext(ReadDense(proto),
                            absl::StrCat("tensor '", View(onnx_TensorProto_name(proto)), "'")));
  }
  return tensor;
}

absl::StatusOr<Tensor> TensorReader::Read(const onnx_SparseTensorProto* proto) {
  OCTET_REQUIRE(proto != nullptr, "a sparse tensor is missing");
  OCTET_ASSIGN_OR_RETURN(const Tensor values, Read(onnx_SparseTensorProto_values(proto)));
  OCTET_RETURN_IF_ERROR(ReadElementType(static_cast<int64_t>(values.dtype())).status());
  const auto dims = Repeated(onnx_SparseTensorProto_dims, proto);
  const Shape shape(dims.begin(), dims.end());
  OCTET_RETURN_IF_ERROR(CheckShape(values.dtype(), shape));
  const size_t width = SizeOf(values.dtype());
  sparse_bytes_ += Product(shape) * width;
  OCTET_REQUIRE(sparse_bytes_ <= kMaxSparseBytes, "sparse tensors expand to more than ",
                kMaxSparseBytes >> 30, " GiB; store them dense");
  if (values.size() == 0) return Tensor(values.dtype(), shape);
  OCTET_ASSIGN_OR_RETURN(const Tensor indices, Read(onnx_SparseTensorProto_indices(proto)));
  OCTET_ASSIGN_OR_RETURN(const auto positions, SparsePositions(indices, values.size(), shape));
  Tensor dense(values.dtype(), shape);
  for (size_t i = 0; i < positions.size(); ++i)
    std::memcpy(dense.data<char>() + positions[i] * width, values.data<char>() + i * width, width);
  return dense;
}

absl::StatusOr<Tensor> TensorReader::ReadDense(const onnx_TensorProto* proto) {
  const DType dtype{onnx_TensorProto_data_type(proto)};
  if (!IsNibble(dtype))
    OCTET_RETURN_IF_ERROR(ReadElementType(static_cast<int64_t>(dtype)).status());
  const auto dims = Repeated(onnx_TensorProto_dims, proto);
  const Tensor type = Placeholder(dtype, {dims.begin(), dims.end()});
  OCTET_RETURN_IF_ERROR(CheckShape(dtype, type.shape()));
  if (!IsNibble(dtype)) return ReadData(proto, type);
  OCTET_ASSIGN_OR_RETURN(
      Tensor bytes,
      WithContext(ReadData(proto, Placeholder(DType::kUint8, {CeilDiv(type.size(), 2)})),
                  absl::StrCat(RefusedTypeName(static_cast<int64_t>(dtype)), ToString(type.shape()),
                               ", two to a byte")));
  return Reinterpreted(std::move(bytes), dtype, type.shape());
}

absl::StatusOr<Tensor> TensorReader::ReadData(const onnx_TensorProto* proto, const Tensor& type) {
  if (onnx_TensorProto_data_location(proto) == onnx_TensorProto_EXTERNAL)
    return ReadExternal(proto, type);
  const std::string_view raw = View(onnx_TensorProto_raw_data(proto));
  return raw.empty() ? ReadTypedField(proto, type) : CopyBytes(raw, type, file_);
}

absl::StatusOr<Tensor> TensorReader::ReadExternal(const onnx_TensorProto* proto,
                                                  const Tensor& type) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = 0;
  for (const auto* entry : Repeated(onnx_TensorProto_external_data, proto)) {
    const std::string_view key = View(onnx_StringStringEntryProto_key(entry));
    const std::string_view value = View(onnx_StringStringEntryProto_value(entry));
    if (key == "location") location = value;
    if (key != "offset" && key != "length") continue;
    OCTET_REQUIRE(absl::SimpleAtoi(value, key == "offset" ? &offset : &length), "its external ",
                  key, " is '", value, "', not a number of bytes");
  }
  if (length == 0) length = type.bytes();
  OCTET_ASSIGN_OR_RETURN(const MappedFile* file, OpenExternal(location));
  const std::string_view bytes = file->bytes();
  OCTET_REQUIRE(offset <= bytes.size() && length <= bytes.size() - offset, "external data file '",
                location, "' is truncated: it has ", bytes.size(), " bytes, and ", length,
                " are needed at offset ", offset, "; copy or download it again");
  return CopyBytes(bytes.substr(offset, length), type, file);
}

absl::StatusOr<const MappedFile*> TensorReader::OpenExternal(const std::string& location) {
  std::unique_ptr<MappedFile>& file = external_files_[location];
  if (file != nullptr) return file.get();
  OCTET_REQUIRE(!folders_.empty(), "its data is in the external file '", location,
                "'; load the model from its file, not from memory");
  OCTET_REQUIRE(!location.empty() && location.find('\0') == std::string::npos,
                "its external data has no valid location");
  const auto outside = [&] {
    return Invalid("external data path '", location,
                   "' leaves the model's folder; keep the data beside the model");
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") return outside();
  for (const std::string& folder : folders_) {
    std::error_code error;
    const fs::path real = fs::canonical(folder / relative, error);
    if (error) continue;
    if (std::ranges::none_of(folders_, [&](const std::string& each) {
          return IsInside(real, each) || IsInBlobStoreOf(real, each);
        }))
      return outside();
    OCTET_ASSIGN_OR_RETURN(file, MappedFile::Open(real));
    if (opened_paths_ != nullptr) opened_paths_->push_back(real);
    return file.get();
  }
  return absl::NotFoundError(absl::StrCat("external data file '", (folders_[0] / relative).string(),
                                          "' is missing; keep it beside the model"));
}

}  // namespace octet::internal
