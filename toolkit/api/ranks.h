// Where a public function becomes the work of a team.
#ifndef OCTET_TOOLKIT_API_RANKS_H_
#define OCTET_TOOLKIT_API_RANKS_H_

#include "engine/api/boundary.h"
#include "quant/team/team.h"

namespace octet::internal {

// Runs `work` in the team of the MPI job if `distributed`, and otherwise in a team of one. It
// replaces a default number of `threads` by this rank's.
absl::Status InTeam(bool distributed, int& threads, absl::FunctionRef<absl::Status()> work);

// The same at the boundary, for work that returns a StatusOr.
template <typename Work>
auto ResultOfTeam(bool distributed, int& threads, const Work& work) {
  return AtBoundary([&] {
    decltype(work()) result;
    const absl::Status status =
        InTeam(distributed, threads, [&] { return (result = work()).status(); });
    if (!status.ok()) result = status;
    return result;
  });
}

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_RANKS_H_
