// Checks and staging for the files that the toolkit writes.
#ifndef OCTET_TOOLKIT_API_OUTPUT_PATH_H_
#define OCTET_TOOLKIT_API_OUTPUT_PATH_H_

#include <memory>
#include <string>
#include <vector>

#include "graph/base/partial_files.h"
#include "graph/base/status.h"

namespace octet::internal {

// Refuses an output that is one of `inputs`, also through links, or that exists inside a folder
// among them.
absl::Status CheckAreNoInputs(const std::vector<std::string>& outputs,
                              const std::vector<std::string>& inputs);

// The same, and that a file can be written there: to be called before the work starts. It removes
// the partial files that killed runs left beside the output.
absl::Status CheckOutputFile(const std::string& output, const std::vector<std::string>& inputs);

absl::Status CheckOutputsDiffer(const std::vector<std::string>& outputs);

// A hidden folder whose files move to their place only at Commit.
class StagedFolder {
 public:
  static absl::StatusOr<std::unique_ptr<StagedFolder>> Create(const std::string& path);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  ~StagedFolder();

  // Where to write the file of that name.
  std::string PathOf(const std::string& name) const;

  // A new folder appears at once. In an existing one, files of the same names are replaced, unless
  // any of those is among `inputs`.
  absl::Status Commit(const std::vector<std::string>& inputs);

 private:
  StagedFolder() = default;
  std::string path_;
  Partial staging_;
  bool existed_ = false;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_OUTPUT_PATH_H_
