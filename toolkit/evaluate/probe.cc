#include "toolkit/evaluate/probe.h"

#include <algorithm>

#include "quant/samples/progress.h"
#include "quant/team/shares.h"
#include "toolkit/evaluate/scorer.h"

namespace octet::internal {

std::vector<int64_t> Probe::MoreBatches(int64_t samples) {
  // A large batch of sorted data holds one class.
  constexpr int64_t kFewestBatches = 8;
  const int64_t total = data_.batch_count();
  const int64_t count =
      std::min(total, std::max(CeilDiv(samples * total, data_.sample_count()), kFewestBatches));
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < count; ++i) {
    // Steps of varying length keep clear of labels that take turns.
    const int64_t first = i * total / count;
    const int64_t index = first + i * (i + 1) / 2 % ((i + 1) * total / count - first);
    if (seen_.insert(index).second) indices.push_back(index);
  }
  return indices;
}

absl::Status Probe::Run(const std::vector<int64_t>& indices,
                        const std::function<absl::Status(const ScoredBatch&)>& take) const {
  return ShareBatches(
      data_, indices,
      [&](int64_t, const Batch& batch) {
        return WithContext(model_.Run(batch.inputs), batch.source);
      },
      [&](int64_t index, const Batch& batch, const Parcel& outputs) {
        OCTET_RETURN_IF_ERROR(
            ReportProgress(progress_, "checking the labels", index, data_.batch_count()));
        return take(ToScoredBatch(model_.graph().inputs, batch, outputs, scored_output_));
      });
}

}  // namespace octet::internal
