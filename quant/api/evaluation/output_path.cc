#include "quant/api/evaluation/output_path.h"

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <set>

#include "graph/base/files.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const std::string& path, const std::error_code& error) {
  return absl::UnavailableError(absl::StrCat(path, ": cannot write the folder: ", error.message(),
                                             "; check the path and its permissions"));
}

}  // namespace

absl::Status CheckIsNoInput(const std::string& output, const std::vector<std::string>& inputs) {
  OCTET_REQUIRE(!output.empty(), "the output path is empty; name a file");
  std::error_code error;
  const fs::path existing = fs::canonical(output, error);
  for (const std::string& input : inputs) {
    for (fs::path place = existing; place.has_relative_path(); place = place.parent_path()) {
      OCTET_REQUIRE(!fs::equivalent(place, input, error), output, ": is ",
                    place == existing ? "" : "part of ", "the input ", input,
                    ", which is never overwritten; write elsewhere");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOutputFile(const std::string& output, const std::vector<std::string>& inputs) {
  OCTET_RETURN_IF_ERROR(CheckIsNoInput(output, inputs));
  // Opening a pipe and closing it again would end its reader.
  if (std::error_code error; fs::is_fifo(output, error)) return absl::OkStatus();
  return AtomicFile::Create(output).status();
}

absl::Status CheckOutputFiles(const std::vector<std::string>& outputs,
                              const std::vector<std::string>& inputs) {
  std::set<fs::path> places;
  for (const std::string& output : outputs) {
    if (output.empty() && !places.empty()) continue;
    OCTET_RETURN_IF_ERROR(CheckOutputFile(output, inputs));
    OCTET_REQUIRE(places.insert(fs::weakly_canonical(fs::absolute(output))).second, output,
                  ": is named for two outputs; choose two files");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<StagedFolder>> StagedFolder::Create(const std::string& path) {
  static std::atomic<int> serial = 0;
  std::unique_ptr<StagedFolder> folder(new StagedFolder);
  const fs::path target =
      fs::path(path).has_filename() ? fs::path(path) : fs::path(path).parent_path();
  std::error_code error;
  folder->path_ = target;
  folder->existed_ = fs::exists(target, error);
  OCTET_REQUIRE(
      !folder->existed_ || fs::is_directory(target, error), path,
      ": is a file, but a folder of calls gives a folder; name a folder, or an .npz file");
  const fs::path staging = (folder->existed_ ? target : target.parent_path()) /
                           absl::StrCat(".octet-", getpid(), "-folder-", serial++, ".partial");
  fs::remove_all(staging, error);
  if (!fs::create_directory(staging, error)) return CannotWrite(path, error);
  folder->staging_ = staging;
  return folder;
}

StagedFolder::~StagedFolder() {
  std::error_code error;
  if (!staging_.empty()) fs::remove_all(staging_, error);
}

std::string StagedFolder::PathOf(const std::string& name) const {
  return fs::path(staging_) / name;
}

absl::Status StagedFolder::Commit() {
  std::error_code error;
  if (existed_) {
    const std::vector<fs::path> files(fs::directory_iterator(staging_, error), {});
    for (size_t i = 0; i < files.size() && !error; ++i)
      fs::rename(files[i], path_ / files[i].filename(), error);
  } else {
    fs::rename(staging_, path_, error);
  }
  return error ? CannotWrite(path_, error) : absl::OkStatus();
}

}  // namespace octet::internal
