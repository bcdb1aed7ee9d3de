#include "toolkit/evaluate/evaluate.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/packing.h"
#include "quant/calibration/statistics.h"
#include "quant/samples/decoder.h"
#include "quant/samples/progress.h"
#include "quant/team/shares.h"
#include "toolkit/data/inputs.h"
#include "toolkit/data/sources/shared.h"
#include "toolkit/evaluate/clipping.h"
#include "toolkit/evaluate/random_inputs.h"
#include "toolkit/evaluate/scorer.h"
#include "toolkit/evaluate/settle_labels.h"
#include "toolkit/evaluate/timing.h"

namespace octet::internal {
namespace {

// For each of `ports`, its place among the first model's: by name, or else by position.
std::vector<size_t> Places(std::span<const Port> ports, std::span<const Port> first) {
  std::vector<size_t> places;
  for (const Port& port : ports)
    places.push_back(std::ranges::find(first, port.name, &Port::name) - first.begin());
  if (std::ranges::count(places, first.size()) > 0) std::iota(places.begin(), places.end(), 0);
  return places;
}

// The first model's inputs, with every extent fixed that any model fixes.
absl::StatusOr<std::vector<Port>> CommonInputs(std::span<const LoadedModel> models) {
  const Graph& first = models[0].graph();
  std::vector<Port> common = first.inputs;
  for (const LoadedModel& model : models.subspan(1)) {
    const Graph& graph = model.graph();
    OCTET_REQUIRE(
        graph.inputs.size() == common.size() && graph.outputs.size() == first.outputs.size(),
        model.path, ": has other inputs or outputs than ", models[0].path,
        "; evaluate them one at a time");
    const std::vector<size_t> places = Places(graph.inputs, common);
    for (size_t i = 0; i < places.size(); ++i) {
      std::optional<Shape>& shape = common[places[i]].shape;
      const std::optional<Shape>& other = graph.inputs[i].shape;
      if (!shape || !other || shape->size() != other->size()) continue;
      std::ranges::transform(*shape, *other, shape->begin(),
                             [](int64_t a, int64_t b) { return a < 0 ? b : a; });
    }
  }
  return common;
}

class Evaluator {
 public:
  Evaluator(std::vector<LoadedModel> models, EvaluateOptions options)
      : models_(std::move(models)), options_(std::move(options)) {}

  absl::StatusOr<Evaluation> Run(const Data& calibration, const Data& data) {
    OCTET_ASSIGN_OR_RETURN(OpenedData opened, Open(data));
    OCTET_RETURN_IF_ERROR(SettleLabelsAfter(calibration, *models_[0].session, JoinMetadata(models_),
                                            data, opened, options_));
    const Dataset& dataset = *opened.dataset;
    for (const LoadedModel& model : models_) {
      OCTET_ASSIGN_OR_RETURN(
          Scorer scorer,
          WithContext(Scorer::Create(first(), options_, models_.size() > 1), model.path));
      scorers_.push_back(std::move(scorer));
    }
    OCTET_RETURN_IF_ERROR(ShareBatches(
        dataset, FirstIndices(dataset.batch_count()),
        [&](int64_t, const Batch& batch) { return RunAll(batch); },
        [&](int64_t index, const Batch& batch, const Parcel& outputs) {
          OCTET_RETURN_IF_ERROR(Score(batch, outputs));
          return ReportProgress(options_.progress, "evaluating", index + 1, dataset.batch_count());
        }));
    Evaluation evaluation{.samples = dataset.sample_count(), .warnings = opened.notes};
    for (const Scorer& scorer : scorers_) evaluation.models.push_back(scorer.Score());
    for (ModelScore& score : evaluation.models) {
      std::erase_if(score.outputs, [&](const OutputError& output) {
        return output.name != options_.output && IsCacheOutput(first(), {output.name});
      });
    }
    if (HasSamples(data)) OCTET_RETURN_IF_ERROR(AddWarnings(opened, evaluation.warnings));
    WarnOfLengths(evaluation);
    if (options_.timing_seconds > 0) OCTET_RETURN_IF_ERROR(AddTimings(dataset, evaluation));
    return evaluation;
  }

 private:
  const Graph& first() const { return models_[0].graph(); }

  absl::StatusOr<OpenedData> Open(const Data& data) const {
    OCTET_ASSIGN_OR_RETURN(const std::vector<Port> inputs, CommonInputs(models_));
    if (HasSamples(data)) return OpenSharedData(data, inputs, JoinMetadata(models_));
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                           RandomInputs(first(), {}, data.batch));
    std::map<std::string, Tensor> call;
    for (size_t i = 0; i < inputs.size(); ++i) call[inputs[i].name] = tensors[i];
    return OpenData({.read = [call](int64_t) { return Result(call); }, .calls = 1}, inputs);
  }

  absl::StatusOr<std::vector<Tensor>> InputsFor(const LoadedModel& model,
                                                const Batch& batch) const {
    const std::vector<Port>& ports = model.graph().inputs;
    std::vector<Tensor> inputs;
    for (size_t place : Places(ports, first().inputs)) {
      OCTET_ASSIGN_OR_RETURN(
          Tensor input,
          WithContext(ConvertForInput(ports[inputs.size()], batch.inputs[place]), model.path));
      inputs.push_back(std::move(input));
    }
    return inputs;
  }

  // The outputs of one model after another, each in the order of the first.
  absl::StatusOr<Parcel> RunAll(const Batch& batch) const {
    Parcel outputs;
    for (const LoadedModel& model : models_) {
      OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, InputsFor(model, batch));
      OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> results, model.RunAlike(batch, inputs));
      for (size_t place : Places(first().outputs, model.graph().outputs))
        outputs.push_back(results[place]);
    }
    return outputs;
  }

  absl::Status Score(const Batch& batch, std::span<const Tensor> outputs) {
    const size_t each = first().outputs.size();
    for (size_t i = 0; i < models_.size(); ++i) {
      OCTET_RETURN_IF_ERROR(WithContext(
          scorers_[i].Add(batch, outputs.subspan(i * each, each), outputs.first(i > 0 ? each : 0)),
          batch.source));
    }
    return absl::OkStatus();
  }

  absl::Status AddWarnings(const OpenedData& opened, std::vector<std::string>& warnings) const {
    if (scorers_[0].IsAtChance()) {
      warnings.push_back(
          models_[0].path +
          ": scores no better than chance; check the labels, --classes and the preprocessing");
    }
    for (const LoadedModel& model : models_) {
      Graph graph = model.graph();
      const std::vector<size_t> places = Places(graph.inputs, first().inputs);
      for (size_t i = 0; i < places.size(); ++i) graph.inputs[places[i]] = model.graph().inputs[i];
      if (!std::ranges::equal(graph.inputs, first().inputs, {}, &Port::dtype, &Port::dtype))
        continue;
      OCTET_ASSIGN_OR_RETURN(
          const auto clipping,
          WithContext(FindClipping(graph, *opened.dataset, options_.threads), model.path));
      for (const std::string& warning : clipping)
        warnings.push_back(absl::StrCat(model.path, ": ", warning));
    }
    return absl::OkStatus();
  }

  void WarnOfLengths(Evaluation& evaluation) const {
    for (size_t i = 1; i < models_.size(); ++i) {
      for (const OutputError& output : evaluation.models[i].outputs) {
        if (output.resized_share == 0) continue;
        evaluation.warnings.push_back(absl::StrFormat(
            "%s: the length of output '%s' differs in %.3g%% of the calls, by up to %.3g%%; these "
            "cannot be compared value by value, and count as lost",
            models_[i].path, output.name, 100 * output.resized_share, 100 * output.most_resizing));
      }
    }
  }

  absl::Status AddTimings(const Dataset& dataset, Evaluation& evaluation) const {
    OCTET_ASSIGN_OR_RETURN(const Calls calls, ReadCallsToTime(dataset));
    std::vector<Calls> inputs(models_.size());
    for (size_t i = 0; i < models_.size(); ++i) {
      for (const std::vector<Tensor>& call : calls) {
        OCTET_ASSIGN_OR_RETURN(inputs[i].emplace_back(), InputsFor(models_[i], {.inputs = call}));
      }
    }
    static constexpr double Timing::* kFigures[] = {&Timing::median_ms,   &Timing::min_ms,
                                                    &Timing::p99_ms,      &Timing::speedup,
                                                    &Timing::speedup_low, &Timing::speedup_high};
    // The other ranks rest meanwhile.
    OCTET_ASSIGN_OR_RETURN(
        const Parcel figures, Team::Current().From(0, [&]() -> absl::StatusOr<Parcel> {
          OCTET_ASSIGN_OR_RETURN(
              const auto timings,
              TimeModels(models_, inputs, options_.timing_seconds, options_.progress));
          Parcel own;
          for (const Timing& timing : timings) {
            own.push_back(MakeScalar(timing.calls));
            for (const auto figure : kFigures) own.push_back(MakeScalar(timing.*figure));
          }
          return own;
        }));
    auto next = figures.begin();
    for (ModelScore& score : evaluation.models) {
      score.timing.calls = *next++->data<int64_t>();
      for (const auto figure : kFigures) score.timing.*figure = *next++->data<double>();
    }
    return absl::OkStatus();
  }

  std::vector<LoadedModel> models_;
  EvaluateOptions options_;
  std::vector<Scorer> scorers_;
};

}  // namespace

absl::StatusOr<Evaluation> EvaluateFiles(const std::vector<std::string>& paths, const Data& data,
                                         const EvaluateOptions& options, const Data& calibration) {
  for (const std::string& name : options.metrics) OCTET_RETURN_IF_ERROR(FindMetric(name).status());
  OCTET_ASSIGN_OR_RETURN(std::vector<LoadedModel> models,
                         LoadModels(paths, options.threads, options.backend));
  const DetectionOptions& boxes = options.detection;
  OCTET_RETURN_IF_ERROR(Team::Current().RequireSame(
      "other metrics",
      HashBytes(absl::StrCat(absl::StrJoin(options.metrics, " "), options.output, boxes.layout,
                             boxes.min_score, " ", boxes.nms_iou, " ", boxes.max_detections))));
  return Evaluator(std::move(models), options).Run(calibration, data);
}

absl::StatusOr<Evaluation> EvaluateWritten(const std::string& model_path,
                                           const std::string& written_path, const Data& data,
                                           const EvaluateOptions& options,
                                           const Data& calibration) {
  Team& team = Team::Current();
  if (team.size() == 1)
    return EvaluateFiles({model_path, written_path}, data, options, calibration);
  Evaluation evaluation;
  OCTET_RETURN_IF_ERROR(team.Together([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(std::vector<LoadedModel> models,
                           LoadModels({model_path}, options.threads, options.backend));
    OCTET_ASSIGN_OR_RETURN(Graph graph, LoadLeadersGraph(written_path));
    PackWeights(graph, {.prefer_onednn = options.backend == Backend::kOneDnn});
    OCTET_ASSIGN_OR_RETURN(models.emplace_back(), LoadModel(written_path, std::move(graph),
                                                            options.threads, options.backend));
    OCTET_ASSIGN_OR_RETURN(evaluation,
                           Evaluator(std::move(models), options).Run(calibration, data));
    return absl::OkStatus();
  }));
  return evaluation;
}

}  // namespace octet::internal
