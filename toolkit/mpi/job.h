// The MPI job that started this process.
#ifndef OCTET_TOOLKIT_MPI_JOB_H_
#define OCTET_TOOLKIT_MPI_JOB_H_

#include "quant/team/team.h"

namespace octet::internal {

struct MpiJob {
  Team team;
  int threads;  // This rank's part of the CPUs that it shares with others.
};

// Joins on the first call, and leaves when the process ends.
absl::StatusOr<MpiJob*> JoinMpiJob();

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_MPI_JOB_H_
