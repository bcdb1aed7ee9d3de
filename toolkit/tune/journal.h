// The measurements of a search. A search decides by these alone, so replaying them resumes it.
#ifndef OCTET_TOOLKIT_TUNE_JOURNAL_H_
#define OCTET_TOOLKIT_TUNE_JOURNAL_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/base/status.h"

namespace octet::internal {

// In a team, the file and all values are the leader's.
class Journal {
 public:
  using Values = std::vector<double>;

  // An empty path keeps nothing on disk. A file that belongs to another `subject` is started anew.
  static absl::StatusOr<Journal> Open(const std::string& path, uint64_t subject);

  // The `count` values recorded under `key`, or else those of `measure`, which are then saved.
  absl::StatusOr<Values> Recall(uint64_t key, size_t count,
                                const std::function<absl::StatusOr<Values>()>& measure);

  // Drops all measurements if one of these was recorded with other values. They are then saved
  // with the next measurement.
  absl::Status StartAnewUnless(std::map<uint64_t, Values> premises);

  bool discarded_another() const { return discarded_another_; }
  void Remove() const;

 private:
  absl::Status Parse(std::string_view text);
  std::string Serialize() const;

  std::string path_;
  uint64_t subject_ = 0;
  bool discarded_another_ = false;
  std::map<uint64_t, Values> entries_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_JOURNAL_H_
