#include "toolkit/tune/identity.h"

#include "absl/strings/str_join.h"
#include "graph/base/cpu.h"
#include "quant/calibration/samples.h"
#include "quant/calibration/statistics.h"

namespace octet::internal {

absl::StatusOr<uint64_t> SubjectOf(const LoadedModel& reference, const Dataset& data,
                                   const std::string& metric, const TuneOptions& options) {
  const DetectionOptions& boxes = options.evaluation.detection;
  uint64_t hash =
      HashBytes(absl::StrCat(metric, options.evaluation.output, options.evaluation.model_as_labels,
                             boxes.layout, boxes.min_score, " ", boxes.nms_iou, " ",
                             boxes.max_detections, " ", reference.session->threads(),
                             options.quantize.backend == Backend::kOneDnn ? " onednn " : " ",
                             data.sample_count()),
                ModelFingerprint(reference.graph()));
  constexpr int64_t kBatchesLookedAt = 16;
  for (int64_t index = 0; index < data.batch_count();
       index += CeilDiv(data.batch_count(), kBatchesLookedAt)) {
    OCTET_ASSIGN_OR_RETURN(const Batch batch, data.Read(index));
    for (const Tensor& input : batch.inputs) hash = HashTensor(input, hash);
    if (batch.labels.defined()) hash = HashTensor(batch.labels, hash);
  }
  return hash;
}

absl::StatusOr<Journal::Values> CircumstancesOf(const Dataset& data, const TuneOptions& options) {
  if (options.state_path.empty()) return Journal::Values();
  OCTET_ASSIGN_OR_RETURN(uint64_t hash, HashData(data, {.progress = options.quantize.progress}));
  hash = HashBytes(
      absl::StrCat(CpuName(), absl::StrJoin(options.evaluation.detection.strides, " ")), hash);
  return Journal::Values{static_cast<double>(hash >> 32), static_cast<double>(hash & UINT32_MAX)};
}

}  // namespace octet::internal
