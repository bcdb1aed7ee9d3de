#include "toolkit/api/output_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "graph/base/files.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const std::string& path, const std::error_code& error) {
  return absl::UnavailableError(absl::StrCat(path, ": cannot write the folder: ", error.message(),
                                             "; check the path and its permissions"));
}

// The same for all links to a file.
using Identity = std::pair<dev_t, ino_t>;

std::optional<Identity> IdentityOf(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return std::nullopt;
  return Identity(info.st_dev, info.st_ino);
}

fs::path Resolved(const std::string& path) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

}  // namespace

absl::Status CheckAreNoInputs(const std::vector<std::string>& outputs,
                              const std::vector<std::string>& inputs) {
  std::map<Identity, std::string> claims;
  for (const std::string& output : outputs) {
    OCTET_REQUIRE(!output.empty(), "the output path is empty; name a file");
    std::error_code error;
    const fs::path existing = fs::canonical(output, error);
    for (fs::path place = existing; place.has_relative_path(); place = place.parent_path()) {
      if (const std::optional<Identity> identity = IdentityOf(place))
        claims.emplace(*identity, output + (place == existing ? ": is " : ": is part of "));
    }
  }
  for (size_t i = 0; i < inputs.size() && !claims.empty(); ++i) {
    const std::optional<Identity> identity = IdentityOf(inputs[i]);
    OCTET_REQUIRE(!identity || !claims.contains(*identity), claims[*identity], "the input ",
                  inputs[i], ", which is never overwritten; write elsewhere");
  }
  return absl::OkStatus();
}

absl::Status CheckOutputFile(const std::string& output, const std::vector<std::string>& inputs) {
  OCTET_RETURN_IF_ERROR(CheckAreNoInputs({output}, inputs));
  // Opening a pipe and closing it again would end its reader.
  if (std::error_code error; fs::is_fifo(output, error)) return absl::OkStatus();
  RemoveAbandonedPartials(Resolved(output).parent_path());
  return AtomicFile::Create(output).status();
}

absl::Status CheckOutputsDiffer(const std::vector<std::string>& outputs) {
  std::set<fs::path> places;
  for (const std::string& output : outputs) {
    OCTET_REQUIRE(places.insert(Resolved(output)).second, output,
                  ": is named for two outputs; choose two files");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<StagedFolder>> StagedFolder::Create(const std::string& path) {
  std::unique_ptr<StagedFolder> folder(new StagedFolder);
  const fs::path target =
      fs::path(path).has_filename() ? fs::path(path) : fs::path(path).parent_path();
  std::error_code error;
  folder->path_ = target;
  folder->existed_ = fs::exists(target, error);
  OCTET_REQUIRE(
      !folder->existed_ || fs::is_directory(target, error), path,
      ": is a file, but a folder of calls gives a folder; name a folder, or an .npz file");
  RemoveAbandonedPartials(target.parent_path());
  RemoveAbandonedPartials(target);
  folder->staging_ = CreatePartialFolder(folder->existed_ ? target : target.parent_path());
  if (folder->staging_.descriptor < 0) return CannotWrite(path, {errno, std::generic_category()});
  return folder;
}

StagedFolder::~StagedFolder() {
  if (staging_.descriptor < 0) return;
  std::error_code error;
  fs::remove_all(staging_.path, error);
  close(staging_.descriptor);
}

std::string StagedFolder::PathOf(const std::string& name) const {
  return fs::path(staging_.path) / name;
}

absl::Status StagedFolder::Commit(const std::vector<std::string>& inputs) {
  std::error_code error;
  if (existed_) {
    const std::vector<fs::path> files(fs::directory_iterator(staging_.path, error), {});
    std::vector<std::string> places;
    places.reserve(files.size());
    for (const fs::path& file : files) places.push_back(path_ / file.filename());
    OCTET_RETURN_IF_ERROR(CheckAreNoInputs(places, inputs));
    for (size_t i = 0; i < files.size() && !error; ++i) fs::rename(files[i], places[i], error);
  } else {
    fs::rename(staging_.path, path_, error);
  }
  return error ? CannotWrite(path_, error) : absl::OkStatus();
}

}  // namespace octet::internal
