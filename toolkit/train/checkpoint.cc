#include "toolkit/train/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "toolkit/data/numpy/reader.h"
#include "toolkit/data/numpy/writer.h"

namespace octet::internal {
namespace {

constexpr std::string_view kVersionName = "octet_checkpoint_version";
constexpr int64_t kVersion = 1;
constexpr int64_t kColumns = 3;  // The name's length, the element type and the element count.

// The bytes of all pieces in turn, without a copy of the whole.
Array Concatenated(const std::vector<std::string_view>& pieces) {
  int64_t total = 0;
  for (std::string_view piece : pieces) total += std::ssize(piece);
  const auto read = [&pieces](int64_t first, int64_t count) {
    Tensor bytes = Tensor::Uninitialized(DType::kUint8, {count});
    char* target = bytes.data<char>();
    for (std::string_view piece : pieces) {
      const int64_t skipped = std::min(first, std::ssize(piece));
      const size_t copied = piece.copy(target, count, skipped);
      first -= skipped;
      count -= static_cast<int64_t>(copied);
      target += copied;
    }
    return bytes;
  };
  return {"bytes", DType::kUint8, {total}, read};
}

absl::StatusOr<Checkpoint> Unpack(const std::vector<Array>& arrays) {
  const auto find = [&](std::string_view name, DType dtype, size_t rank) {
    const auto found = std::ranges::find(arrays, name, &Array::name);
    return found != arrays.end() && found->dtype == dtype && found->shape.size() == rank ? &*found
                                                                                         : nullptr;
  };
  const Array* version = find(kVersionName, DType::kInt64, 0);
  OCTET_REQUIRE(version != nullptr,
                "is not a checkpoint; give a file that `octet train --checkpoint` wrote");
  OCTET_ASSIGN_OR_RETURN(const Tensor number, version->ReadAll());
  OCTET_REQUIRE(ToInts(number)[0] == kVersion, "is a checkpoint of version ", ToInts(number)[0],
                ", and this Octet reads version ", kVersion,
                "; resume with the Octet that wrote it");

  constexpr std::string_view kDamaged =
      "is a damaged checkpoint; copy it again, or train from the start";
  const Array* table = find("table", DType::kInt64, 2);
  const Array* bytes = find("bytes", DType::kUint8, 1);
  OCTET_REQUIRE(table != nullptr && bytes != nullptr && table->shape[1] == kColumns, kDamaged);
  OCTET_ASSIGN_OR_RETURN(const Tensor rows, table->ReadAll());
  Checkpoint checkpoint;
  int64_t offset = 0;
  for (int64_t i = 0; i < rows.size(); i += kColumns) {
    const int64_t* row = rows.data<int64_t>() + i;
    const auto dtype = static_cast<DType>(row[1]);
    const auto width = static_cast<int64_t>(SizeOf(dtype));
    const int64_t left = bytes->rows() - offset;
    OCTET_REQUIRE(width > 0 && row[0] > 0 && row[0] <= left && row[2] >= 0 &&
                      row[2] <= (left - row[0]) / width,
                  kDamaged);
    OCTET_ASSIGN_OR_RETURN(const Tensor entry, bytes->read_rows(offset, row[0] + row[2] * width));
    Tensor tensor = Tensor::Uninitialized(dtype, {row[2]});
    std::memcpy(tensor.data(), entry.data<char>() + row[0], tensor.bytes());
    checkpoint[std::string(entry.data<char>(), row[0])] = tensor;
    offset += entry.size();
  }
  return checkpoint;
}

}  // namespace

absl::Status WriteCheckpoint(const std::string& path, const Checkpoint& checkpoint) {
  std::vector<int64_t> table;
  std::vector<std::string_view> pieces;
  for (const auto& [name, tensor] : checkpoint) {
    table.insert(table.end(),
                 {std::ssize(name), static_cast<int64_t>(tensor.dtype()), tensor.size()});
    pieces.emplace_back(name);
    pieces.emplace_back(tensor.data<char>(), tensor.bytes());
  }
  const Array arrays[] = {ArrayOf(std::string(kVersionName), MakeScalar(kVersion)),
                          ArrayOf("table", MakeTensor({std::ssize(checkpoint), kColumns}, table)),
                          Concatenated(pieces)};
  return WriteNpz(path, arrays);
}

absl::StatusOr<Checkpoint> ReadCheckpoint(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<Array> arrays, OpenNumpyFile(path));
  return WithContext(Unpack(arrays), path);
}

absl::Status CopySaved(const Checkpoint& saved, const std::string& name, Tensor target) {
  const auto found = saved.find(name);
  OCTET_REQUIRE(found != saved.end() && found->second.dtype() == target.dtype() &&
                    found->second.size() == target.size(),
                "has no fitting '", name, "'", kResumeRemedy);
  std::memcpy(target.data(), found->second.data(), target.bytes());
  return absl::OkStatus();
}

}  // namespace octet::internal
