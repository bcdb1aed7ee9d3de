#include "toolkit/data/numpy/writer.h"

#include <algorithm>
#include <list>
#include <map>

#include "graph/base/files.h"
#include "toolkit/data/numpy/npy.h"
#include "zip.h"

namespace octet::internal {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;
constexpr uint16_t kFirstDayOf1980 = 0x21;

// The bytes of an .npy file, a few rows at a time.
class NpyStream {
 public:
  static absl::StatusOr<NpyStream> Open(const Array& array) {
    NpyStream stream(array);
    OCTET_ASSIGN_OR_RETURN(stream.header_, NpyHeader(stream.dtype_, array.shape));
    return stream;
  }

  uint64_t size() const { return header_.size() + row_bytes_ * array_.rows(); }

  // At most so many of the next bytes, valid until the next call; none at the end.
  absl::StatusOr<std::string_view> Next(size_t most = SIZE_MAX) {
    if (!std::exchange(started_, true)) rest_ = header_;
    if (rest_.empty()) {
      piece_ = {};
      if (row_bytes_ == 0 || next_row_ == array_.rows()) return std::string_view();
      const int64_t count = std::min(CeilDiv(kPieceBytes, row_bytes_), array_.rows() - next_row_);
      OCTET_ASSIGN_OR_RETURN(const Tensor rows, array_.read_rows(next_row_, count));
      next_row_ += count;
      piece_ = Cast(rows, dtype_);
      rest_ = {piece_.data<char>(), piece_.bytes()};
    }
    const std::string_view bytes = rest_.substr(0, most);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

 private:
  explicit NpyStream(const Array& array)
      : array_(array),
        dtype_(array.dtype == DType::kBFloat16 ? DType::kFloat32 : array.dtype),
        row_bytes_(Product(array.shape, 1) * static_cast<int64_t>(SizeOf(dtype_))) {}

  const Array& array_;
  DType dtype_;
  int64_t row_bytes_;
  std::string header_;
  bool started_ = false;
  int64_t next_row_ = 0;
  Tensor piece_;
  std::string_view rest_;
};

// Gives libzip an array's bytes.
struct Member {
  NpyStream stream;
  absl::Status& failure;

  static zip_int64_t Answer(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    Member& member = *static_cast<Member*>(self);
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_ERROR) return -1;
    if (command == ZIP_SOURCE_STAT) {
      static_cast<zip_stat_t*>(data)->size = member.stream.size();
      static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
    }
    if (command != ZIP_SOURCE_READ) return 0;
    const absl::StatusOr<std::string_view> bytes = member.stream.Next(length);
    member.failure.Update(bytes.status());
    return bytes.ok() ? static_cast<zip_int64_t>(bytes->copy(static_cast<char*>(data), length))
                      : -1;
  }
};

// Takes libzip's bytes. libzip goes back to complete each member's header, which a pipe cannot. So
// a rehearsal without a file notes those corrections, and the real run writes them at once.
struct Output {
  AtomicFile* file;
  std::map<uint64_t, std::string>& corrections;  // By position.
  absl::Status failure;
  uint64_t position = 0;
  uint64_t end = 0;

  void Write(std::string_view bytes) {
    if (position < end) {
      corrections[position] = bytes;
    } else if (file != nullptr) {
      const auto found = corrections.find(position);
      failure.Update(file->Append(found == corrections.end() ? bytes : found->second));
    }
    position += bytes.size();
    end = std::max(end, position);
  }

  static zip_int64_t Answer(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    Output& output = *static_cast<Output*>(self);
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_WRITABLE;
    if (command == ZIP_SOURCE_ERROR) return -1;
    if (command == ZIP_SOURCE_TELL_WRITE) return static_cast<zip_int64_t>(output.position);
    if (command == ZIP_SOURCE_SEEK_WRITE)
      output.position =
          zip_source_seek_compute_offset(output.position, output.end, data, length, nullptr);
    if (command != ZIP_SOURCE_WRITE || length == 0) return 0;
    output.Write({static_cast<const char*>(data), length});
    return output.failure.ok() ? static_cast<zip_int64_t>(length) : -1;
  }
};

absl::Status Zip(const std::string& path, std::span<const Array> arrays, Output output) {
  std::list<Member> members;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      zip_open_from_source(zip_source_function_create(Output::Answer, &output, nullptr),
                           ZIP_CREATE | ZIP_TRUNCATE, nullptr),
      zip_discard);
  if (!zip) throw std::bad_alloc();
  bool is_fine =
      zip_set_archive_flag(zip.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) == 0;
  for (const Array& array : arrays) {
    OCTET_ASSIGN_OR_RETURN(NpyStream stream, NpyStream::Open(array));
    members.push_back({std::move(stream), output.failure});
    zip_source_t* source = zip_source_function(zip.get(), Member::Answer, &members.back());
    const zip_int64_t index =
        zip_file_add(zip.get(), (array.name + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    is_fine = is_fine && index >= 0 &&
              zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) == 0 &&
              zip_file_set_dostime(zip.get(), index, 0, kFirstDayOf1980, 0) == 0;
  }
  if (is_fine && zip_close(zip.get()) == 0) {
    std::ignore = zip.release();  // Closing has freed it.
    return absl::OkStatus();
  }
  OCTET_RETURN_IF_ERROR(output.failure);
  return Invalid(path, ": cannot be written as a zip file (", zip_strerror(zip.get()),
                 "); give the arrays short, distinct names");
}

}  // namespace

absl::Status WriteNpy(const std::string& path, const Array& array) {
  OCTET_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  OCTET_ASSIGN_OR_RETURN(NpyStream stream, NpyStream::Open(array));
  while (true) {
    OCTET_ASSIGN_OR_RETURN(const std::string_view bytes, stream.Next());
    if (bytes.empty()) return file->Commit();
    OCTET_RETURN_IF_ERROR(file->Append(bytes));
  }
}

absl::Status WriteNpz(const std::string& path, std::span<const Array> arrays) {
  OCTET_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  std::map<uint64_t, std::string> corrections;
  OCTET_RETURN_IF_ERROR(Zip(path, arrays, {nullptr, corrections}));
  OCTET_RETURN_IF_ERROR(Zip(path, arrays, {file.get(), corrections}));
  return file->Commit();
}

}  // namespace octet::internal
