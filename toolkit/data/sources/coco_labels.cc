#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "toolkit/data/sources/box_labels.h"
#include "toolkit/data/sources/text.h"

namespace octet::internal {
namespace {

using Json = nlohmann::json;

constexpr int kMaxJsonDepth = 64;

struct Annotations {
  std::vector<ImageEntry> images;  // With the paths that the file gives.
  std::vector<LabelClass> classes;
};

std::string TextAt(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

// Throws where a key is missing or has another type.
absl::StatusOr<Annotations> CollectBoxes(const Json& root) {
  std::map<Json, LabelClass> classes;
  std::set<std::string> parents;
  for (const Json& category : root.at("categories")) {
    classes[category.at("id")] = {.name = TextAt(category, "name"), .used = false};
    parents.insert(TextAt(category, "supercategory"));
  }
  for (int64_t next = 0; auto& [id, each] : classes) {
    each.label = next++;
    each.id = id.is_number_integer() ? id.get<int32_t>() : each.label;
  }
  Annotations result;
  std::map<Json, std::pair<const Json*, size_t>> images;
  for (const Json& image : root.at("images")) {
    images[image.at("id")] = {&image, result.images.size()};
    result.images.push_back({image.at("file_name").get<std::string>()});
  }
  for (const Json& annotation : root.at("annotations")) {
    const auto image = images.find(annotation.at("image_id"));
    const auto category = classes.find(annotation.at("category_id"));
    OCTET_REQUIRE(
        image != images.end() && category != classes.end(),
        "an annotation names an image or category that is not listed; export the labels again");
    const auto [listed, index] = image->second;
    const double width = listed->at("width");
    const double height = listed->at("height");
    OCTET_REQUIRE(width >= 1 && height >= 1, "an image has no size; export the labels again");
    const auto [x, y, w, h] = annotation.at("bbox").get<std::array<double, 4>>();
    const Json crowd = annotation.value("iscrowd", Json(0));
    category->second.used = true;
    result.images[index].boxes.push_back({static_cast<double>(category->second.label), x / width,
                                          y / height, (x + w) / width, (y + h) / height,
                                          crowd == 1 || crowd == true ? 1.0 : 0.0});
  }
  for (auto& [id, each] : classes) {
    each.is_group =
        !each.used && each.label == 0 && !each.name.empty() && parents.contains(each.name);
    result.classes.push_back(std::move(each));
  }
  return result;
}

absl::StatusOr<Annotations> ParseCoco(const std::string& text) {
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

// A file's name, then its folders from the innermost.
using Trail = std::vector<std::string>;

Trail TrailOf(const std::string& path) {
  Trail trail = absl::StrSplit(path, absl::ByAnyChar("/\\"), absl::SkipEmpty());
  std::erase(trail, ".");
  std::ranges::reverse(trail);
  return trail;
}

// Pairs the files on disk with the listed ones, by as many folders as it takes to tell them apart.
class PathMatcher {
 public:
  PathMatcher(const std::vector<ImageEntry>& files, const std::vector<ImageEntry>& listed)
      : files_(files), listed_(listed) {}

  // For each file, its place among the listed ones.
  absl::StatusOr<std::map<size_t, size_t>> Match() && {
    Group all;
    for (const ImageEntry& file : files_) {
      std::error_code error;
      all.files.push_back(file_trails_.size());
      file_trails_.push_back(
          TrailOf(std::filesystem::absolute(file.path, error).lexically_normal()));
    }
    for (const ImageEntry& image : listed_) {
      all.listed.push_back(listed_trails_.size());
      listed_trails_.push_back(TrailOf(image.path));
    }
    OCTET_RETURN_IF_ERROR(MatchDeeper(all, 0));
    return std::move(matches_);
  }

 private:
  // Paths whose trails begin alike.
  struct Group {
    std::vector<size_t> files;
    std::vector<size_t> listed;
  };

  // A list may name a file twice.
  bool AreOneFile(const std::vector<size_t>& files) const {
    return std::ranges::all_of(
        files, [&](size_t file) { return file_trails_[file] == file_trails_[files[0]]; });
  }

  absl::Status MatchDeeper(const Group& group, size_t depth) {
    std::map<std::string, Group> deeper;
    for (size_t file : group.files) {
      if (depth < file_trails_[file].size())
        deeper[file_trails_[file][depth]].files.push_back(file);
    }
    for (size_t image : group.listed) {
      if (depth < listed_trails_[image].size())
        deeper[listed_trails_[image][depth]].listed.push_back(image);
    }
    for (const auto& [name, inner] : deeper) OCTET_RETURN_IF_ERROR(MatchGroup(inner, depth + 1));
    return absl::OkStatus();
  }

  absl::Status MatchGroup(Group group, size_t depth) {
    if (group.files.empty() || group.listed.empty()) return absl::OkStatus();
    if (group.listed.size() > 1 || !AreOneFile(group.files)) {
      OCTET_RETURN_IF_ERROR(MatchDeeper(group, depth));
      // What is left for the listed paths that end here.
      std::erase_if(group.files, [&](size_t file) { return matches_.contains(file); });
      std::erase_if(group.listed,
                    [&](size_t image) { return listed_trails_[image].size() > depth; });
      if (group.files.empty() || group.listed.empty()) return absl::OkStatus();
    }
    const std::string& name = listed_[group.listed[0]].path;
    OCTET_REQUIRE(group.listed.size() == 1, "lists several images as '", name,
                  "'; give each file_name its folder");
    OCTET_REQUIRE(AreOneFile(group.files), "'", name, "' could be ", files_[group.files[0]].path,
                  " or ", files_[group.files.back()].path,
                  "; give each file_name its folder, or name the one folder as --data");
    for (size_t file : group.files) matches_[file] = group.listed[0];
    return absl::OkStatus();
  }

  const std::vector<ImageEntry>& files_;
  const std::vector<ImageEntry>& listed_;
  std::vector<Trail> file_trails_;
  std::vector<Trail> listed_trails_;
  std::map<size_t, size_t> matches_;
};

}  // namespace

absl::Status AttachCocoLabels(const std::string& path, ImageList& list) {
  OCTET_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  OCTET_ASSIGN_OR_RETURN(Annotations annotations, WithContext(ParseCoco(text), path));
  OCTET_ASSIGN_OR_RETURN(const auto matches,
                         WithContext(PathMatcher(list.images, annotations.images).Match(), path));
  OCTET_REQUIRE(!matches.empty(), path,
                ": lists none of the images; give the labels that belong to them");
  std::vector<ImageEntry> images;
  images.reserve(matches.size());
  for (const auto& [file, listed] : matches)
    images.push_back({.path = list.images[file].path, .boxes = annotations.images[listed].boxes});
  list.images = std::move(images);
  list.labels = LabelKind::kBoxes;
  list.classes = {ClassLabels::kCategories, std::move(annotations.classes)};
  list.files.push_back(path);
  return absl::OkStatus();
}

}  // namespace octet::internal
