#include "toolkit/data/sources/named_datasets.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>

#include "absl/strings/match.h"
#include "graph/base/files.h"
#include "toolkit/data/array_dataset.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/sources/box_labels.h"
#include "toolkit/data/sources/folder.h"
#include "toolkit/data/sources/image_dataset.h"
#include "toolkit/data/sources/list_file.h"
#include "toolkit/data/sources/small_images.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kEndlessDummySamples = 100;

// std::shuffle differs between libraries.
template <typename T>
void Shuffle(uint64_t seed, std::vector<T>& items) {
  std::mt19937_64 engine(seed);
  for (size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[engine() % left]);
}

std::vector<int64_t> SampleOrder(const DatasetRequest& request, int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (request.shuffle) Shuffle(request.seed, order);
  return order;
}

absl::Status RequireInputs(const DatasetRequest& request, size_t count) {
  OCTET_REQUIRE(request.inputs.size() == count, "gives ", count, " input(s), but the model has ",
                request.inputs.size(), "; give --data with an array for each");
  return absl::OkStatus();
}

absl::StatusOr<OpenedData> FromImages(const DatasetRequest& request, ImageList list) {
  OCTET_RETURN_IF_ERROR(RequireInputs(request, 1));
  OCTET_ASSIGN_OR_RETURN(Transforms transforms, request.choose_transforms(request.inputs[0]));
  if (request.shuffle) {
    Shuffle(request.seed, list.images);
  } else {
    SpreadOverLabels(request.data.samples, list);
  }
  OpenedData opened{.preprocess_record = ToRecord(transforms),
                    .classes = std::move(list.classes),
                    .files = std::move(list.files)};
  OCTET_ASSIGN_OR_RETURN(opened.dataset,
                         MakeImageDataset(request.inputs[0], std::move(list), std::move(transforms),
                                          {request.data.samples, request.data.batch}));
  return opened;
}

absl::StatusOr<OpenedData> FromArrays(const DatasetRequest& request, std::vector<Array> arrays,
                                      std::string record = "",
                                      std::vector<std::string> files = {}) {
  OpenedData opened{.preprocess_record = std::move(record), .files = std::move(files)};
  OCTET_ASSIGN_OR_RETURN(
      opened.dataset,
      MakeArrayDataset(request.inputs, std::move(arrays),
                       {request.data.samples, request.data.batch}, request.dataset.key));
  return opened;
}

// `make_row` gives one sample, with a first axis of 1.
absl::StatusOr<Array> RowByRow(std::string name, int64_t rows,
                               const std::function<absl::StatusOr<Tensor>(int64_t)>& make_row) {
  OCTET_ASSIGN_OR_RETURN(const Tensor first_row, make_row(0));
  Array array{std::move(name), first_row.dtype(), first_row.shape()};
  array.shape[0] = rows;
  array.read_rows = [make_row](int64_t first, int64_t count) -> absl::StatusOr<Tensor> {
    std::vector<Tensor> parts;
    for (int64_t row = first; row < first + count; ++row) {
      OCTET_ASSIGN_OR_RETURN(parts.emplace_back(), make_row(row));
    }
    return JoinRows(parts);
  };
  return array;
}

absl::StatusOr<Array> Pictures(const Port& input, int64_t count, const Transforms& transforms,
                               const std::function<absl::StatusOr<Tensor>(int64_t)>& read) {
  OCTET_ASSIGN_OR_RETURN(ImageLayout layout, LayoutOf(input));
  layout.has_batch_axis = true;
  return RowByRow(input.name, count, [=](int64_t row) -> absl::StatusOr<Tensor> {
    Picture picture;
    OCTET_ASSIGN_OR_RETURN(picture.pixels, read(row));
    OCTET_RETURN_IF_ERROR(ApplyTransforms(transforms, picture));
    return ToModelLayout(picture.pixels, layout);
  });
}

absl::StatusOr<ImageList> ImagesIn(const std::string& folder) {
  OCTET_ASSIGN_OR_RETURN(FolderContents contents, ScanFolder(folder));
  OCTET_REQUIRE(!contents.images.images.empty(), folder,
                ": has no images; name the folder that holds them");
  return std::move(contents.images);
}

absl::StatusOr<OpenedData> OpenImageFolder(const DatasetRequest& request) {
  OCTET_ASSIGN_OR_RETURN(ImageList list, ImagesIn(request.dataset["root"].text));
  return FromImages(request, std::move(list));
}

absl::StatusOr<OpenedData> OpenImagenetRaw(const DatasetRequest& request) {
  const std::string& root = request.dataset["data_path"].text;
  std::string list_path = fs::path(root) / "val_map.txt";
  request.dataset["image_list"].CopyTo(list_path);
  absl::StatusOr<ImageList> list = ReadImageList(list_path, root);
  if (std::error_code error; !list.ok() && fs::is_directory(root, error)) {
    // As for --data, the paths may also start at the list's folder.
    if (absl::StatusOr<ImageList> beside = ReadImageList(list_path); beside.ok())
      list = std::move(beside);
  }
  OCTET_RETURN_IF_ERROR(list.status());
  return FromImages(request, *std::move(list));
}

absl::StatusOr<OpenedData> OpenCocoRaw(const DatasetRequest& request) {
  const fs::path root = request.dataset["root"].text;
  OCTET_ASSIGN_OR_RETURN(ImageList list, ImagesIn(root / request.dataset["img_dir"].text));
  const std::string labels = request.data.labels.empty()
                                 ? (root / request.dataset["anno_dir"].text).string()
                                 : request.data.labels;
  OCTET_RETURN_IF_ERROR(AttachCocoLabels(labels, list));
  if (request.boxes_per_image > 0) {
    std::erase_if(list.images, [&](const ImageEntry& image) {
      return std::ssize(image.boxes) != request.boxes_per_image;
    });
    OCTET_REQUIRE(!list.images.empty(), "no image has the ", request.boxes_per_image,
                  " box(es) that LabelBalance asks for; remove the filter");
  }
  return FromImages(request, std::move(list));
}

absl::StatusOr<OpenedData> OpenSmallImages(const DatasetRequest& request) {
  OCTET_RETURN_IF_ERROR(RequireInputs(request, 1));
  const Tree& dataset = request.dataset;
  const std::string& root = dataset["root"].text;
  const bool train = dataset["train"].is_true();
  OCTET_ASSIGN_OR_RETURN(const SmallImages images, dataset.key == "CIFAR10"
                                                       ? ReadCifar10(root, train)
                                                       : ReadMnist(root, dataset.key, train));
  OCTET_ASSIGN_OR_RETURN(const Transforms transforms, request.choose_transforms(request.inputs[0]));
  const std::vector<int64_t> order = SampleOrder(request, images.labels.size());
  std::vector<int64_t> labels(order.size());
  std::ranges::transform(order, labels.begin(),
                         [&](int64_t index) { return images.labels.data<int64_t>()[index]; });
  OCTET_ASSIGN_OR_RETURN(const Array pixels,
                         Pictures(request.inputs[0], std::ssize(order), transforms,
                                  [images, order](int64_t row) { return images.Rgb(order[row]); }));
  return FromArrays(request, {pixels, ArrayOf(std::string(kLabelsName), MakeVector(labels))},
                    ToRecord(transforms), images.files);
}

absl::StatusOr<Tensor> DecodeFile(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  return WithContext(DecodeImage(file->bytes()), path);
}

// Each content image with each style.
absl::StatusOr<OpenedData> OpenStyleTransfer(const DatasetRequest& request) {
  OCTET_RETURN_IF_ERROR(RequireInputs(request, 2));
  const Tree& dataset = request.dataset;
  OCTET_ASSIGN_OR_RETURN(const ImageList contents, ImagesIn(dataset["content_folder"].text));
  OCTET_ASSIGN_OR_RETURN(const ImageList styles, ImagesIn(dataset["style_folder"].text));
  Transforms given;
  if (request.has_transforms) {
    OCTET_ASSIGN_OR_RETURN(given, request.choose_transforms(request.inputs[0]));
  }
  const std::vector<double> shape = dataset["resize_shape"].numbers();
  Transforms steps = {{"resize", {shape.back(), shape.front()}, ResizeFilter::kBicubic},
                      {"divide", {255}}};
  steps.insert(steps.end(), given.begin(), given.end());
  const int64_t style_count = std::ssize(styles.images);
  const std::vector<int64_t> order =
      SampleOrder(request, std::ssize(contents.images) * style_count);
  const size_t style_input = absl::StrContainsIgnoreCase(request.inputs[0].name, "style") ? 0 : 1;
  OCTET_ASSIGN_OR_RETURN(
      const Array content,
      Pictures(request.inputs[1 - style_input], std::ssize(order), steps, [=](int64_t row) {
        return DecodeFile(contents.images[order[row] / style_count].path);
      }));
  steps.insert(steps.begin(), {"crop-share", {1 - 2 * dataset["crop_ratio"].number()}});
  OCTET_ASSIGN_OR_RETURN(
      const Array style,
      Pictures(request.inputs[style_input], std::ssize(order), steps, [=](int64_t row) {
        return DecodeFile(styles.images[order[row] % style_count].path);
      }));
  std::vector<std::string> files = contents.files;
  files.insert(files.end(), styles.files.begin(), styles.files.end());
  return FromArrays(request, {content, style}, given.empty() ? "" : ToRecord(given),
                    std::move(files));
}

absl::StatusOr<Array> DummyArray(const DatasetRequest& request, size_t input, Shape shape) {
  const auto setting = [&](std::string_view key) -> const Tree& {
    const std::vector<Tree>& values = request.dataset[key].items;
    return values[values.size() == 1 ? 0 : input];
  };
  const double low = setting("low").number();
  const double high = setting("high").number();
  const DType dtype =
      *std::ranges::find(kDummyTypes, setting("dtype").text, [](DType each) { return Name(each); });
  const int64_t rows = std::exchange(shape[0], 1);
  const uint64_t seed = request.seed;
  return RowByRow(request.inputs[input].name, rows, [=](int64_t row) -> absl::StatusOr<Tensor> {
    OCTET_ASSIGN_OR_RETURN(Tensor values, AllocateTensor(DType::kFloat32, shape));
    std::seed_seq seeds{seed, input, static_cast<uint64_t>(row)};
    std::mt19937 engine(seeds);
    for (float& value : values.values<float>())
      value = static_cast<float>(low + (high - low) * 0x1p-24 * static_cast<double>(engine() >> 8));
    return Cast(values, dtype);
  });
}

// The first extent of a `shape` counts samples. An `input_shape` lacks that one.
absl::StatusOr<OpenedData> OpenDummy(const DatasetRequest& request) {
  const bool is_endless = request.dataset.key == "dummy_v2";
  const std::vector<Tree>& shapes = request.dataset[is_endless ? "input_shape" : "shape"].items;
  if (shapes.size() != 1) OCTET_RETURN_IF_ERROR(RequireInputs(request, shapes.size()));
  for (const char* key : {"low", "high", "dtype"}) {
    const size_t count = request.dataset[key].items.size();
    OCTET_REQUIRE(count == 1 || count == request.inputs.size(), "`", key, "` has ", count,
                  " values for ", request.inputs.size(), " input(s); give one, or one per input");
  }
  std::vector<Array> arrays;
  for (size_t input = 0; input < request.inputs.size(); ++input) {
    Shape shape;
    shapes[shapes.size() == 1 ? 0 : input].CopyTo(shape);
    if (is_endless)
      shape.insert(shape.begin(),
                   request.data.samples > 0 ? request.data.samples : kEndlessDummySamples);
    OCTET_ASSIGN_OR_RETURN(arrays.emplace_back(), DummyArray(request, input, std::move(shape)));
  }
  OCTET_ASSIGN_OR_RETURN(OpenedData opened, FromArrays(request, std::move(arrays)));
  opened.notes.emplace_back(
      "the dummy dataset is noise: good for timing, but not for ranges or accuracy");
  return opened;
}

struct DatasetKind {
  std::string_view name;
  absl::StatusOr<OpenedData> (*open)(const DatasetRequest&);
};

constexpr DatasetKind kDatasets[] = {
    {"ImageFolder", OpenImageFolder},
    {"ImagenetRaw", OpenImagenetRaw},
    {"COCORaw", OpenCocoRaw},
    {"MNIST", OpenSmallImages},
    {"FashionMNIST", OpenSmallImages},
    {"CIFAR10", OpenSmallImages},
    {"style_transfer", OpenStyleTransfer},
    {"dummy", OpenDummy},
    {"dummy_v2", OpenDummy},
};

}  // namespace

bool HasDataset(std::string_view name) {
  return name == "path" || std::ranges::count(kDatasets, name, &DatasetKind::name) > 0;
}

absl::StatusOr<OpenedData> OpenDataset(const DatasetRequest& request) {
  const DatasetKind* kind = std::ranges::find(kDatasets, request.dataset.key, &DatasetKind::name);
  if (kind == std::end(kDatasets))
    return Unsupported("Octet lacks this dataset; give the samples with --data");
  return kind->open(request);
}

}  // namespace octet::internal
