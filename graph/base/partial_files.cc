#include "graph/base/partial_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".octet-";
constexpr std::string_view kSuffix = ".partial";
constexpr int kOpenFlags = O_NOFOLLOW | O_CLOEXEC;

bool IsPartialName(std::string_view name) {
  return absl::ConsumePrefix(&name, kPrefix) && absl::ConsumeSuffix(&name, kSuffix) &&
         name.find_first_not_of("0123456789") == name.find('-') && !name.ends_with('-') &&
         name.find('-') != std::string_view::npos;
}

Partial Create(const std::string& folder, absl::FunctionRef<int(const char*)> make) {
  static std::atomic<int> serial = 0;
  while (true) {
    Partial partial{fs::path(folder) / absl::StrCat(kPrefix, getpid(), "-", serial++, kSuffix)};
    partial.descriptor = make(partial.path.c_str());
    if (partial.descriptor < 0 && errno == EEXIST) continue;
    if (partial.descriptor < 0) return partial;
    // Until it is locked, another process may take it for abandoned. Without locks, none does.
    const bool taken = flock(partial.descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && access(partial.path.c_str(), F_OK) == 0) return partial;
    close(partial.descriptor);
  }
}

}  // namespace

Partial CreatePartialFile(const std::string& folder, mode_t mode) {
  return Create(folder, [mode](const char* path) {
    return open(path, O_WRONLY | O_CREAT | O_EXCL | kOpenFlags, mode);
  });
}

Partial CreatePartialFolder(const std::string& folder) {
  return Create(folder, [](const char* path) {
    return mkdir(path, 0777) == 0 ? open(path, O_RDONLY | O_DIRECTORY | kOpenFlags) : -1;
  });
}

void RemoveAbandonedPartials(const std::string& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (!IsPartialName(entry->path().filename().native())) continue;
    const int descriptor = open(entry->path().c_str(), O_RDONLY | O_NONBLOCK | kOpenFlags);
    if (descriptor < 0) continue;
    if (std::error_code ignored; flock(descriptor, LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry->path(), ignored);
    close(descriptor);
  }
}

}  // namespace octet::internal
