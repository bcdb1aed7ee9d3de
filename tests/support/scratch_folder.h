// An empty folder, named after the running test.
#ifndef OCTET_TESTS_SUPPORT_SCRATCH_FOLDER_H_
#define OCTET_TESTS_SUPPORT_SCRATCH_FOLDER_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "graph/base/files.h"
#include "tests/support/status.h"

namespace octet::internal {

class ScratchFolder {
 public:
  ScratchFolder() {
    const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
    root_ = std::filesystem::path(testing::TempDir()) / test->test_suite_name() / test->name();
    std::filesystem::remove_all(root_);
    std::filesystem::create_directories(root_);
  }

  std::string Path(std::string_view name = "") const { return root_ / name; }

  // Makes the folders on the way, and returns the file's path.
  std::string Write(std::string_view name, std::string_view bytes) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    Must(WriteFile(Path(name), bytes));
    return Path(name);
  }

 private:
  std::filesystem::path root_;
};

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_SCRATCH_FOLDER_H_
