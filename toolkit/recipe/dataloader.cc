#include "toolkit/recipe/dataloader.h"

#include "engine/api/boundary.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/data/sources/loader.h"
#include "toolkit/data/sources/named_datasets.h"
#include "toolkit/recipe/transforms.h"

namespace octet::internal {
namespace {

constexpr Named<Letterbox> kLetterboxes[] = {
    {"none", Letterbox::kNone}, {"top_left", Letterbox::kTopLeft}, {"center", Letterbox::kCenter}};

Key DummyKey(std::string_view name, std::string_view shape, Key labels) {
  std::vector<std::string_view> types;
  for (const DType dtype : kDummyTypes) types.push_back(Name(dtype));
  return Section(name, {ShapesKey(shape).Required(), NumberKey("low").List().Default("-128"),
                        NumberKey("high").List().Default("127"),
                        ChoiceKey("dtype", types).List().Default("float32"),
                        std::move(labels).Ignored("the float model's outputs are the labels")});
}

Key DatasetKey() {
  const Key root = PathKey("root").Required();
  std::vector<Key> keys = {
      PathKey("path"),
      Section("ImageFolder", {root}),
      Section("ImagenetRaw", {PathKey("data_path").Required(), PathKey("image_list")}),
      Section("COCORaw", {root, TextKey("img_dir").Default("val2017"),
                          TextKey("anno_dir").Default("annotations/instances_val2017.json"),
                          IntegerKey("num_cores", 1).Ignored("use --threads")}),
      Section("style_transfer",
              {PathKey("content_folder").Required(), PathKey("style_folder").Required(),
               NumberKey("crop_ratio", 0, 0.49).Default("0.1"),
               IntegerKey("resize_shape", 1).List().Default("256, 256"),
               TextKey("image_format").Ignored("all images are read")}),
      DummyKey("dummy", "shape", BoolKey("label")),
      DummyKey("dummy_v2", "input_shape", ShapesKey("label_shape"))};
  for (const char* small : {"MNIST", "FashionMNIST", "CIFAR10"})
    keys.push_back(Section(small, {root, BoolKey("train").Default("false"),
                                   BoolKey("download").Ignored("Octet downloads nothing")}));
  for (const char* lacking :
       {"CIFAR100", "COCONpy", "COCORecord", "GLUE", "ImageRecord", "Imagenet", "TFRecordDataset",
        "VOCRecord", "bert", "mzbert", "sparse_dummy_v2"})
    keys.push_back(AnyKey(lacking));
  return Section("dataset", std::move(keys));
}

absl::StatusOr<std::string> TransformRecord(const Tree& loader, std::string_view framework) {
  OCTET_ASSIGN_OR_RETURN(const Transforms steps, ReadTransforms(loader["transform"], framework));
  return steps.empty() ? "" : ToRecord(steps);
}

absl::StatusOr<int64_t> LabelShift(const Tree& loader, const Tree& postprocess) {
  int64_t shift = 0;
  for (const Tree& entry : loader["transform"].Entries()) shift += entry["LabelShift"].integer();
  for (const Tree& step : postprocess["transform"].items) {
    // The metric squad_f1 finds the answer's span itself.
    if (step.key.starts_with("SquadV1")) continue;
    if (step.key != "LabelShift")
      return Unsupported(Where(step), "Octet lacks the transform ", step.key,
                         "; remove it, and choose a metric that does without");
    shift += step.integer();
  }
  return shift;
}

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
       BoolKey("distributed").Ignored("start Octet with mpirun and --distributed"),
       PathKey("labels"), PathKey("classes"), TextKey("preprocess"),
       IntegerKey("resize", 1, kLargestSide).List(), IntegerKey("crop", 1, kLargestSide).List(),
       ChoiceKey("letterbox", kLetterboxes), IntegerKey("pad_value", 0, 255),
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
  if (const Tree& dataset = DatasetOf(loader); dataset && !HasDataset(dataset.key))
    notes.push_back(absl::StrCat(Where(dataset), "Octet lacks the dataset ", dataset.key,
                                 "; --data can replace it"));
  const absl::StatusOr<std::string> transforms = TransformRecord(loader, context.framework);
  if (!transforms.ok()) notes.emplace_back(transforms.status().message());
  data.loader = {context.file, loader.ToSetting(), ToResult(WithContext(transforms, context.file)),
                 ToResult(WithContext(LabelShift(loader, postprocess), context.file)),
                 static_cast<uint64_t>(loader["seed"] ? loader["seed"].integer() : context.seed)};
  return data;
}

Tree RecordDataLoader(const Data& data, const std::string& preprocess_record) {
  Tree record;
  if (data.loader && HasSamples(data) && !HasOwnSamples(data)) {
    const Tree loader = Tree::Of(data.loader->section);
    for (const char* key : {"dataset", "filter", "shuffle"}) record.Set(key, loader[key]);
    record.Set("seed", Tree::Number(static_cast<double>(data.loader->seed)));
    if (!data.labels.empty()) record.Set("labels", Tree::Text(data.labels));
  }
  if (!preprocess_record.empty()) record.Set("preprocess", Tree::Text(preprocess_record));
  return record;
}

}  // namespace octet::internal
