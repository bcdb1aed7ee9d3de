// The archive is laid out here, as uncompressed zip64, because libzip insists on its own temporary
// file and cannot write to a pipe.
#include "quant/data/numpy/writer.h"

#include <algorithm>

#include "graph/base/files.h"
#include "quant/data/numpy/npy.h"
#include "zlib.h"

namespace octet::internal {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;
constexpr uint64_t kZip64Version = 45;
constexpr uint64_t kSeeZip64Field = 0xffffffff;

using Sink = std::function<absl::Status(std::string_view)>;

absl::Status EmitNpy(const Array& array, const Sink& sink) {
  const DType dtype = array.dtype == DType::kBFloat16 ? DType::kFloat32 : array.dtype;
  OCTET_ASSIGN_OR_RETURN(const std::string header, NpyHeader(dtype, array.shape));
  OCTET_RETURN_IF_ERROR(sink(header));
  const int64_t row_bytes = Product(array.shape, 1) * static_cast<int64_t>(SizeOf(dtype));
  if (row_bytes == 0) return absl::OkStatus();
  const int64_t step = CeilDiv(kPieceBytes, row_bytes);
  for (int64_t first = 0; first < array.rows(); first += step) {
    OCTET_ASSIGN_OR_RETURN(Tensor rows,
                           array.read_rows(first, std::min(step, array.rows() - first)));
    rows = Cast(rows, dtype);
    OCTET_RETURN_IF_ERROR(sink({rows.data<char>(), rows.bytes()}));
  }
  return absl::OkStatus();
}

struct Field {
  int bytes;
  uint64_t value;
};

std::string LittleEndian(std::initializer_list<Field> fields) {
  std::string text;
  for (const Field& field : fields) {
    for (int i = 0; i < field.bytes; ++i) text += static_cast<char>(field.value >> (8 * i));
  }
  return text;
}

struct Entry {
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

// The fields that the local and the central header share.
std::string CommonFields(const Entry& entry, uint64_t extra_bytes) {
  constexpr uint64_t kUtf8Names = 1 << 11;
  constexpr uint64_t kFirstDayOf1980 = 0x00210000;
  return LittleEndian({{2, kZip64Version},
                       {2, kUtf8Names},
                       {2, 0},
                       {4, kFirstDayOf1980},
                       {4, entry.checksum},
                       {4, kSeeZip64Field},
                       {4, kSeeZip64Field},
                       {2, entry.name.size()},
                       {2, extra_bytes}});
}

std::string LocalHeader(const Entry& entry) {
  const std::string extra = LittleEndian({{2, 1}, {2, 16}, {8, entry.size}, {8, entry.size}});
  return absl::StrCat("PK\x03\x04", CommonFields(entry, extra.size()), entry.name, extra);
}

std::string CentralHeader(const Entry& entry) {
  const std::string extra =
      LittleEndian({{2, 1}, {2, 24}, {8, entry.size}, {8, entry.size}, {8, entry.offset}});
  return absl::StrCat(
      "PK\x01\x02", LittleEndian({{2, kZip64Version}}), CommonFields(entry, extra.size()),
      LittleEndian({{2, 0}, {2, 0}, {2, 0}, {4, 0}, {4, kSeeZip64Field}}), entry.name, extra);
}

std::string EndRecords(uint64_t count, uint64_t directory_offset, uint64_t directory_size) {
  return absl::StrCat("PK\x06\x06",
                      LittleEndian({{8, 44},
                                    {2, kZip64Version},
                                    {2, kZip64Version},
                                    {4, 0},
                                    {4, 0},
                                    {8, count},
                                    {8, count},
                                    {8, directory_size},
                                    {8, directory_offset}}),
                      "PK\x06\x07",
                      LittleEndian({{4, 0}, {8, directory_offset + directory_size}, {4, 1}}),
                      "PK\x05\x06",
                      LittleEndian({{2, 0},
                                    {2, 0},
                                    {2, 0xffff},
                                    {2, 0xffff},
                                    {4, kSeeZip64Field},
                                    {4, kSeeZip64Field},
                                    {2, 0}}));
}

}  // namespace

absl::Status WriteNpy(const std::string& path, const Array& array) {
  OCTET_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  OCTET_RETURN_IF_ERROR(EmitNpy(array, std::bind_front(&AtomicFile::Append, file.get())));
  return file->Commit();
}

absl::Status WriteNpz(const std::string& path, std::span<const Array> arrays) {
  OCTET_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  std::string directory;
  uint64_t offset = 0;
  for (const Array& array : arrays) {
    Entry entry{array.name + ".npy", offset};
    OCTET_REQUIRE(entry.name.size() <= 0xffff, path,
                  ": an array's name is too long for a zip file");
    OCTET_RETURN_IF_ERROR(EmitNpy(array, [&](std::string_view bytes) {
      entry.size += bytes.size();
      entry.checksum =
          crc32_z(entry.checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
      return absl::OkStatus();
    }));
    const std::string header = LocalHeader(entry);
    OCTET_RETURN_IF_ERROR(file->Append(header));
    OCTET_RETURN_IF_ERROR(EmitNpy(array, std::bind_front(&AtomicFile::Append, file.get())));
    directory += CentralHeader(entry);
    offset += header.size() + entry.size;
  }
  OCTET_RETURN_IF_ERROR(
      file->Append(directory + EndRecords(arrays.size(), offset, directory.size())));
  return file->Commit();
}

}  // namespace octet::internal
