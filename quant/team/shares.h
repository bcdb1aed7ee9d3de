// Dealing out the batches of a data set to the ranks of the current team.
#ifndef OCTET_QUANT_TEAM_SHARES_H_
#define OCTET_QUANT_TEAM_SHARES_H_

#include <memory>
#include <span>

#include "quant/team/team.h"

namespace octet::internal {

// `batches` gives the batch that each item needs. That batch's owner does `work` for the item, as a
// team of one. Every rank then gets all results through `take`, in order. So sums are the same for
// any number of ranks.
absl::Status ShareOut(std::span<const int64_t> batches,
                      absl::FunctionRef<absl::StatusOr<Parcel>(size_t item)> work,
                      absl::FunctionRef<absl::Status(size_t item, Parcel result)> take);

// The same, and it reads the batches. `take` gets them WithoutFloats.
absl::Status ShareBatches(
    const Dataset& data, std::span<const int64_t> batches,
    absl::FunctionRef<absl::StatusOr<Parcel>(int64_t index, const Batch& batch)> work,
    absl::FunctionRef<absl::Status(int64_t index, const Batch& batch, Parcel result)> take);

// With placeholders for the float inputs, which are large, and which no score reads.
Batch WithoutFloats(Batch batch);

// 0, 1 and so on, below `count`.
std::vector<int64_t> FirstIndices(int64_t count);

// A data set whose batches only their owners read. Within a team, all ranks must ask for a batch
// together.
std::unique_ptr<Dataset> ReadByOwners(std::unique_ptr<Dataset> data);

}  // namespace octet::internal

#endif  // OCTET_QUANT_TEAM_SHARES_H_
