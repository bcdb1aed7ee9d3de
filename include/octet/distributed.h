// Working as one of the ranks of an MPI job. docs/distributed.md gives the rules.
//
// Set `distributed` in the options of Quantize, Evaluate, Tune or Train, and make the same calls on
// every rank. Nothing here is needed for that.
#ifndef OCTET_DISTRIBUTED_H_
#define OCTET_DISTRIBUTED_H_

#include "octet/result.h"

namespace octet {

struct Rank {
  int index = 0;  // Rank 0 alone writes files.
  int count = 1;
};

// Loads MPI and joins the job that started this process, on the first call. A host that uses MPI
// itself initializes it first, and finalizes it last; otherwise Octet does both.
OCTET_API Result<Rank> JoinJob();

// Every rank calls it with how its own work went, and gets the first failure among them.
OCTET_API Result<void> ShareOutcome(const Result<void>& own);

}  // namespace octet

#endif  // OCTET_DISTRIBUTED_H_
