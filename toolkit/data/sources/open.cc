#include "toolkit/data/sources/open.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "graph/base/files.h"
#include "toolkit/data/array_dataset.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/numpy/reader.h"
#include "toolkit/data/sources/box_labels.h"
#include "toolkit/data/sources/call_dataset.h"
#include "toolkit/data/sources/class_names.h"
#include "toolkit/data/sources/folder.h"
#include "toolkit/data/sources/image_dataset.h"
#include "toolkit/data/sources/list_file.h"
#include "toolkit/data/sources/loader.h"

namespace octet {

bool HasSamples(const Data& data) {
  return internal::HasOwnSamples(data) || !DataName(data).empty();
}

std::string DataName(const Data& data) {
  if (!data.loader || internal::HasOwnSamples(data)) return data.path;
  const auto section = internal::Tree::Of(data.loader->section);
  const internal::Tree& dataset = internal::DatasetOf(section);
  return dataset.key == "path" ? dataset.text : dataset.key;
}

namespace internal {
namespace {

class Opener {
 public:
  Opener(const Data& data, std::span<const Port> inputs, int64_t keypoint_values,
         const TransformChooser& choose_transforms)
      : data_(data),
        inputs_(inputs),
        keypoint_values_(keypoint_values),
        choose_transforms_(choose_transforms) {}

  absl::StatusOr<OpenedData> Open() && {
    OCTET_REQUIRE(!data_.path.empty() + !data_.arrays.empty() + (data_.read != nullptr) == 1,
                  "give the data as exactly one of a path, arrays and a callback");
    OCTET_REQUIRE(data_.samples >= 0 && data_.batch >= 0 && data_.calls >= 0,
                  "the numbers of samples and calls, and the batch size, cannot be negative");
    if (data_.read) {
      result_.dataset = MakeCallbackDataset(inputs_, Limited(data_.calls), data_.read);
    } else {
      OCTET_RETURN_IF_ERROR(data_.path.empty() ? OpenMemory() : OpenPath());
    }
    OCTET_REQUIRE(!result_.preprocess_record.empty() ||
                      (!IsGiven(data_.preprocessing) && data_.labels.empty()),
                  source(),
                  ": holds arrays, which go to the model as they are; leave out --labels, "
                  "--preprocess and its options, which are for image files");
    OCTET_RETURN_IF_ERROR(CheckHasNumbers(*result_.dataset, inputs_, source()));
    return std::move(result_);
  }

 private:
  std::string source() const { return data_.path.empty() ? "the data" : data_.path; }
  BatchOptions batching() const { return {data_.samples, data_.batch}; }
  int64_t Limited(int64_t count) const {
    return data_.samples > 0 ? std::min(count, data_.samples) : count;
  }

  absl::Status OpenMemory() {
    std::vector<Array> arrays;
    for (const auto& [name, view] : data_.arrays) {
      OCTET_RETURN_IF_ERROR(CheckShape(view.dtype, view.shape));
      OCTET_REQUIRE(SizeOf(view.dtype) > 0 && (view.data || Product(view.shape) == 0), "array '",
                    name, "' has no type or no data");
      arrays.push_back(ArrayOf(name, Tensor(view.dtype, view.shape, const_cast<void*>(view.data))));
    }
    return UseArrays(std::move(arrays));
  }

  absl::Status OpenPath() {
    const std::string& path = data_.path;
    if (std::error_code error; std::filesystem::is_directory(path, error)) return OpenFolder();
    OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
    OCTET_REQUIRE(!file->bytes().empty(), path, ": is empty; save the data again");
    const auto ends_with = [&](std::string_view end) {
      return absl::EndsWithIgnoreCase(path, end);
    };
    if (IsImageFile(file->bytes()) || HasImageExtension(path))
      return UseImages({.images = {{path}}, .files = {path}});
    if (IsNumpyFile(file->bytes()) || ends_with(".npy") || ends_with(".npz") || ends_with(".pb")) {
      OCTET_ASSIGN_OR_RETURN(std::vector<Array> arrays, OpenArrays(path, inputs_));
      result_.files = {path};
      return UseArrays(std::move(arrays));
    }
    OCTET_ASSIGN_OR_RETURN(ImageList list, ReadImageList(path));
    return UseImages(std::move(list));
  }

  absl::Status OpenFolder() {
    OCTET_ASSIGN_OR_RETURN(FolderContents contents, ScanFolder(data_.path));
    std::vector<ImageEntry>& images = contents.images.images;
    OCTET_REQUIRE(
        !contents.calls.empty() || !images.empty(), data_.path,
        ": has no images and no .npy, .npz or .pb files; name the folder that holds the data");
    const bool use_images =
        images.size() > contents.calls.size() || (!images.empty() && IsGiven(data_.preprocessing));
    std::vector<std::string>& skipped = contents.others;
    if (use_images) {
      skipped.insert(skipped.end(), contents.calls.begin(), contents.calls.end());
    } else {
      for (const ImageEntry& image : images) skipped.push_back(image.path);
    }
    if (!skipped.empty()) {
      result_.notes.push_back(absl::StrCat("skipped ", skipped.size(), " file(s) that are not ",
                                           use_images ? "images" : "arrays", ", such as ",
                                           skipped[0]));
    }
    if (use_images) return UseImages(std::move(contents.images));
    for (const std::string& call : contents.calls)
      std::ranges::move(FilesOfCall(call, inputs_), std::back_inserter(result_.files));
    contents.calls.resize(Limited(std::ssize(contents.calls)));
    result_.dataset = MakeFileDataset(inputs_, std::move(contents.calls));
    result_.file_per_call = true;
    return absl::OkStatus();
  }

  absl::Status UseArrays(std::vector<Array> arrays) {
    const auto matched = MatchArrays(inputs_, arrays);
    for (size_t i = 0; matched.ok() && i < inputs_.size(); ++i) {
      if (matched->inputs[i].dtype == DType::kUint8 && IsFloat(inputs_[i].dtype)) {
        result_.notes.push_back(absl::StrCat(
            source(), ": holds uint8, which goes unscaled, as 0..255, to the float input '",
            inputs_[i].name, "'"));
      }
    }
    OCTET_ASSIGN_OR_RETURN(result_.dataset,
                           MakeArrayDataset(inputs_, std::move(arrays), batching(), source()));
    return absl::OkStatus();
  }

  absl::StatusOr<Transforms> ChooseTransforms() const {
    OCTET_REQUIRE(inputs_.size() == 1, "holds images, but the model has ", inputs_.size(),
                  " inputs; give an .npz with one array for each");
    return choose_transforms_(inputs_[0]);
  }

  absl::Status AttachBoxes(ImageList& list) {
    std::error_code error;
    if (data_.labels.empty() || std::filesystem::is_directory(data_.labels, error)) {
      return AttachYoloLabels(data_.labels, keypoint_values_, list);
    }
    const size_t before = list.images.size();
    OCTET_RETURN_IF_ERROR(AttachCocoLabels(data_.labels, list));
    if (list.images.size() < before) {
      result_.notes.push_back(absl::StrCat("skipped ", before - list.images.size(),
                                           " image(s) that ", data_.labels, " does not list"));
    }
    return absl::OkStatus();
  }

  absl::Status UseImages(ImageList list) {
    OCTET_ASSIGN_OR_RETURN(Transforms transforms, WithContext(ChooseTransforms(), source()));
    OCTET_RETURN_IF_ERROR(AttachBoxes(list));
    SpreadOverLabels(data_.samples, list);
    result_.preprocess_record = ToRecord(transforms);
    result_.classes = std::move(list.classes);
    result_.files = std::move(list.files);
    OCTET_ASSIGN_OR_RETURN(result_.dataset,
                           WithContext(MakeImageDataset(inputs_[0], std::move(list),
                                                        std::move(transforms), batching()),
                                       source()));
    return absl::OkStatus();
  }

  const Data& data_;
  std::span<const Port> inputs_;
  int64_t keypoint_values_;
  const TransformChooser& choose_transforms_;
  OpenedData result_;
};

}  // namespace

bool HasOwnSamples(const Data& data) {
  return !data.path.empty() || !data.arrays.empty() || data.read;
}

std::vector<std::string> PathsOf(const Data& data) {
  std::vector<std::string> paths;
  if (data.loader) {
    const Tree section = Tree::Of(data.loader->section);
    paths = {data.loader->file, DatasetOf(section).text, DatasetOf(section)["image_list"].text};
  }
  paths.insert(paths.end(), {data.path, data.labels, data.classes});
  return paths;
}

absl::StatusOr<Transforms> ChooseTransforms(const Preprocessing& settings, const Port& input,
                                            const std::map<std::string, std::string>& metadata) {
  const auto record = metadata.find(kPreprocessKey);
  if (record == metadata.end() || IsGiven(settings)) return ResolvePreprocessing(settings, input);
  OCTET_ASSIGN_OR_RETURN(const Transforms recorded, ParseRecord(record->second));
  return WithoutRandomness(recorded);
}

absl::StatusOr<OpenedData> OpenOwnSamples(const Data& data, std::span<const Port> inputs,
                                          const std::map<std::string, std::string>& metadata,
                                          const TransformChooser& choose_transforms) {
  return Opener(data, inputs, KeypointValues(metadata), choose_transforms).Open();
}

absl::StatusOr<OpenedData> OpenData(const Data& data, std::span<const Port> inputs,
                                    const std::map<std::string, std::string>& metadata) {
  const TransformChooser choose = [&](const Port& input) {
    return ChooseTransforms(data.preprocessing, input, metadata);
  };
  OCTET_ASSIGN_OR_RETURN(OpenedData opened,
                         data.loader ? OpenWithLoader(*data.loader, data, inputs, metadata)
                                     : OpenOwnSamples(data, inputs, metadata, choose));
  if (!data.classes.empty()) {
    OCTET_ASSIGN_OR_RETURN(opened.class_names, ReadClassFile(data.classes));
    opened.files.push_back(data.classes);
  }
  return opened;
}

}  // namespace internal
}  // namespace octet
