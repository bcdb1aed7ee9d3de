#include "toolkit/evaluate/settle_labels.h"

#include <algorithm>

#include "toolkit/data/classes/choice.h"
#include "toolkit/data/classes/renumbered.h"
#include "toolkit/data/metrics/class_scores.h"
#include "toolkit/data/metrics/detection.h"
#include "toolkit/data/sources/class_names.h"
#include "toolkit/data/sources/shared.h"
#include "toolkit/evaluate/detector_form.h"
#include "toolkit/evaluate/scorer.h"

namespace octet::internal {
namespace {

constexpr int64_t kFirstSamples = 32;
constexpr int64_t kMostSamples = 2048;
constexpr int64_t kMostSamplesForDoubts = 512;
constexpr int64_t kMostArrayClasses = 1 << 16;

enum class Task { kOther, kClassifying, kDetecting };

// Whether any metric reads the labels so. The default ones may.
absl::StatusOr<bool> AsksFor(bool (MetricKind::*reads)() const, const EvaluateOptions& options) {
  bool asks = options.metrics.empty();
  for (const std::string& name : options.metrics) {
    OCTET_ASSIGN_OR_RETURN(const MetricKind* kind, FindMetric(name));
    asks |= kind->against != Against::kReference && (kind->*reads)();
  }
  return asks;
}

class Settler {
 public:
  Settler(const Session& model, const std::map<std::string, std::string>& metadata,
          const Data& data, OpenedData& opened, EvaluateOptions& options,
          const LabelSettings& settings)
      : model_(model),
        metadata_(metadata),
        data_(data),
        opened_(opened),
        options_(options),
        settings_(settings),
        labels_(opened.classes) {}

  absl::StatusOr<ClassNames> Settle() {
    OCTET_ASSIGN_OR_RETURN(task_, FindTask());
    if (task_ == Task::kOther) return ClassNames();
    if (labels_.classes.empty()) ListArrayClasses();
    if (std::ranges::none_of(labels_.classes, &LabelClass::used)) return ClassNames();
    for (size_t i = 0; i < labels_.classes.size(); ++i) places_[labels_.classes[i].label] = i;
    OCTET_ASSIGN_OR_RETURN(const Reading reading, WithContext(ChooseReading(), Source()));
    std::map<int64_t, int64_t> numbers;
    ClassNames names{.origin = "the training set"};
    for (size_t i = 0; i < labels_.classes.size(); ++i) {
      const LabelClass& each = labels_.classes[i];
      const int64_t number = reading.numbers[i];
      if (number >= 0 && number != each.label) numbers[each.label] = number;
      if (labels_.kind == ClassLabels::kNumbers || number < 0 || number >= count_) continue;
      names.names.resize(count_);
      if (each.used || names.names[number].empty()) names.names[number] = each.name;
    }
    if (!numbers.empty()) {
      opened_.dataset =
          Renumber(std::move(opened_.dataset), std::move(numbers), task_ == Task::kDetecting);
    }
    return names;
  }

 private:
  std::string Source() const { return DataName(data_).empty() ? "the data" : DataName(data_); }

  // Also finds how many classes the model has.
  absl::StatusOr<Task> FindTask() {
    OCTET_ASSIGN_OR_RETURN(const bool asks_boxes, AsksFor(&MetricKind::reads_boxes, options_));
    OCTET_ASSIGN_OR_RETURN(bool asks_classes, AsksFor(&MetricKind::counts_classes, options_));
    asks_classes &= options_.model_as_labels != ModelAsLabels::kAlways;
    if (!asks_boxes && !asks_classes) return Task::kOther;
    OCTET_ASSIGN_OR_RETURN(const Batch batch, opened_.dataset->Read(0));
    if (!batch.labels.defined()) return Task::kOther;
    OCTET_ASSIGN_OR_RETURN(output_, FindOutput(model_.graph().outputs, options_.output));
    ScoredBatch first;
    OCTET_RETURN_IF_ERROR(MakeProbe(*opened_.dataset).Run({0}, [&first](const ScoredBatch& scored) {
      first = scored;
      return absl::OkStatus();
    }));
    const Tensor& labels = first.target;
    if (asks_boxes && AreBoxLabels(first.output, labels) &&
        (!options_.metrics.empty() || !labels_.classes.empty() ||
         DefaultMetrics(first.output, labels, false) == std::vector<std::string>{"map"})) {
      OCTET_RETURN_IF_ERROR(OpenAllSamples());
      OCTET_RETURN_IF_ERROR(
          WithContext(SettleDetectorForm(model_.graph(), metadata_, first, MakeProbe(samples()),
                                         options_.detection, opened_.notes),
                      Source()));
      count_ = options_.detection.class_count;
      return Task::kDetecting;
    }
    const auto scores = ClassScores::Create(first.output, labels);
    if (!asks_classes || !scores.ok() || labels.size() != labels.shape()[0] ||
        scores->items() != labels.size() ||
        (IsFloat(labels.dtype()) && !AreClassLabels(first.output, labels)))
      return Task::kOther;
    count_ = scores->columns();
    if (count_ != 1) return Task::kClassifying;
    // One output tells two classes apart, or it estimates a number.
    count_ = 2;
    const bool are_two_folders =
        labels_.kind == ClassLabels::kNumberedFolders && labels_.classes.size() == 2;
    return labels_.kind == ClassLabels::kNames || are_two_folders ? Task::kClassifying
                                                                  : Task::kOther;
  }

  // The last class may be one that only a background class makes room for.
  void ListArrayClasses() {
    for (int64_t label = 0; label < count_ && count_ <= kMostArrayClasses; ++label)
      labels_.classes.push_back({.label = label, .used = label + 1 < count_});
  }

  Probe MakeProbe(const Dataset& dataset) const {
    return {model_, dataset, output_, options_.progress};
  }

  // A limit on the samples must not change what the labels mean.
  absl::Status OpenAllSamples() {
    if (data_.samples == 0 || all_.dataset) return absl::OkStatus();
    Data unlimited = data_;
    unlimited.samples = 0;
    OCTET_ASSIGN_OR_RETURN(all_, OpenSharedData(unlimited, model_.graph().inputs, metadata_));
    return absl::OkStatus();
  }
  const Dataset& samples() const { return all_.dataset ? *all_.dataset : *opened_.dataset; }

  ModelClasses KnownClasses() const {
    if (!opened_.class_names.names.empty()) return {count_, opened_.class_names, true};
    // Numbers in a list are no folder's names.
    if (!settings_.of_training.names.empty() && labels_.kind != ClassLabels::kNumbers)
      return {count_, settings_.of_training};
    return {count_, ClassNamesIn(metadata_)};
  }

  absl::StatusOr<Reading> ChooseReading() {
    OCTET_ASSIGN_OR_RETURN(const Readings readings, ListReadings(labels_, KnownClasses()));
    if (readings.all.size() == 1 && !readings.rest_on_order && !readings.need_support)
      return readings.all[0];
    const bool is_open = readings.need_support ||
                         (readings.all.size() > 1 && readings.all[1].odds != Reading::kRemote);
    if (is_open || readings.rest_on_order) OCTET_RETURN_IF_ERROR(OpenAllSamples());
    Probe probe = MakeProbe(samples());
    // Readings may differ on one class alone.
    const bool has_near_rivals =
        std::ranges::count(readings.all, Reading::kPossible, &Reading::odds) > 0;
    int64_t wanted = std::clamp<int64_t>(has_near_rivals ? 4 * std::ssize(labels_.classes) : 0,
                                         kFirstSamples, kMostSamples);
    for (;; wanted *= 4) {
      OCTET_RETURN_IF_ERROR(probe.Run(probe.MoreBatches(wanted), [&](const ScoredBatch& scored) {
        return task_ == Task::kDetecting ? AddBoxes(scored) : AddClasses(scored);
      }));
      const std::vector<Answer>& answers = has_logits_ ? answers_as_logits_ : answers_;
      const ReadingJudge judge(readings, answers, count_);
      const Reading* chosen = judge.Choose();
      const bool is_sure = chosen != nullptr && chosen->odds != Reading::kRemote &&
                           (!readings.rest_on_order || judge.IsConfirmed(*chosen) ||
                            wanted >= kMostSamplesForDoubts);
      if (is_sure || probe.has_seen_all() || wanted >= kMostSamples)
        return Conclude(readings, judge, answers.size());
    }
  }

  absl::StatusOr<Reading> Conclude(const Readings& readings, const ReadingJudge& judge,
                                   size_t answers) {
    constexpr std::string_view kRemedy =
        "; give --classes FILE, with the class names in the model's order";
    const auto describe = [&](const Reading* reading) {
      return absl::StrCat(reading->description, " (", judge.Hits(*reading), " of ", answers,
                          " answers right)");
    };
    const std::span<const Reading* const> rivals = judge.rivals();
    const Reading* chosen = judge.Choose();
    const bool is_untrained =
        settings_.for_training && chosen == nullptr && !judge.IsAboveChance(*rivals[0]);
    if (is_untrained) chosen = &readings.all[0];
    OCTET_REQUIRE(chosen != nullptr, "its classes may be numbered ", describe(rivals[0]), " or ",
                  rivals.size() > 1 ? describe(rivals[1]) : "in another order",
                  ", and the model's answers do not settle it",
                  judge.IsAboveChance(*rivals[0]) ? "" : ": they are no better than chance",
                  kRemedy);
    // A new head can tell two classes apart by luck, and the wrong way round.
    const int least_classes = settings_.for_training ? 3 : 2;
    if (const auto other = readings.rest_on_order ? judge.FindContradiction(*chosen, least_classes)
                                                  : std::nullopt) {
      return Invalid("its classes would be numbered ", describe(chosen),
                     judge.IsAboveChance(*chosen) ? "" : ", which is no better than chance",
                     ", but the model's answers follow another order (", judge.Hits(*other),
                     " right)", kRemedy);
    }
    if (rivals.size() > 1 || readings.need_support) {
      opened_.notes.push_back(absl::StrCat(
          Source(), ": the classes are numbered ", describe(chosen),
          is_untrained ? ", since the model knows them in no order"
                       : ", as the model's answers show",
          is_untrained || rivals.size() == 1 ? "" : ", and not " + describe(rivals[1])));
    }
    return *chosen;
  }

  void AddAnswer(int64_t label, int64_t given, std::vector<Answer>& answers) const {
    if (const auto place = places_.find(label); place != places_.end())
      answers.push_back({place->second, given});
  }

  absl::Status AddClasses(const ScoredBatch& scored) {
    const std::vector<int64_t> labels = ToInts(scored.target);
    const auto scores = ClassScores::Create(scored.output, scored.target);
    // Scoring reports a batch that is unlike the first.
    if (!scores.ok() || scores->items() != std::ssize(labels)) return absl::OkStatus();
    for (int64_t item = 0; item < scores->items(); ++item) {
      AddAnswer(labels[item], scores->Best(item, 0.5F), answers_);
      if (scores->columns() != 1) continue;
      AddAnswer(labels[item], scores->Best(item, 0), answers_as_logits_);
      has_logits_ |= !MayBeProbability(scores->At(item, 0));
    }
    return absl::OkStatus();
  }

  absl::Status AddBoxes(const ScoredBatch& scored) {
    OCTET_ASSIGN_OR_RETURN(const auto images, FindBoxes(scored, options_.detection));
    for (int64_t image = 0; image < std::ssize(images); ++image) {
      for (const Box& label : LabelBoxes(scored.target, image)) {
        if (const Box* box = BoxOn(label, images[image]))
          AddAnswer(label.category, box->category, answers_);
      }
    }
    return absl::OkStatus();
  }

  const Session& model_;
  const std::map<std::string, std::string>& metadata_;
  const Data& data_;
  OpenedData& opened_;
  EvaluateOptions& options_;
  const LabelSettings& settings_;

  ClassLabels labels_;
  std::map<int64_t, size_t> places_;  // Among its classes, by label.
  Task task_ = Task::kOther;
  size_t output_ = 0;
  int64_t count_ = 0;  // Of the model's classes; 0 if the output does not show it.
  OpenedData all_;
  std::vector<Answer> answers_;
  std::vector<Answer> answers_as_logits_;  // Of a lone score.
  bool has_logits_ = false;
};

}  // namespace

absl::StatusOr<ClassNames> SettleLabels(const Session& model,
                                        const std::map<std::string, std::string>& metadata,
                                        const Data& data, OpenedData& opened,
                                        EvaluateOptions& options, const LabelSettings& settings) {
  return Settler(model, metadata, data, opened, options, settings).Settle();
}

absl::Status SettleLabelsAfter(const Data& calibration, const Session& model,
                               const std::map<std::string, std::string>& metadata, const Data& data,
                               OpenedData& opened, EvaluateOptions& options) {
  if (data.classes.empty() && !calibration.classes.empty()) {
    OCTET_ASSIGN_OR_RETURN(opened.class_names, ReadClassFile(calibration.classes));
  }
  absl::Status alone = SettleLabels(model, metadata, data, opened, options).status();
  if (!absl::IsInvalidArgument(alone) || !HasSamples(calibration) ||
      DataName(calibration) == DataName(data))
    return alone;
  absl::StatusOr<OpenedData> earlier = OpenSharedData(calibration, model.graph().inputs, metadata);
  if (!earlier.ok()) return alone;
  const absl::StatusOr<ClassNames> names =
      SettleLabels(model, metadata, calibration, *earlier, options);
  if (!names.ok() || names->names.empty()) return alone;
  return SettleLabels(model, metadata, data, opened, options, {.of_training = *names}).status();
}

}  // namespace octet::internal
