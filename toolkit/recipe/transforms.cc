#include "toolkit/recipe/transforms.h"

#include <algorithm>
#include <cmath>

namespace octet::internal {
namespace {

constexpr double kLargestSide = 65536;
constexpr double kWhite = 255;

class Translator {
 public:
  explicit Translator(std::string_view framework)
      : is_tensorflow_(framework.find("tensorflow") != std::string_view::npos),
        is_pytorch_(framework.starts_with("pytorch")) {}

  Transforms TakeSteps() { return std::move(steps_); }

  absl::Status Add(const Tree& transform) {
    const size_t first = steps_.size();
    OCTET_RETURN_IF_ERROR(Translate(transform));
    const Tree& filter =
        transform["interpolation"] ? transform["interpolation"] : transform["resize_method"];
    for (Transform& step : std::span(steps_).subspan(first)) {
      if (filter) {
        OCTET_ASSIGN_OR_RETURN(step.filter, ParseResizeFilter(filter.text));
      }
      OCTET_RETURN_IF_ERROR(CheckTransform(step));
    }
    return absl::OkStatus();
  }

 private:
  static std::vector<double> Size(const Tree& transform) {
    if (!transform["size"]) return {transform["height"].number(), transform["width"].number()};
    std::vector<double> sides = transform["size"].numbers();
    if (sides.size() == 1) sides.push_back(sides[0]);
    return sides;
  }

  void Step(std::string name, std::vector<double> arguments = {}) {
    steps_.push_back({std::move(name), std::move(arguments)});
  }
  void StepIfGiven(std::string name, const Tree& arguments) {
    if (arguments) Step(std::move(name), arguments.numbers());
  }

  absl::Status Translate(const Tree& transform) {
    const std::string& name = transform.key;
    if (name == "Resize") {
      Step(is_pytorch_ && transform["size"].items.size() == 1 ? "cover" : "resize",
           Size(transform));
    } else if (name == "CenterCrop" || name == "RandomCrop") {
      Step(name == "CenterCrop" ? "crop" : "random-crop", Size(transform));
    } else if (name == "RandomResizedCrop") {
      Step("random-resized-crop", Size(transform));
      for (const char* range : {"scale", "ratio"})
        std::ranges::copy(transform[range].numbers(), std::back_inserter(steps_.back().arguments));
    } else if (name == "RandomHorizontalFlip" || name == "RandomVerticalFlip") {
      Step(name == "RandomHorizontalFlip" ? "random-flip-x" : "random-flip-y");
    } else if (name == "ResizeWithAspectRatio") {
      Step("cover", Size(transform));
      for (double& side : steps_.back().arguments)
        side = std::floor(100 * side / transform["scale"].number());
    } else if (name == "ResizeCropImagenet") {
      ResizeCropImagenet(transform);
    } else if (name == "BilinearImagenet") {
      BilinearImagenet(transform);
    } else if (name == "Rescale" || (name == "ToTensor" && !is_tensorflow_)) {
      Step("divide", {kWhite});
    } else if (name == "Normalize") {
      OCTET_REQUIRE(!transform["rescale"],
                    "Octet lacks its `rescale`; fold that into mean and std");
      StepIfGiven("subtract", transform["mean"]);
      StepIfGiven("divide", transform["std"]);
    } else {
      return CheckChangesNoValue(transform);
    }
    return absl::OkStatus();
  }

  // Decoding, the layout and the type follow from the model.
  absl::Status CheckChangesNoValue(const Tree& transform) const {
    const std::string& name = transform.key;
    if (name == "Transpose") {
      const std::vector<double> order = transform["perm"].numbers();
      OCTET_REQUIRE(
          order == std::vector<double>({2, 0, 1}) || order == std::vector<double>({0, 1, 2}),
          "Octet has only the orders [2, 0, 1] and [0, 1, 2]; give the data as .npz");
    } else if (name == "Cast") {
      const std::string& dtype = transform["dtype"].text;
      const bool holds_bytes = std::ranges::none_of(steps_, [](const Transform& step) {
        return step.name == "divide" || step.name == "subtract" || step.name == "multiply";
      });
      OCTET_REQUIRE(dtype == "float32" || dtype == "float64" ||
                        (holds_bytes && dtype != "int8" && dtype != "bool"),
                    "Octet lacks a cast to ", dtype, " that changes values; give the data as .npz");
    } else if (name != "LabelShift" && !name.starts_with("To") &&
               !name.starts_with("ParseDecode")) {
      return Unsupported("Octet lacks this transform; give --preprocess, or the data as .npz");
    }
    return absl::OkStatus();
  }

  // For ONNX Runtime it works in 0..1 and divides by ImageNet's deviations; for TensorFlow, in
  // 0..255.
  void ResizeCropImagenet(const Tree& transform) {
    Step("cover", std::vector(2, transform["resize_side"].number()));
    Step(transform["random_crop"].is_true() ? "random-crop" : "crop", Size(transform));
    if (transform["random_flip_left_right"].is_true()) Step("random-flip-x");
    if (transform["subpixels"].text == "BGR") Step("bgr");
    const bool raw = is_tensorflow_ || std::ranges::any_of(transform["mean_value"].numbers(),
                                                           [](double x) { return x > 1; });
    if (!raw) Step("divide", {kWhite});
    StepIfGiven("subtract", transform["mean_value"]);
    StepIfGiven("divide", transform["std_value"]);
    if (!raw && !transform["std_value"]) Step("divide", {0.229, 0.224, 0.225});
    StepIfGiven("multiply", transform["scale"]);
  }

  void BilinearImagenet(const Tree& transform) {
    if (transform["central_fraction"].number() > 0)
      StepIfGiven("crop-share", transform["central_fraction"]);
    Step("resize", Size(transform));
    Step("divide", {kWhite / 2});
    Step("subtract", {1});
    StepIfGiven("subtract", transform["mean_value"]);
    StepIfGiven("multiply", transform["scale"]);
  }

  bool is_tensorflow_;
  bool is_pytorch_;
  Transforms steps_;
};

Key Side(std::string_view name) { return IntegerKey(name, 1, kLargestSide).Required(); }
Key Interpolation() { return ChoiceKey("interpolation", {"bilinear", "bicubic", "nearest"}); }

}  // namespace

Key TransformKey() {
  std::vector<Key> keys = {
      Section("Resize", {Side("size").List(), Interpolation()}),
      Section("CenterCrop", {Side("size").List()}),
      Section("RandomCrop", {Side("size").List()}),
      Section("RandomResizedCrop",
              {Side("size").List(), NumberKey("scale", 0).List().Default("0.08, 1"),
               NumberKey("ratio", 0).List().Default("0.75, 1.3333334"), Interpolation()}),
      Section("ResizeWithAspectRatio",
              {Side("height"), Side("width"), NumberKey("scale", 1).Default("87.5")}),
      Section(
          "ResizeCropImagenet",
          {Side("height"), Side("width"), IntegerKey("resize_side", 1, kLargestSide).Default("256"),
           BoolKey("random_crop"), BoolKey("random_flip_left_right"),
           NumberKey("mean_value").List(), NumberKey("std_value").List(), NumberKey("scale"),
           ChoiceKey("subpixels", {"RGB", "BGR"}),
           ChoiceKey("resize_method", {"bilinear", "bicubic", "nearest", "area", "gaussian",
                                       "lanczos3", "lanczos5", "mitchellcubic"}),
           BoolKey("slice_crop").Ignored("there is one way to crop"),
           ChoiceKey("data_format", {"channels_first", "channels_last"})
               .Ignored("the layout comes from the model")}),
      Section("BilinearImagenet",
              {Side("height"), Side("width"), NumberKey("central_fraction", 0, 1).Default("0.875"),
               NumberKey("mean_value").List(), NumberKey("scale")}),
      Section("Normalize",
              {NumberKey("mean").List(), NumberKey("std").List(), NumberKey("rescale").List()}),
      Section("Transpose", {IntegerKey("perm", 0, 3).List().Required()}),
      Section("Cast",
              {ChoiceKey("dtype", {"float32", "float64", "float16", "uint8", "int8", "uint16",
                                   "int16", "uint32", "int32", "uint64", "int64", "bool"})
                   .Default("float32")}),
      IntegerKey("LabelShift", -kLargestSetting)};
  for (const char* bare :
       {"Rescale", "RandomHorizontalFlip", "RandomVerticalFlip", "ToTensor", "ToArray", "ToNDArray",
        "ToPILImage", "ParseDecodeImagenet", "ParseDecodeCoco", "ParseDecodeVoc"})
    keys.push_back(Section(bare));
  for (const char* lacking : {"AlignImageChannel", "CropResize", "CropToBoundingBox", "Pad",
                              "PaddedCenterCrop", "QuantizedInput", "ResizeWithRatio"})
    keys.push_back(AnyKey(lacking));
  return Section("transform", std::move(keys)).List();
}

absl::StatusOr<Transforms> ReadTransforms(const Tree& transforms, std::string_view framework) {
  Translator translator(framework);
  for (const Tree& entry : transforms.Entries()) {
    for (const Tree& transform : entry.items)
      OCTET_RETURN_IF_ERROR(
          WithContext(translator.Add(transform), Where(transform) + transform.key));
  }
  return translator.TakeSteps();
}

}  // namespace octet::internal
