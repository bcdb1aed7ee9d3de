#include "toolkit/api/ranks.h"

#include "octet/distributed.h"
#include "toolkit/mpi/job.h"

namespace octet {

absl::Status internal::InTeam(bool distributed, int& threads,
                              absl::FunctionRef<absl::Status()> work) {
  // The caller may be a callback of distributed work.
  const TeamScope alone;
  if (!distributed) return work();
  OCTET_ASSIGN_OR_RETURN(MpiJob * job, JoinMpiJob());
  if (threads == 0) threads = job->threads;
  const TeamScope scope(job->team);
  return job->team.Together(work);
}

Result<Rank> JoinJob() {
  return internal::AtBoundary([]() -> absl::StatusOr<Rank> {
    OCTET_ASSIGN_OR_RETURN(const internal::MpiJob* job, internal::JoinMpiJob());
    return Rank{job->team.rank(), job->team.size()};
  });
}

Result<void> ShareOutcome(const Result<void>& own) {
  int threads = 0;
  return internal::AtBoundary([&] {
    return internal::InTeam(
        true, threads, [&] { return own ? absl::OkStatus() : internal::ToStatus(own.error()); });
  });
}

}  // namespace octet
