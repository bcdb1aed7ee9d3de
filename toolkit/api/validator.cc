#include "toolkit/api/validator.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "engine/api/boundary.h"
#include "engine/simplify.h"
#include "graph/onnx/export.h"
#include "kernels/portable/random.h"
#include "quant/calibration/samples.h"
#include "quant/samples/progress.h"
#include "quant/team/shares.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/evaluate/loaded_model.h"
#include "toolkit/evaluate/scorer.h"
#include "toolkit/evaluate/settle_labels.h"

namespace octet::internal {
namespace {

Training::Validation LedByFirstKnown(const std::vector<std::pair<std::string, double>>& metrics) {
  Training::Validation validation{.metrics = {metrics.begin(), metrics.end()}};
  for (const auto& [name, value] : metrics) {
    const auto kind = FindMetric(name);
    if (!kind.ok()) continue;
    validation.leading = name;
    validation.higher_is_better = (*kind)->higher_is_better;
    break;
  }
  return validation;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Validator>> Validator::Create(FileJob& job, const Graph& original,
                                                             const Data& training,
                                                             const ClassNames& of_training,
                                                             const TrainOptions& options) {
  const ValidationOptions& validation = options.validation;
  if (!validation.evaluate && !HasSamples(validation.data)) return nullptr;
  auto validator = std::make_unique<Validator>();
  validator->evaluate_ = validation.evaluate;
  validator->options_ = {.metrics = validation.metrics,
                         .output = options.output,
                         .detection = validation.detection,
                         .threads = options.threads,
                         .progress = options.progress,
                         .backend = options.backend};
  validator->options_.model_as_labels = validation.model_as_labels;
  validator->options_.end_token = validation.end_token;
  if (validation.evaluate) return validator;

  Data data = validation.data;
  if (!IsGiven(data.preprocessing)) data.preprocessing = training.preprocessing;
  if (data.classes.empty()) data.classes = training.classes;
  OCTET_ASSIGN_OR_RETURN(validator->data_, job.Open(data, original));
  OCTET_ASSIGN_OR_RETURN(auto session, validator->Prepare(original));
  OCTET_RETURN_IF_ERROR(
      SettleLabels(*session, original.metadata, data, validator->data_, validator->options_,
                   {.for_training = !of_training.origin.empty(), .of_training = of_training})
          .status());
  OCTET_ASSIGN_OR_RETURN(const Batch first, validator->data_.dataset->Read(0));
  bool needs_reference =
      !first.labels.defined() || validation.model_as_labels == ModelAsLabels::kAlways;
  for (const std::string& name : validation.metrics) {
    OCTET_ASSIGN_OR_RETURN(const MetricKind* kind, FindMetric(name));
    needs_reference |= kind->against == Against::kReference;
  }
  if (needs_reference) validator->reference_ = std::move(session);
  OCTET_RETURN_IF_ERROR(validator->Score(original, 1).status());
  return validator;
}

absl::StatusOr<std::unique_ptr<Session>> Validator::Prepare(Graph model) const {
  OCTET_RETURN_IF_ERROR(Simplify(model));
  return Session::Create(std::move(model), {.threads = options_.threads,
                                            .prefer_onednn = options_.backend == Backend::kOneDnn});
}

absl::StatusOr<uint64_t> Validator::Hash() const {
  if (evaluate_) return 1;
  OCTET_ASSIGN_OR_RETURN(const uint64_t hash,
                         HashData(*data_.dataset, {.progress = options_.progress}));
  const DetectionOptions& boxes = options_.detection;
  return HashBytes(absl::StrCat(absl::StrJoin(options_.metrics, " "), options_.model_as_labels,
                                boxes.layout, absl::StrJoin(boxes.strides, " "), " ",
                                boxes.min_score, " ", boxes.nms_iou, " ", boxes.max_detections),
                   hash);
}

absl::StatusOr<Training::Validation> Validator::Score(Graph model, int64_t most_batches) const {
  if (evaluate_) {
    OCTET_ASSIGN_OR_RETURN(const std::string bytes, ExportModel(model));
    const Result<Model> loaded = Model::LoadFromMemory(
        bytes.data(), bytes.size(), {.threads = options_.threads, .backend = options_.backend});
    if (!loaded) return ToStatus(loaded.error());
    Result<Metrics> metrics = evaluate_(*loaded);
    if (!metrics) return ToStatus(metrics.error());
    OCTET_ASSIGN_OR_RETURN(const Parcel leaders, Team::Current().From(0, [&] {
      Parcel own;
      for (const auto& [name, value] : *metrics)
        own.insert(own.end(), {TextTensor(name), MakeScalar(value)});
      return own;
    }));
    std::vector<std::pair<std::string, double>> named;
    for (size_t i = 0; i < leaders.size(); i += 2)
      named.emplace_back(TextOf(leaders[i]), *leaders[i + 1].data<double>());
    return LedByFirstKnown(named);
  }
  OCTET_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(model, options_, reference_ != nullptr));
  OCTET_ASSIGN_OR_RETURN(const auto session, Prepare(std::move(model)));
  const int64_t count = std::min(data_.dataset->batch_count(), most_batches);
  // The reference's outputs follow the model's.
  const auto run = [&](int64_t index, const Batch& batch) -> absl::StatusOr<Parcel> {
    Parcel all;
    for (const Session* each : {session.get(), reference_.get()}) {
      if (each == nullptr) continue;
      RestartRandomDraws(index);
      OCTET_ASSIGN_OR_RETURN(const Parcel outputs,
                             WithContext(each->Run(batch.inputs), batch.source));
      all.insert(all.end(), outputs.begin(), outputs.end());
    }
    return all;
  };
  const size_t own = session->graph().outputs.size();
  OCTET_RETURN_IF_ERROR(
      ShareBatches(*data_.dataset, FirstIndices(count), run,
                   [&](int64_t index, const Batch& batch, const Parcel& all) {
                     OCTET_RETURN_IF_ERROR(WithContext(
                         scorer.Add(batch, std::span(all).first(own), std::span(all).subspan(own)),
                         batch.source));
                     return ReportProgress(options_.progress, "validating", index + 1, count);
                   }));
  Training::Validation validation = LedByFirstKnown(scorer.Score().metrics);
  validation.is_distance_from_start = scorer.LeadsWithReference();
  return validation;
}

}  // namespace octet::internal
