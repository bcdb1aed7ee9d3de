#include "quant/team/shares.h"

#include <algorithm>
#include <numeric>

namespace octet::internal {
namespace {

// Ranks wait for each other once a round, so a round has many items, if their results are small.
constexpr size_t kMostItemsEach = 32;
constexpr size_t kMostRoundBytes = 64 << 20;

class OwnersDataset final : public Dataset {
 public:
  explicit OwnersDataset(std::unique_ptr<Dataset> data) : data_(std::move(data)) {}

  int64_t batch_count() const override { return data_->batch_count(); }
  int64_t sample_count() const override { return data_->sample_count(); }

  absl::StatusOr<Batch> Read(int64_t index) const override {
    Team& team = Team::Current();
    if (team.size() == 1) return data_->Read(index);
    OCTET_ASSIGN_OR_RETURN(Parcel parcel,
                           team.From(team.OwnerOf(index), [&]() -> absl::StatusOr<Parcel> {
                             OCTET_ASSIGN_OR_RETURN(const Batch batch, data_->Read(index));
                             Parcel own;
                             PushBatch(batch, own);
                             return own;
                           }));
    return PopBatch(parcel);
  }

 private:
  std::unique_ptr<Dataset> data_;
};

}  // namespace

absl::Status ShareOut(std::span<const int64_t> batches,
                      absl::FunctionRef<absl::StatusOr<Parcel>(size_t item)> work,
                      absl::FunctionRef<absl::Status(size_t item, Parcel result)> take) {
  Team& team = Team::Current();
  if (team.size() == 1) {
    for (size_t item = 0; item < batches.size(); ++item) {
      OCTET_ASSIGN_OR_RETURN(Parcel result, work(item));
      OCTET_RETURN_IF_ERROR(take(item, std::move(result)));
    }
    return absl::OkStatus();
  }
  return team.Together([&]() -> absl::Status {
    const size_t ranks = team.size();
    for (size_t first = 0, each = 1; first < batches.size();) {
      const size_t end = std::min(first + each * ranks, batches.size());
      Parcel own;
      for (size_t item = first; item < end; ++item) {
        if (!team.Owns(batches[item])) continue;
        const TeamScope alone;
        OCTET_ASSIGN_OR_RETURN(const Parcel result, work(item));
        own.push_back(TextTensor(Pack(result)));
      }
      OCTET_ASSIGN_OR_RETURN(const std::vector<Parcel> all, team.Exchange(std::move(own)));
      std::vector<size_t> taken(ranks);
      size_t largest = 1;
      for (; first < end; ++first) {
        const int owner = team.OwnerOf(batches[first]);
        const Tensor& packed = all[owner][taken[owner]++];
        largest = std::max(largest, packed.bytes());
        OCTET_RETURN_IF_ERROR(take(first, Unpack({packed.data<char>(), packed.bytes()})));
      }
      each = std::clamp<size_t>(kMostRoundBytes / largest / ranks, 1, kMostItemsEach);
    }
    return absl::OkStatus();
  });
}

absl::Status ShareBatches(
    const Dataset& data, std::span<const int64_t> batches,
    absl::FunctionRef<absl::StatusOr<Parcel>(int64_t index, const Batch& batch)> work,
    absl::FunctionRef<absl::Status(int64_t index, const Batch& batch, Parcel result)> take) {
  return ShareOut(
      batches,
      [&](size_t item) -> absl::StatusOr<Parcel> {
        OCTET_ASSIGN_OR_RETURN(Batch batch, data.Read(batches[item]));
        OCTET_ASSIGN_OR_RETURN(Parcel result, work(batches[item], batch));
        PushBatch(WithoutFloats(std::move(batch)), result);
        return result;
      },
      [&](size_t item, Parcel result) {
        const Batch batch = PopBatch(result);
        return take(batches[item], batch, std::move(result));
      });
}

Batch WithoutFloats(Batch batch) {
  for (Tensor& input : batch.inputs) {
    if (IsFloat(input.dtype())) input = Placeholder(input.dtype(), input.shape());
  }
  return batch;
}

std::vector<int64_t> FirstIndices(int64_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::unique_ptr<Dataset> ReadByOwners(std::unique_ptr<Dataset> data) {
  return std::make_unique<OwnersDataset>(std::move(data));
}

}  // namespace octet::internal
