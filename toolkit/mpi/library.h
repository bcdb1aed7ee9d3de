// Finding the MPI library that belongs to the launcher of this process.
#ifndef OCTET_TOOLKIT_MPI_LIBRARY_H_
#define OCTET_TOOLKIT_MPI_LIBRARY_H_

#include <string>

#include "graph/base/status.h"

namespace octet::internal {

enum class MpiFamily { kUnknown, kMpich, kOpenMpi };

// What the environment tells of the program that started this process.
struct Launcher {
  MpiFamily family = MpiFamily::kUnknown;
  int ranks = 0;  // 0 if it does not say.
};
Launcher FindLauncher();

struct MpiLibrary {
  void* handle = nullptr;  // Never closed.
  std::string path;
  MpiFamily family = MpiFamily::kUnknown;
};
// The one that OCTET_MPI_LIBRARY names, or else the first of: one that the process has loaded, the
// one beside the launcher, and the system's. An error names what is missing or does not match.
absl::StatusOr<MpiLibrary> LoadMpi(const Launcher& launcher);

inline constexpr char kMpiRemedy[] =
    "; set OCTET_MPI_LIBRARY to the libmpi.so that was installed with the launcher";

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_MPI_LIBRARY_H_
