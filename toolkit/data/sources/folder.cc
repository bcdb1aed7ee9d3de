#include "toolkit/data/sources/folder.h"

#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "graph/base/files.h"
#include "toolkit/data/images/decode.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFolderDepth = 32;

bool HasImageContent(const std::string& path) {
  const auto file = MappedFile::Open(path);
  return file.ok() && IsImageFile((*file)->bytes());
}

bool IsTestSet(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / "input_0.pb", error);
}

class Scanner {
 public:
  absl::Status Scan(const fs::path& folder, const std::string& top_folder, int depth) {
    OCTET_REQUIRE(depth <= kMaxFolderDepth, folder.string(), ": is nested over ", kMaxFolderDepth,
                  " deep; name the folder that holds the data");
    std::error_code error;
    // Links may lead back to a folder that has been seen.
    if (!seen_.insert(fs::canonical(folder, error)).second) return absl::OkStatus();
    if (IsTestSet(folder)) {
      contents_.calls.push_back(folder);
      return absl::OkStatus();
    }
    std::set<std::string> names;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.insert(entry->path().filename());
    }
    OCTET_REQUIRE(!error, folder.string(), ": cannot list: ", error.message(),
                  "; check its permissions");
    for (const std::string& name : names) {
      if (name.starts_with('.') || name == "__MACOSX" || name == "@eaDir") continue;
      if (fs::is_directory(folder / name, error)) {
        if (depth == 0) subfolders_.push_back(name);
        OCTET_RETURN_IF_ERROR(Scan(folder / name, depth == 0 ? name : top_folder, depth + 1));
      } else {
        AddFile(folder / name, top_folder);
      }
    }
    return absl::OkStatus();
  }

  FolderContents Finish() && {
    std::set<std::string> classes(top_folders_.begin(), top_folders_.end());
    for (const std::string& name : subfolders_) {
      if (!folders_with_others_.contains(name)) classes.insert(name);
    }
    if (classes.size() > 1 && !classes.contains(""))
      AssignLabels(top_folders_, subfolders_, contents_.images);
    return std::move(contents_);
  }

 private:
  void AddFile(const std::string& path, const std::string& top_folder) {
    const auto ends_with = [&](std::string_view end) {
      return absl::EndsWithIgnoreCase(path, end);
    };
    if (top_folder.empty() && (ends_with(".npy") || ends_with(".npz") || ends_with(".pb"))) {
      contents_.calls.push_back(path);
    } else if (HasImageExtension(path) || HasImageContent(path)) {
      contents_.images.images.push_back({path});
      contents_.images.files.push_back(path);
      top_folders_.push_back(top_folder);
    } else {
      contents_.others.push_back(path);
      folders_with_others_.insert(top_folder);
    }
  }

  FolderContents contents_;
  std::vector<std::string> top_folders_;  // One per image.
  std::vector<std::string> subfolders_;
  std::set<std::string> folders_with_others_;
  std::set<std::string> seen_;
};

}  // namespace

absl::StatusOr<FolderContents> ScanFolder(const std::string& path) {
  Scanner scanner;
  OCTET_RETURN_IF_ERROR(scanner.Scan(path, "", 0));
  return std::move(scanner).Finish();
}

}  // namespace octet::internal
