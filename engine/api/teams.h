// Keeps the threads of all models in the process within its CPUs.
#ifndef OCTET_ENGINE_API_TEAMS_H_
#define OCTET_ENGINE_API_TEAMS_H_

#include "absl/functional/function_ref.h"

namespace octet::internal {

// Calls `run`, which uses `threads` OpenMP threads and must not throw, once that many CPUs are not
// used by other such calls. Callers take turns in the order of their arrival.
//
// OpenMP keeps a team of threads for every thread that ever led one. So only the first caller
// leads its own; the runs of other threads are led by a few threads kept for that.
void RunOnTeam(int threads, absl::FunctionRef<void()> run);

}  // namespace octet::internal

#endif  // OCTET_ENGINE_API_TEAMS_H_
