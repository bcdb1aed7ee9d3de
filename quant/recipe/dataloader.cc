#include "quant/recipe/dataloader.h"

#include <algorithm>

#include "quant/data/images/preprocessing.h"
#include "quant/recipe/datasets.h"
#include "quant/recipe/transforms.h"

namespace octet::internal {
namespace {

constexpr Named<Letterbox> kLetterboxes[] = {
    {"none", Letterbox::kNone}, {"top_left", Letterbox::kTopLeft}, {"center", Letterbox::kCenter}};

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

class RecipeLoader final : public DataLoader {
 public:
  RecipeLoader(Tree loader, const Tree& postprocess, LoaderContext context)
      : loader_(std::move(loader)),
        postprocess_(postprocess["transform"]),
        context_(std::move(context)),
        transforms_(
            WithContext(ReadTransforms(loader_["transform"], context_.framework), context_.file)) {
    loader_["seed"].CopyTo(context_.seed);
  }

  const Tree& dataset() const {
    return loader_["dataset"].items.empty() ? loader_[""] : loader_["dataset"].items[0];
  }

  std::string name() const override {
    return dataset().key == "path" ? dataset().text : dataset().key;
  }

  std::vector<std::string> paths() const override {
    std::vector<std::string> paths = {context_.file, dataset().text};
    paths.push_back(dataset()["image_list"].text);
    return paths;
  }

  absl::StatusOr<OpenedData> Open(
      const Data& data, std::span<const Port> inputs,
      const std::map<std::string, std::string>& metadata) const override {
    Data source = data;
    if (!HasOwnSamples(data) && dataset().key == "path") source.path = dataset().text;
    const bool is_own = HasOwnSamples(source) || !dataset();
    const TransformChooser choose = [&](const Port& input) -> absl::StatusOr<Transforms> {
      // Without transforms, a named dataset gives its pixels as they are, unless the model knows
      // better.
      const bool has_other = is_own || metadata.contains(kPreprocessKey);
      if (IsGiven(data.preprocessing) || (!has_transforms() && has_other))
        return ChooseTransforms(data.preprocessing, input, metadata);
      return TransformsFor(input);
    };
    OCTET_ASSIGN_OR_RETURN(OpenedData opened, is_own
                                                  ? OpenOwnSamples(source, inputs, metadata, choose)
                                                  : OpenNamed(data, inputs, choose));
    if (has_transforms() && opened.preprocess_record.empty())
      NoteUnused("transform", "the data holds arrays, which go to the model as they are", opened);
    if (is_own && loader_["shuffle"].is_true())
      NoteUnused("shuffle", "this data is read in its own order", opened);
    if (is_own || dataset().key != "COCORaw")
      NoteUnused("filter", "only COCORaw is filtered", opened);
    OCTET_RETURN_IF_ERROR(Adjust(opened));
    return opened;
  }

  Tree Record() const {
    Tree record;
    record.Set("dataset", loader_["dataset"]);
    record.Set("filter", loader_["filter"]);
    record.Set("shuffle", loader_["shuffle"]);
    record.Set("seed", Tree::Number(static_cast<double>(context_.seed)));
    return record;
  }

  void NoteWhatIsLacking(Notes& notes) const {
    if (dataset() && !HasDataset(dataset().key))
      notes.push_back(absl::StrCat(Where(dataset()), "Octet lacks the dataset ", dataset().key,
                                   "; --data can replace it"));
    if (!transforms_.ok())
      notes.emplace_back(transforms_.status().message().substr(context_.file.size() + 2));
  }

 private:
  bool has_transforms() const { return !transforms_.ok() || !transforms_->empty(); }

  absl::StatusOr<Transforms> TransformsFor(const Port& input) const {
    OCTET_ASSIGN_OR_RETURN(Transforms steps, absl::StatusOr<Transforms>(transforms_));
    OCTET_ASSIGN_OR_RETURN(const ImageLayout layout, LayoutOf(input));
    if (layout.channels == 1) steps.insert(steps.begin(), {"grey"});
    return steps;
  }

  absl::StatusOr<OpenedData> OpenNamed(const Data& data, std::span<const Port> inputs,
                                       const TransformChooser& choose) const {
    return WithContext(
        OpenDataset({.dataset = dataset(),
                     .data = data,
                     .inputs = inputs,
                     .choose_transforms = choose,
                     .has_transforms = has_transforms() || IsGiven(data.preprocessing),
                     .shuffle = loader_["shuffle"].is_true(),
                     .seed = static_cast<uint64_t>(context_.seed),
                     .boxes_per_image = loader_["filter"]["LabelBalance"]["size"].integer()}),
        absl::StrCat(context_.file, ": ", Where(dataset()), dataset().key));
  }

  void NoteUnused(std::string_view key, std::string_view why, OpenedData& opened) const {
    if (loader_[key])
      opened.notes.push_back(
          absl::StrCat(context_.file, ": ", Where(loader_[key]), key, " is not used: ", why));
  }

  absl::Status Adjust(OpenedData& opened) const {
    int64_t shift = 0;
    for (const Tree& entry : loader_["transform"].Entries()) shift += entry["LabelShift"].integer();
    for (const Tree& step : postprocess_.items) {
      // The metric squad_f1 finds the answer's span itself.
      if (step.key.starts_with("SquadV1")) continue;
      if (step.key != "LabelShift")
        return Unsupported(context_.file, ": ", Where(step), "Octet lacks the transform ", step.key,
                           "; remove it, and choose a metric that does without");
      shift += step.integer();
    }
    const Dataset& dataset = *opened.dataset;
    int64_t dropped = 0;
    if (loader_["last_batch"].text == "discard" && dataset.batch_count() > 1) {
      OCTET_ASSIGN_OR_RETURN(const Batch first, dataset.Read(0));
      dropped = dataset.sample_count() % first.samples;
    }
    // The recipe has numbered the labels itself.
    if (shift != 0) opened.classes = {};
    if (shift != 0 || dropped > 0)
      opened.dataset = std::make_unique<AdjustedDataset>(std::move(opened.dataset), shift, dropped);
    return absl::OkStatus();
  }

  Tree loader_;
  Tree postprocess_;
  LoaderContext context_;
  absl::StatusOr<Transforms> transforms_;
};

absl::StatusOr<Preprocessing> ReadPreprocessing(const Tree& loader) {
  Preprocessing settings;
  loader["preprocess"].CopyTo(settings.preset);
  for (const auto& [key, size] :
       {std::pair{"resize", &settings.resize}, {"crop", &settings.crop}}) {
    const std::vector<Tree>& sides = loader[key].items;
    if (sides.size() > 2)
      return InvalidAt(loader[key], key, " takes one side, or a height and a width");
    if (!sides.empty()) sides[0].CopyTo(size->height);
    if (sides.size() == 2) sides[1].CopyTo(size->width);
  }
  CopyChoice(loader["letterbox"], kLetterboxes, settings.letterbox);
  loader["pad_value"].CopyTo(settings.pad_value);
  loader["interpolation"].CopyTo(settings.interpolation);
  loader["bgr"].CopyTo(settings.bgr);
  loader["mean"].CopyTo(settings.mean);
  loader["std"].CopyTo(settings.std);
  if (IsGiven(settings) && !loader["transform"].items.empty())
    return InvalidAt(loader["transform"], "give either transform, or preprocess and its options");
  if (settings.preset.starts_with("v1")) {
    OCTET_RETURN_IF_ERROR(WithContext(ParseRecord(settings.preset).status(),
                                      Where(loader["preprocess"]) + "preprocess"));
  } else if (IsGiven(settings)) {
    Notes unused;
    const Key presets = ChoiceKey("preprocess", {"imagenet", "unit", "signed", "raw"});
    if (!loader["preprocess"])
      return InvalidAt(loader,
                       "the options for images need `preprocess`: imagenet, unit, signed or raw");
    OCTET_RETURN_IF_ERROR(Resolve(loader["preprocess"], presets, "", unused).status());
  }
  return settings;
}

}  // namespace

Key DataLoaderKey() {
  constexpr double kLargestSide = 65536;
  return Section(
      "dataloader",
      {DatasetKey(), TransformKey(), IntegerKey("batch_size", 1),
       ChoiceKey("last_batch", {"rollover", "discard"}), BoolKey("shuffle"),
       IntegerKey("seed", 0, UINT32_MAX),
       Section("filter", {Section("LabelBalance", {IntegerKey("size", 1).Required()})}),
       BoolKey("distributed").Ignored("Octet works in one process"), PathKey("labels"),
       PathKey("classes"), TextKey("preprocess"), IntegerKey("resize", 1, kLargestSide).List(),
       IntegerKey("crop", 1, kLargestSide).List(), ChoiceKey("letterbox", kLetterboxes),
       IntegerKey("pad_value", 0, 255),
       ChoiceKey("interpolation", {"bilinear", "bicubic", "nearest"}), NumberKey("mean").List(),
       NumberKey("std", 1e-9).List(), BoolKey("bgr")});
}

Key PostprocessKey() {
  constexpr std::string_view kOnTokens =
      "SquadF1 finds each answer itself, and compares its tokens";
  return Section("postprocess",
                 {Section("transform", {IntegerKey("LabelShift", -kLargestSetting),
                                        AnyKey("Collect"), AnyKey("SquadV1").Ignored(kOnTokens),
                                        AnyKey("SquadV1ModelZoo").Ignored(kOnTokens)})});
}

absl::StatusOr<Data> ReadDataLoader(const Tree& loader, const Tree& postprocess,
                                    const LoaderContext& context, Notes& notes) {
  if (!loader && !postprocess) return Data();
  if (loader["dataset"].items.size() > 1)
    return InvalidAt(loader["dataset"].items[1], "a dataloader has one dataset; remove the others");
  Data data;
  OCTET_ASSIGN_OR_RETURN(data.preprocessing, ReadPreprocessing(loader));
  loader["labels"].CopyTo(data.labels);
  loader["classes"].CopyTo(data.classes);
  loader["batch_size"].CopyTo(data.batch);
  auto opener = std::make_shared<RecipeLoader>(loader, postprocess, context);
  opener->NoteWhatIsLacking(notes);
  data.loader = std::move(opener);
  return data;
}

Tree RecordDataLoader(const Data& data, const std::string& preprocess_record) {
  Tree record;
  const auto* loader = dynamic_cast<const RecipeLoader*>(data.loader.get());
  if (loader != nullptr && loader->dataset() && !HasOwnSamples(data)) {
    record = loader->Record();
    if (!data.labels.empty()) record.Set("labels", Tree::Text(data.labels));
  }
  if (!preprocess_record.empty()) record.Set("preprocess", Tree::Text(preprocess_record));
  return record;
}

}  // namespace octet::internal
