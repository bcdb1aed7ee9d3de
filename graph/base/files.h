// Reading files, and writing them whole or not at all. Every error names the file.
#ifndef OCTET_GRAPH_BASE_FILES_H_
#define OCTET_GRAPH_BASE_FILES_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace octet::internal {

// The bytes of a regular file, mapped read-only. Copy what must outlive the load: the mapping
// follows later changes to the file.
class MappedFile {
 public:
  // Refuses a folder, and a Git LFS pointer in place of the real file.
  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // Takes the pages of `part` out of resident memory; reading them again still works.
  void Release(std::string_view part) const;

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}
  std::string_view bytes_;
};

absl::StatusOr<std::string> ReadFile(const std::string& path);

// A file that takes its name, replacing any older one, only at Commit.
class AtomicFile {
 public:
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  absl::Status Append(std::string_view bytes);
  absl::Status Commit();

 private:
  AtomicFile() = default;
  std::string path_;
  std::string temporary_path_;  // Empty once committed, and for a device or pipe.
  int descriptor_ = -1;
};

absl::Status WriteFile(const std::string& path, std::string_view bytes);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_FILES_H_
