#include <filesystem>
#include <map>

#include "nlohmann/json.hpp"
#include "quant/data/sources/box_labels.h"
#include "quant/data/sources/text.h"

namespace octet::internal {
namespace {

using Json = nlohmann::json;
using BoxesByFile = std::map<std::string, std::vector<LabelBox>>;

constexpr int kMaxJsonDepth = 64;

std::string FileName(const std::string& path) { return std::filesystem::path(path).filename(); }

// Throws where a key is missing or has another type.
absl::StatusOr<BoxesByFile> CollectBoxes(const Json& root) {
  std::map<Json, double> classes;
  for (const Json& category : root.at("categories")) classes[category.at("id")];
  for (int next = 0; auto& [id, number] : classes) number = next++;
  BoxesByFile boxes;
  std::map<Json, const Json*> images;
  for (const Json& image : root.at("images")) {
    images[image.at("id")] = &image;
    boxes[FileName(image.at("file_name"))];
  }
  for (const Json& annotation : root.at("annotations")) {
    const auto image = images.find(annotation.at("image_id"));
    const auto category = classes.find(annotation.at("category_id"));
    OCTET_REQUIRE(
        image != images.end() && category != classes.end(),
        "an annotation names an image or category that is not listed; export the labels again");
    const double width = image->second->at("width");
    const double height = image->second->at("height");
    OCTET_REQUIRE(width >= 1 && height >= 1, "an image has no size; export the labels again");
    const auto [x, y, w, h] = annotation.at("bbox").get<std::array<double, 4>>();
    const Json crowd = annotation.value("iscrowd", Json(0));
    boxes[FileName(image->second->at("file_name"))].push_back(
        {category->second, x / width, y / height, (x + w) / width, (y + h) / height,
         crowd == 1 || crowd == true ? 1.0 : 0.0});
  }
  return boxes;
}

absl::StatusOr<BoxesByFile> ParseCoco(const std::string& text) {
  // The outlines are most of the file.
  const auto keep = [](int depth, Json::parse_event_t event, const Json& parsed) {
    return depth < kMaxJsonDepth && (event != Json::parse_event_t::key || parsed != "segmentation");
  };
  try {
    return CollectBoxes(Json::parse(text, keep));
  } catch (const Json::exception& exception) {
    return Invalid("is not COCO JSON (", std::string_view(exception.what()).substr(0, 200),
                   "); give a file with images, annotations and categories");
  }
}

}  // namespace

absl::Status AttachCocoLabels(const std::string& path, ImageList& list) {
  OCTET_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  OCTET_ASSIGN_OR_RETURN(const BoxesByFile boxes, WithContext(ParseCoco(text), path));
  std::erase_if(list.images,
                [&](const ImageEntry& image) { return !boxes.contains(FileName(image.path)); });
  OCTET_REQUIRE(!list.images.empty(), path,
                ": lists none of the images; give the labels that belong to them");
  for (ImageEntry& image : list.images) image.boxes = boxes.at(FileName(image.path));
  list.labels = LabelKind::kBoxes;
  list.named_classes = 0;
  list.files.push_back(path);
  return absl::OkStatus();
}

}  // namespace octet::internal
