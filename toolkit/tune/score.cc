#include "toolkit/tune/score.h"

#include <algorithm>
#include <cmath>

#include "engine/api/boundary.h"
#include "graph/onnx/export.h"
#include "kernels/portable/random.h"
#include "quant/samples/progress.h"
#include "quant/team/shares.h"
#include "toolkit/data/metrics/class_scores.h"
#include "toolkit/data/metrics/metric.h"
#include "toolkit/evaluate/scorer.h"

namespace octet::internal {
namespace {

constexpr size_t kMostKeptBytes = 256 << 20;

}  // namespace

absl::StatusOr<GoalScorer> GoalScorer::Create(const LoadedModel& reference, const Dataset& data,
                                              const TuneOptions& options) {
  GoalScorer scorer(reference, data, options);
  scorer.higher_is_better_ = options.higher_is_better;
  if (!options.evaluate) OCTET_RETURN_IF_ERROR(scorer.ChooseMetric());
  return scorer;
}

absl::Status GoalScorer::ChooseMetric() {
  OCTET_ASSIGN_OR_RETURN(const Batch batch, data_.Read(0));
  OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, ReferenceOutputs(0, batch));
  const std::vector<Port>& ports = reference_.graph().outputs;
  const auto named = std::ranges::find(ports, options_.evaluation.output, &Port::name);
  const Tensor output =
      WithoutPadding(outputs[named == ports.end() ? 0 : named - ports.begin()], batch);
  std::vector<std::string> names = options_.evaluation.metrics;
  if (names.empty()) {
    names = DefaultMetrics(output, batch.labels, /*has_reference=*/true);
    std::erase(names, "sqnr_db");
    // Labels that begin with 0 and 1 may turn out to be values.
    for (int64_t index = 1; names.size() > 1 && names[1] == "mse" && index < data_.batch_count();
         ++index) {
      OCTET_ASSIGN_OR_RETURN(const Batch later, data_.Read(index));
      if (later.labels.defined() && !AreBinary(later.labels)) names.erase(names.begin());
    }
    if (!Comparison(reference_.graph())
             .HasFixedPlaces(named == ports.end() ? 0 : named - ports.begin()))
      std::erase(names, "agreement");
  }
  OCTET_ASSIGN_OR_RETURN(const MetricKind* kind, FindMetric(names.front()));
  OCTET_REQUIRE(
      kind->name != "sqnr_db",
      "the float model's SQNR is infinite, so no drop from it is a goal; use --metric cosine");
  metric_ = kind->name;
  higher_is_better_ = kind->higher_is_better;
  needs_reference_ = ChooseTarget(*kind, output, batch.labels,
                                  options_.evaluation.model_as_labels) == Against::kReference;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> GoalScorer::ReferenceOutputs(int64_t index,
                                                                 const Batch& batch) {
  if (kept_outputs_.contains(index)) return kept_outputs_[index];
  OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, reference_.RunAlike(batch, batch.inputs));
  if (kept_bytes_ < kMostKeptBytes) {
    for (const Tensor& output : outputs) kept_bytes_ += output.bytes();
    kept_outputs_[index] = outputs;
  }
  return outputs;
}

absl::StatusOr<double> GoalScorer::AskCaller(const Graph& graph) const {
  OCTET_ASSIGN_OR_RETURN(const std::string bytes, ExportModel(graph));
  const Result<Model> model = Model::LoadFromMemory(
      bytes.data(), bytes.size(),
      {.threads = options_.quantize.threads, .backend = options_.quantize.backend});
  if (!model) return ToStatus(model.error());
  RestartRandomDraws(0);
  const Result<double> score = options_.evaluate(*model);
  if (!score) return ToStatus(score.error());
  OCTET_ASSIGN_OR_RETURN(const Parcel leaders,
                         Team::Current().From(0, [&] { return Parcel{MakeScalar(*score)}; }));
  return *leaders[0].data<double>();
}

absl::StatusOr<double> GoalScorer::Score(const LoadedModel& model) {
  if (options_.evaluate) return AskCaller(model.graph());
  EvaluateOptions settings = options_.evaluation;
  settings.metrics = {metric_};
  OCTET_ASSIGN_OR_RETURN(Scorer scorer,
                         Scorer::Create(reference_.graph(), settings, needs_reference_));
  // The reference's outputs follow the model's.
  const auto run = [&](int64_t index, const Batch& batch) -> absl::StatusOr<Parcel> {
    if (!needs_reference_) return model.RunAlike(batch, batch.inputs);
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> reference, ReferenceOutputs(index, batch));
    OCTET_ASSIGN_OR_RETURN(Parcel outputs,
                           &model == &reference_ ? reference : model.RunAlike(batch, batch.inputs));
    outputs.insert(outputs.end(), reference.begin(), reference.end());
    return outputs;
  };
  const size_t count = reference_.graph().outputs.size();
  OCTET_RETURN_IF_ERROR(ShareBatches(
      data_, FirstIndices(data_.batch_count()), run,
      [&](int64_t index, const Batch& batch, const Parcel& outputs) {
        OCTET_RETURN_IF_ERROR(
            ReportProgress(options_.quantize.progress, "evaluating", index, data_.batch_count()));
        return WithContext(
            scorer.Add(batch, std::span(outputs).first(count), std::span(outputs).subspan(count)),
            batch.source);
      }));
  const ModelScore score = scorer.Score();
  OCTET_REQUIRE(!score.metrics.empty(), "the metric ", metric_, " gives no value on this data");
  const double value = score.metrics.front().second;
  OCTET_REQUIRE(&model != &reference_ || !std::isfinite(value) || !scorer.IsAtChance(),
                reference_.path, ": the float model's ", metric_, " is ", value,
                ", which is no better than chance on this data, so any model would meet the goal; "
                "check the labels, --classes and the preprocessing");
  return value;
}

}  // namespace octet::internal
