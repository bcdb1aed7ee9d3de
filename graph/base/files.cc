#include "graph/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "graph/base/partial_files.h"
#include "graph/base/status.h"

namespace octet::internal {
namespace {

absl::Status SystemError(const std::string& path, std::string_view action) {
  const int code = errno;
  std::string_view remedy = "check the path and its permissions";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG)
    remedy = "free some space or write elsewhere";
  return {absl::ErrnoToStatusCode(code),
          absl::StrCat(path, ": cannot ", action, ": ", std::generic_category().message(code), "; ",
                       remedy)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError(path, "read");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info{};
  if (fstat(descriptor, &info) != 0) return SystemError(path, "read");
  OCTET_REQUIRE(S_ISREG(info.st_mode), path, ": is ",
                S_ISDIR(info.st_mode) ? "a folder" : "a pipe or device", "; name a regular file");
  std::unique_ptr<MappedFile> file(new MappedFile({}));
  if (info.st_size > 0) {
    void* address = mmap(nullptr, info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address == MAP_FAILED) return SystemError(path, "read");
    file->bytes_ = {static_cast<const char*>(address), static_cast<size_t>(info.st_size)};
  }
  OCTET_REQUIRE(!file->bytes_.starts_with("version https://git-lfs"), path,
                ": is a Git LFS pointer, not the file itself; run `git lfs pull`");
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::Release(std::string_view part) const {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t start =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(bytes_.data());
  if (start >= bytes_.size()) return;
  const size_t first = start / page * page;
  const size_t last = std::min(start + part.size(), bytes_.size()) / page * page;
  if (last > first) madvise(const_cast<char*>(bytes_.data()) + first, last - first, MADV_DONTNEED);
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  return std::string(file->bytes());
}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const std::string& path) {
  std::unique_ptr<AtomicFile> file(new AtomicFile);
  file->path_ = path;
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && !S_ISREG(info.st_mode)) {
    // Renaming would replace the device or pipe itself.
    file->descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    std::error_code error;
    if (exists && std::filesystem::is_symlink(path, error)) {
      const auto target = std::filesystem::canonical(path, error);
      if (!error) file->path_ = target;
    }
    const Partial partial = CreatePartialFile(std::filesystem::path(file->path_).parent_path(),
                                              exists ? info.st_mode & 0777 : 0666);
    file->descriptor_ = partial.descriptor;
    if (file->descriptor_ >= 0) file->temporary_path_ = partial.path;
  }
  if (file->descriptor_ < 0) return SystemError(path, "write");
  return file;
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

absl::Status AtomicFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return SystemError(path_, "write");
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (temporary_path_.empty()) return absl::OkStatus();
  if (fsync(descriptor_) != 0 || std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    return SystemError(path_, "write");
  }
  temporary_path_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  OCTET_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  OCTET_RETURN_IF_ERROR(file->Append(bytes));
  return file->Commit();
}

}  // namespace octet::internal
