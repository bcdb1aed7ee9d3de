#include "toolkit/data/sources/loader.h"

#include "engine/api/boundary.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/data/sources/named_datasets.h"

namespace octet::internal {
namespace {

// LabelShift and `last_batch: discard`.
class AdjustedDataset final : public Dataset {
 public:
  AdjustedDataset(std::unique_ptr<Dataset> inner, int64_t label_shift, int64_t dropped_samples)
      : inner_(std::move(inner)), label_shift_(label_shift), dropped_samples_(dropped_samples) {}

  int64_t batch_count() const override { return inner_->batch_count() - (dropped_samples_ > 0); }
  int64_t sample_count() const override { return inner_->sample_count() - dropped_samples_; }

  absl::StatusOr<Batch> Read(int64_t index) const override {
    OCTET_ASSIGN_OR_RETURN(Batch batch, inner_->Read(index));
    if (label_shift_ == 0 || !batch.labels.defined()) return batch;
    OCTET_REQUIRE(!IsFloat(batch.labels.dtype()), batch.source,
                  ": LabelShift needs labels that are classes; remove it from the recipe");
    batch.labels = Clone(Cast(batch.labels, DType::kInt64));
    for (int64_t& label : batch.labels.values<int64_t>())
      label = static_cast<int64_t>(static_cast<uint64_t>(label) - label_shift_);
    return batch;
  }

 private:
  std::unique_ptr<Dataset> inner_;
  int64_t label_shift_;
  int64_t dropped_samples_;
};

absl::Status Adjust(int64_t label_shift, bool discards_last_batch, OpenedData& opened) {
  const Dataset& dataset = *opened.dataset;
  int64_t dropped = 0;
  if (discards_last_batch && dataset.batch_count() > 1) {
    OCTET_ASSIGN_OR_RETURN(const Batch first, dataset.Read(0));
    dropped = dataset.sample_count() % first.samples;
  }
  // The recipe has numbered the labels itself.
  if (label_shift != 0) opened.classes = {};
  if (label_shift != 0 || dropped > 0)
    opened.dataset =
        std::make_unique<AdjustedDataset>(std::move(opened.dataset), label_shift, dropped);
  return absl::OkStatus();
}

absl::StatusOr<Transforms> TransformsFor(const DataLoader& loader, const Port& input) {
  if (!loader.transforms) return ToStatus(loader.transforms.error());
  Transforms steps;
  if (!loader.transforms->empty()) {
    OCTET_ASSIGN_OR_RETURN(steps, ParseRecord(*loader.transforms));
  }
  OCTET_ASSIGN_OR_RETURN(const ImageLayout layout, LayoutOf(input));
  if (layout.channels == 1) steps.insert(steps.begin(), {"grey"});
  return steps;
}

}  // namespace

const Tree& DatasetOf(const Tree& section) {
  const Tree& datasets = section["dataset"];
  return datasets.items.empty() ? datasets[""] : datasets.items[0];
}

absl::StatusOr<OpenedData> OpenWithLoader(const DataLoader& loader, const Data& data,
                                          std::span<const Port> inputs,
                                          const std::map<std::string, std::string>& metadata) {
  const Tree section = Tree::Of(loader.section);
  const Tree& dataset = DatasetOf(section);
  Data source = data;
  if (!HasOwnSamples(data) && dataset.key == "path") source.path = dataset.text;
  const bool is_own = HasOwnSamples(source) || !dataset;
  const bool has_transforms = !loader.transforms || !loader.transforms->empty();
  const TransformChooser choose = [&](const Port& input) {
    // Without transforms, a named dataset gives its pixels as they are, unless the model knows
    // better.
    const bool has_other = is_own || metadata.contains(kPreprocessKey);
    return IsGiven(data.preprocessing) || (!has_transforms && has_other)
               ? ChooseTransforms(data.preprocessing, input, metadata)
               : TransformsFor(loader, input);
  };
  const DatasetRequest request{
      .dataset = dataset,
      .data = data,
      .inputs = inputs,
      .choose_transforms = choose,
      .has_transforms = has_transforms || IsGiven(data.preprocessing),
      .shuffle = section["shuffle"].is_true(),
      .seed = loader.seed,
      .boxes_per_image = section["filter"]["LabelBalance"]["size"].integer()};
  OCTET_ASSIGN_OR_RETURN(
      OpenedData opened,
      is_own ? OpenOwnSamples(source, inputs, metadata, choose)
             : WithContext(OpenDataset(request),
                           absl::StrCat(loader.file, ": ", Where(dataset), dataset.key)));

  const auto note_unused = [&](std::string_view key, std::string_view why) {
    if (section[key])
      opened.notes.push_back(
          absl::StrCat(loader.file, ": ", Where(section[key]), key, " is not used: ", why));
  };
  if (has_transforms && opened.preprocess_record.empty())
    note_unused("transform", "the data holds arrays, which go to the model as they are");
  if (is_own && request.shuffle) note_unused("shuffle", "this data is read in its own order");
  if (is_own || dataset.key != "COCORaw") note_unused("filter", "only COCORaw is filtered");
  if (!loader.label_shift) return ToStatus(loader.label_shift.error());
  OCTET_RETURN_IF_ERROR(
      Adjust(*loader.label_shift, section["last_batch"].text == "discard", opened));
  return opened;
}

}  // namespace octet::internal
