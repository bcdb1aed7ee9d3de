#include "quant/api/evaluation/scorer.h"

#include <algorithm>

#include "quant/data/metrics/classification.h"

namespace octet::internal {

absl::StatusOr<Scorer> Scorer::Create(std::span<const Port> outputs, const EvaluateOptions& options,
                                      bool compared) {
  Scorer scorer;
  scorer.options_ = options;
  scorer.compared_ = compared;
  for (const Port& port : outputs) scorer.output_names_.push_back(port.name);
  if (!options.output.empty())
    scorer.scored_output_ =
        std::ranges::find(outputs, options.output, &Port::name) - outputs.begin();
  OCTET_REQUIRE(scorer.scored_output_ < outputs.size(), "has no output '", options.output,
                "'; `octet inspect` lists the outputs");
  return scorer;
}

absl::Status Scorer::ChooseMetrics(const Tensor& output, const Tensor& labels, bool has_reference) {
  const std::vector<std::string> names =
      options_.metrics.empty() ? DefaultMetrics(output, labels, has_reference) : options_.metrics;
  const std::string problem = labels.defined()
                                  ? absl::StrCat("labels of ", Describe(labels),
                                                 " do not suit an output of ", Describe(output))
                                  : "there are no labels";
  OCTET_REQUIRE(!names.empty() || compared_, "nothing to measure: ", problem,
                "; give labels, or a second model to compare with the first");
  for (const std::string& name : names) {
    OCTET_ASSIGN_OR_RETURN(const MetricKind* kind, FindMetric(name));
    const Against target = ChooseTarget(*kind, output, labels, options_.model_as_labels);
    const bool uses_labels = target == Against::kLabels;
    const bool uses_reference = target == Against::kReference;
    OCTET_REQUIRE(!uses_reference || compared_ ||
                      (kind->against != Against::kReference &&
                       options_.model_as_labels != ModelAsLabels::kAlways),
                  kind->name, " compares models; name a second one");
    OCTET_REQUIRE(uses_labels ? labels.defined() && kind->suits(output, labels)
                              : !uses_reference || compared_,
                  kind->name, " needs labels, but ", problem,
                  "; give labels, or choose another --metric");
    if ((!uses_reference || has_reference) &&
        std::ranges::count(entries_, kind, &Entry::kind) == 0) {
      entries_.push_back({kind, uses_labels, kind->make(options_.detection)});
    }
  }
  if (labels.defined()) classes_ = ClassCount(output, labels);
  return absl::OkStatus();
}

absl::Status Scorer::Add(const Batch& batch, std::span<const Tensor> outputs,
                         std::span<const Tensor> reference) {
  fidelities_.resize(reference.size());
  for (size_t i = 0; i < reference.size(); ++i) {
    fidelities_[i].Add(WithoutPadding(reference[i], batch), WithoutPadding(outputs[i], batch));
  }
  ScoredBatch scored{WithoutPadding(outputs[scored_output_], batch)};
  if (!batch.inputs.empty()) scored.input_shape = batch.inputs[0].shape();
  if (!std::exchange(started_, true)) {
    OCTET_RETURN_IF_ERROR(ChooseMetrics(scored.output, batch.labels, !reference.empty()));
  }
  for (const Entry& entry : entries_) {
    OCTET_REQUIRE(!entry.uses_labels || batch.labels.defined(),
                  "has no labels, unlike the data before it; label all samples");
    scored.target = entry.uses_labels || reference.empty()
                        ? batch.labels
                        : WithoutPadding(reference[scored_output_], batch);
    OCTET_RETURN_IF_ERROR(entry.metric->Add(scored));
  }
  return absl::OkStatus();
}

ModelScore Scorer::Score() const {
  ModelScore score;
  for (size_t i = 0; i < fidelities_.size(); ++i) {
    score.outputs.push_back({output_names_[i], fidelities_[i].sqnr_db(), fidelities_[i].cosine()});
  }
  for (const Entry& entry : entries_) {
    double value = entry.metric->Value();
    for (size_t i = 0; options_.output.empty() && i < score.outputs.size(); ++i) {
      if (entry.kind->name == "sqnr_db") value = std::min(value, score.outputs[i].sqnr_db);
      if (entry.kind->name == "cosine") value = std::min(value, score.outputs[i].cosine);
    }
    score.metrics.emplace_back(entry.kind->name, value);
  }
  return score;
}

}  // namespace octet::internal
