#include "quant/calibration/samples.h"

#include <algorithm>
#include <map>
#include <utility>

#include "kernels/portable/random.h"
#include "quant/calibration/statistics.h"
#include "quant/samples/array.h"
#include "quant/team/shares.h"

namespace octet::internal {
namespace {

bool CanSplit(const Batch& batch, std::span<const Port> inputs) {
  if (batch.samples < 2 || batch.padding > 0) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (batch.inputs[i].rank() == 0) continue;
    const auto& declared = inputs[i].shape;
    if (batch.inputs[i].shape()[0] != batch.samples || (declared && declared->front() >= 0))
      return false;
  }
  return true;
}

Batch RowOf(const Batch& batch, int64_t row) {
  if (row < 0) return batch;
  Batch call{.first_sample = batch.first_sample + row, .source = batch.source};
  for (const Tensor& input : batch.inputs) call.inputs.push_back(SliceRows(input, row, 1));
  return call;
}

uint64_t HashOf(const Batch& call) {
  uint64_t hash = 0;
  for (const Tensor& input : call.inputs) hash = HashTensor(input, hash);
  return hash;
}

std::pair<int64_t, int64_t> PlaceOf(const Sample& sample) { return {sample.batch, sample.row}; }

}  // namespace

absl::StatusOr<Samples> Samples::List(const Dataset& data, std::span<const Port> inputs,
                                      const Workspace& workspace) {
  std::vector<Sample> samples;
  // A batch that is split has several hashes.
  const auto hash = [&](size_t index) -> absl::StatusOr<Parcel> {
    OCTET_ASSIGN_OR_RETURN(const Batch batch, data.Read(index));
    if (!CanSplit(batch, inputs)) return Parcel{MakeScalar(HashOf(batch))};
    std::vector<uint64_t> hashes(batch.samples);
    for (int64_t row = 0; row < batch.samples; ++row) hashes[row] = HashOf(RowOf(batch, row));
    return Parcel{MakeVector(hashes)};
  };
  OCTET_RETURN_IF_ERROR(
      ShareOut(FirstIndices(data.batch_count()), hash, [&](int64_t index, const Parcel& result) {
        const std::span<const uint64_t> hashes = result[0].values<uint64_t>();
        for (int64_t row = 0; row < std::ssize(hashes); ++row)
          samples.push_back({hashes[row], index, hashes.size() > 1 ? row : -1});
        return workspace.Report("Reading data", index + 1, data.batch_count());
      }));
  OCTET_REQUIRE(!samples.empty(), "the calibration data has no samples");
  std::ranges::stable_sort(samples, {}, &Sample::hash);
  return Samples(data, std::move(samples));
}

Samples Samples::Subset(int64_t first, int64_t count) const {
  first = std::min(first, size());
  const auto begin = samples_.begin() + first;
  return {*data_, {begin, begin + std::min(count, size() - first)}};
}

absl::Status Samples::ForEachInFileOrder(const Visitor& visit) const {
  std::vector<Sample> ordered = samples_;
  std::ranges::sort(ordered, {}, PlaceOf);
  Batch batch;
  for (size_t i = 0; i < ordered.size(); ++i) {
    if (i == 0 || ordered[i].batch != ordered[i - 1].batch) {
      OCTET_ASSIGN_OR_RETURN(batch, data_->Read(ordered[i].batch));
    }
    RestartRandomDraws(ordered[i].hash);
    OCTET_RETURN_IF_ERROR(visit(RowOf(batch, ordered[i].row), ordered[i]));
  }
  return absl::OkStatus();
}

absl::Status Samples::ForEachInHashOrder(const Visitor& visit) const {
  // Going back in a compressed file starts it again, so several samples are fetched in one pass.
  constexpr int64_t kHeldAtOnce = 8;
  for (int64_t first = 0; first < size(); first += kHeldAtOnce) {
    const Samples chunk = Subset(first, kHeldAtOnce);
    std::map<std::pair<int64_t, int64_t>, Batch> held;
    OCTET_RETURN_IF_ERROR(chunk.ForEachInFileOrder([&](const Batch& call, const Sample& sample) {
      for (Tensor& input : (held[PlaceOf(sample)] = call).inputs) input = Clone(input);
      return absl::OkStatus();
    }));
    for (const Sample& sample : chunk.samples_) {
      RestartRandomDraws(sample.hash);
      OCTET_RETURN_IF_ERROR(visit(held[PlaceOf(sample)], sample));
    }
  }
  return absl::OkStatus();
}

absl::Status Samples::ForEachOwn(const Visitor& visit) const {
  const Team& team = Team::Current();
  Samples own = *this;
  std::erase_if(own.samples_, [&](const Sample& sample) { return !team.Owns(sample.batch); });
  const TeamScope alone;
  return own.ForEachInFileOrder(visit);
}

absl::Status Samples::Share(
    const std::function<absl::StatusOr<Parcel>(const Batch& call, const Sample& sample)>& work,
    const std::function<void(const Batch& call, const Sample& sample, const Parcel& result)>& take)
    const {
  std::vector<Sample> ordered = samples_;
  std::ranges::sort(ordered, {}, PlaceOf);
  std::vector<int64_t> batches(ordered.size());
  std::ranges::transform(ordered, batches.begin(), &Sample::batch);
  int64_t last_read = -1;
  Batch batch;
  return ShareOut(
      batches,
      [&](size_t item) -> absl::StatusOr<Parcel> {
        const Sample& sample = ordered[item];
        if (std::exchange(last_read, sample.batch) != sample.batch) {
          OCTET_ASSIGN_OR_RETURN(batch, data_->Read(sample.batch));
        }
        const Batch call = RowOf(batch, sample.row);
        RestartRandomDraws(sample.hash);
        OCTET_ASSIGN_OR_RETURN(Parcel result, work(call, sample));
        PushBatch(WithoutFloats(call), result);
        return result;
      },
      [&](size_t item, Parcel result) {
        const Batch call = PopBatch(result);
        take(call, ordered[item], result);
        return absl::OkStatus();
      });
}

absl::StatusOr<uint64_t> HashData(const Dataset& data, const Workspace& workspace) {
  uint64_t hash = 0;
  const auto read = [&](size_t index) -> absl::StatusOr<Parcel> {
    OCTET_ASSIGN_OR_RETURN(Batch batch, data.Read(index));
    if (batch.labels.defined()) batch.inputs.push_back(batch.labels);
    return batch.inputs;
  };
  OCTET_RETURN_IF_ERROR(
      ShareOut(FirstIndices(data.batch_count()), read, [&](int64_t index, const Parcel& tensors) {
        for (const Tensor& tensor : tensors) hash = HashTensor(tensor, hash);
        return workspace.Report("Reading data", index + 1, data.batch_count());
      }));
  return hash;
}

std::string Describe(const Batch& call) {
  std::string text = call.samples == 1 ? absl::StrCat("sample ", call.first_sample)
                                       : absl::StrCat("samples ", call.first_sample, " to ",
                                                      call.first_sample + call.samples - 1);
  return call.source.empty() ? text : absl::StrCat(text, " of ", call.source);
}

}  // namespace octet::internal
