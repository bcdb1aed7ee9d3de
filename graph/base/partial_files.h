// Hidden files and folders that hold an output until it is whole. The writer keeps each locked, so
// one without a lock is what a killed process left.
#ifndef OCTET_GRAPH_BASE_PARTIAL_FILES_H_
#define OCTET_GRAPH_BASE_PARTIAL_FILES_H_

#include <sys/types.h>

#include <string>

namespace octet::internal {

struct Partial {
  std::string path;
  int descriptor = -1;  // It holds the lock until the caller closes it. Negative, see errno.
};

// `folder` may be empty, for the current one.
Partial CreatePartialFile(const std::string& folder, mode_t mode);
Partial CreatePartialFolder(const std::string& folder);

void RemoveAbandonedPartials(const std::string& folder);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_PARTIAL_FILES_H_
