#include "toolkit/evaluate/scorer.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "toolkit/data/metrics/class_scores.h"

namespace octet::internal {

absl::StatusOr<size_t> FindOutput(std::span<const Port> outputs, const std::string& name) {
  const size_t place =
      name.empty() ? 0 : std::ranges::find(outputs, name, &Port::name) - outputs.begin();
  OCTET_REQUIRE(place < outputs.size(), "has no output '", name,
                "'; `octet inspect` lists the outputs");
  return place;
}

ScoredBatch ToScoredBatch(std::span<const Port> inputs, const Batch& batch,
                          std::span<const Tensor> outputs, size_t scored_output) {
  ScoredBatch scored{.target = batch.labels};
  for (const Tensor& output : outputs) scored.outputs.push_back(WithoutPadding(output, batch));
  scored.output = scored.outputs[scored_output];
  if (!batch.inputs.empty()) scored.input_shape = batch.inputs[0].shape();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (IsFloat(inputs[i].dtype) || batch.inputs[i].rank() != 2) continue;
    const auto has = [&](std::string_view word) {
      return absl::StrContainsIgnoreCase(inputs[i].name, word);
    };
    Tensor& role = has("mask")                     ? scored.attention_mask
                   : has("type") || has("segment") ? scored.token_types
                                                   : scored.token_ids;
    if (!role.defined() && !has("position")) role = WithoutPadding(batch.inputs[i], batch);
  }
  return scored;
}

absl::StatusOr<Scorer> Scorer::Create(const Graph& graph, const EvaluateOptions& options,
                                      bool compared) {
  Scorer scorer;
  scorer.options_ = options;
  scorer.compared_ = compared;
  scorer.comparison_ = Comparison(graph);
  scorer.inputs_ = graph.inputs;
  OCTET_ASSIGN_OR_RETURN(scorer.scored_output_, FindOutput(graph.outputs, options.output));
  return scorer;
}

absl::Status Scorer::ChooseMetrics(const Tensor& output, const Tensor& labels, bool has_reference) {
  std::vector<std::string> names =
      options_.metrics.empty() ? DefaultMetrics(output, labels, has_reference) : options_.metrics;
  if (options_.metrics.empty() && !comparison_.HasFixedPlaces(scored_output_))
    std::erase(names, "agreement");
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
      entries_.push_back({kind, uses_labels, kind->make(options_)});
    }
  }
  return absl::OkStatus();
}

absl::Status Scorer::Add(const Batch& batch, std::span<const Tensor> outputs,
                         std::span<const Tensor> reference) {
  if (!reference.empty()) comparison_.Add(comparison_.Keep(reference, batch), outputs, batch);
  ScoredBatch scored = ToScoredBatch(inputs_, batch, outputs, scored_output_);
  if (!std::exchange(started_, true)) {
    OCTET_RETURN_IF_ERROR(ChooseMetrics(scored.output, batch.labels, !reference.empty()));
  }
  // Labels that began with 0 and 1 may turn out to be values.
  if (options_.metrics.empty() && AreValues(scored.output, batch.labels))
    std::erase_if(entries_, [](const Entry& entry) { return entry.kind->counts_classes(); });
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

bool Scorer::IsAtChance() const {
  return !entries_.empty() && entries_[0].uses_labels && entries_[0].metric->IsAtChance();
}

ModelScore Scorer::Score() const {
  ModelScore score{.outputs = comparison_.Errors()};
  for (const Entry& entry : entries_) {
    const bool of_all_outputs = entry.kind->name == "sqnr_db" || entry.kind->name == "cosine";
    double value = of_all_outputs ? INFINITY : entry.metric->Value();
    for (size_t i = 0; i < score.outputs.size(); ++i) {
      if (options_.output.empty() ? !score.outputs[i].decides : i != scored_output_) continue;
      if (entry.kind->name == "sqnr_db") value = std::min(value, score.outputs[i].sqnr_db);
      if (entry.kind->name == "cosine") value = std::min(value, score.outputs[i].cosine);
    }
    score.metrics.emplace_back(entry.kind->name, value);
  }
  return score;
}

}  // namespace octet::internal
