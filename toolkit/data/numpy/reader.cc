#include "toolkit/data/numpy/reader.h"

#include <algorithm>
#include <mutex>

#include "graph/base/files.h"
#include "toolkit/data/numpy/npy.h"
#include "zip.h"

namespace octet::internal {
namespace {

constexpr int64_t kMaxArrays = 1000;
// Together, an archive's members may expand to the larger of these two.
constexpr uint64_t kFreeExpansionBytes = uint64_t{1} << 30;
constexpr uint64_t kMaxExpansionRatio = 200;

bool IsZip(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

absl::Status Damaged(std::string_view cause) {
  return Invalid("is damaged or cut short (", cause, "); copy or save it again");
}

struct Archive {
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
  std::mutex mutex;  // The members share one file position.
};

// One member. A compressed one can only go forward, or start again.
class Member {
 public:
  Member(std::shared_ptr<Archive> archive, const zip_stat_t& info)
      : archive_(std::move(archive)),
        index_(info.index),
        size_(info.size),
        stored_(info.comp_method == ZIP_CM_STORE) {}

  absl::Status Read(uint64_t offset, std::span<char> target) {
    const std::scoped_lock lock(archive_->mutex);
    if (!file_ || (offset < position_ && !stored_)) OCTET_RETURN_IF_ERROR(Open());
    if (stored_ && offset != position_) {
      if (zip_fseek(file_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0) return Fail();
      position_ = offset;
    }
    OCTET_RETURN_IF_ERROR(SkipTo(offset));
    return ReadNext(target);
  }

  // libzip compares the checksum on reaching the end.
  absl::Status Verify() {
    OCTET_RETURN_IF_ERROR(Open());
    OCTET_RETURN_IF_ERROR(SkipTo(size_));
    char extra = 0;
    if (zip_fread(file_.get(), &extra, 1) != 0) return Fail();
    file_.reset();
    return absl::OkStatus();
  }

 private:
  absl::Status Open() {
    file_.reset(zip_fopen_index(archive_->zip.get(), index_, 0));
    position_ = 0;
    return file_ ? absl::OkStatus() : Damaged(zip_strerror(archive_->zip.get()));
  }

  absl::Status Fail() {
    const bool has_cause = zip_error_code_zip(zip_file_get_error(file_.get())) != ZIP_ER_OK;
    absl::Status status = Damaged(has_cause ? zip_file_strerror(file_.get()) : "wrong length");
    file_.reset();
    return status;
  }

  absl::Status ReadNext(std::span<char> target) {
    if (zip_fread(file_.get(), target.data(), target.size()) != std::ssize(target)) return Fail();
    position_ += target.size();
    return absl::OkStatus();
  }

  absl::Status SkipTo(uint64_t offset) {
    std::vector<char> ignored(std::min<uint64_t>(offset - position_, 1 << 18));
    while (position_ < offset) {
      OCTET_RETURN_IF_ERROR(
          ReadNext({ignored.data(), std::min(ignored.size(), offset - position_)}));
    }
    return absl::OkStatus();
  }

  std::shared_ptr<Archive> archive_;
  uint64_t index_;
  uint64_t size_;
  bool stored_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, zip_fclose};
  uint64_t position_ = 0;
};

absl::StatusOr<std::vector<zip_stat_t>> ListArrays(zip_t* zip, uint64_t file_size) {
  const int64_t count = zip_get_num_entries(zip, 0);
  OCTET_REQUIRE(count <= kMaxArrays, "has ", count, " members, over the limit of ", kMaxArrays,
                "; save one array for each input");
  uint64_t room = std::max(kFreeExpansionBytes, file_size * kMaxExpansionRatio);
  std::vector<zip_stat_t> members;
  for (int64_t index = 0; index < count; ++index) {
    zip_stat_t info;
    if (zip_stat_index(zip, index, 0, &info) != 0) return Damaged(zip_strerror(zip));
    const std::string_view name = info.name;
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    OCTET_REQUIRE(info.size <= room, "expands more than ", kMaxExpansionRatio,
                  " times, which is over the limit; save it without compression");
    room -= info.size;
    members.push_back(info);
  }
  OCTET_REQUIRE(!members.empty(), "has no arrays; save the data with numpy.savez");
  return members;
}

absl::StatusOr<std::vector<Array>> OpenNpz(const std::string& path, uint64_t file_size) {
  const auto archive = std::make_shared<Archive>();
  archive->zip.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
  if (!archive->zip) return Damaged("no readable zip directory");
  OCTET_ASSIGN_OR_RETURN(const auto members, ListArrays(archive->zip.get(), file_size));
  std::vector<Array> arrays;
  for (const zip_stat_t& info : members) {
    const auto member = std::make_shared<Member>(archive, info);
    OCTET_RETURN_IF_ERROR(member->Verify());
    const std::string name(info.name, std::strlen(info.name) - std::strlen(".npy"));
    OCTET_ASSIGN_OR_RETURN(
        arrays.emplace_back(),
        WithContext(OpenNpy(name, {info.size, std::bind_front(&Member::Read, member)}), info.name));
  }
  return arrays;
}

absl::StatusOr<std::vector<Array>> OpenMapped(const std::string& path,
                                              const std::shared_ptr<MappedFile>& file) {
  const std::string_view bytes = file->bytes();
  OCTET_REQUIRE(!bytes.empty(), "is empty; save the data again");
  if (IsZip(bytes)) return OpenNpz(path, bytes.size());
  const auto read = [file](uint64_t offset, std::span<char> target) {
    const std::string_view part = file->bytes().substr(offset, target.size());
    std::ranges::copy(part, target.begin());
    file->Release(part);
    return absl::OkStatus();
  };
  OCTET_ASSIGN_OR_RETURN(Array array, OpenNpy("arr_0", {bytes.size(), read}));
  return std::vector{std::move(array)};
}

}  // namespace

bool IsNumpyFile(std::string_view start) { return start.starts_with(kNpyMagic) || IsZip(start); }

absl::StatusOr<std::vector<Array>> OpenNumpyFile(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const std::shared_ptr<MappedFile> file, MappedFile::Open(path));
  return WithContext(OpenMapped(path, file), path);
}

}  // namespace octet::internal
