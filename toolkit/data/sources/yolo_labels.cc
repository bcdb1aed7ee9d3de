#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "toolkit/data/sources/box_labels.h"
#include "toolkit/data/sources/text.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<double>;

constexpr size_t kBoxValues = 5;
constexpr std::string_view kRemedy = "; write `class cx cy w h`, with the last four in 0..1";

struct Row {
  size_t image;
  std::string place;  // Its file and line.
  Numbers numbers;
};

absl::Status ReadRows(const std::string& path, size_t image, std::vector<Row>& rows) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(path));
  for (size_t i = 0; i < lines.size(); ++i) {
    if (IsBlankRow(lines[i]) || lines[i].starts_with('#')) continue;
    Row& row = rows.emplace_back(Row{image, absl::StrCat(path, ": line ", i + 1)});
    for (std::string_view word :
         absl::StrSplit(lines[i], absl::ByAnyChar(" \t,;"), absl::SkipEmpty())) {
      OCTET_REQUIRE(absl::SimpleAtod(word, &row.numbers.emplace_back()), row.place, ": '", word,
                    "' is not a number", kRemedy);
    }
  }
  return absl::OkStatus();
}

// Whether each box is followed by the same number of keypoints, as x, y and a visibility.
bool HaveKeypoints(const std::vector<Row>& rows) {
  const size_t count = rows.empty() ? 0 : rows[0].numbers.size();
  if (count <= kBoxValues || (count - kBoxValues) % 3 != 0) return false;
  bool is_no_polygon = count % 2 == 0;
  for (const Row& row : rows) {
    if (row.numbers.size() != count) return false;
    for (size_t i = kBoxValues + 2; i < count; i += 3) {
      const double visibility = row.numbers[i];
      if (visibility != 0 && visibility != 1 && visibility != 2) return false;
      is_no_polygon |= visibility == 2;
    }
  }
  return is_no_polygon;
}

absl::StatusOr<LabelBox> ToBox(const Numbers& numbers) {
  OCTET_REQUIRE(numbers.size() >= 5 && numbers.size() % 2 == 1, "has ", numbers.size(), " values",
                kRemedy);
  const double category = numbers[0];
  // Annotation tools let boxes stick out of the image a little.
  const auto is_share = [](double x) { return x > -0.5 && x < 1.5; };
  OCTET_REQUIRE(category >= 0 && category < 1e7 && category == std::floor(category) &&
                    std::all_of(numbers.begin() + 1, numbers.end(), is_share),
                "a value is out of range", kRemedy);
  const double x = numbers[1];
  const double y = numbers[2];
  if (numbers.size() == 5) {
    return LabelBox{category, x - numbers[3] / 2, y - numbers[4] / 2, x + numbers[3] / 2,
                    y + numbers[4] / 2};
  }
  LabelBox box = {category, x, y, x, y};
  for (size_t i = 3; i < numbers.size(); i += 2) {
    box = {category, std::min(box[1], numbers[i]), std::min(box[2], numbers[i + 1]),
           std::max(box[3], numbers[i]), std::max(box[4], numbers[i + 1])};
  }
  return box;
}

// Empty if there is none. In `folder`, the file may lie in subfolders named like the image's.
std::string FindLabelFile(const std::string& folder, const fs::path& image) {
  std::error_code error;
  std::string path = fs::path(image).replace_extension(".txt");
  if (folder.empty()) {
    constexpr std::string_view kImages = "/images/";
    const size_t at = path.rfind(kImages);
    if (at == std::string::npos) return "";
    return fs::exists(path.replace(at, kImages.size(), "/labels/"), error) ? path : "";
  }
  // From the outside in, so that the longest match wins.
  std::string_view rest = path;
  for (size_t slash = 0; (slash = rest.find('/')) != std::string_view::npos;) {
    rest.remove_prefix(slash + 1);
    if (fs::exists(fs::path(folder) / rest, error)) return fs::path(folder) / rest;
  }
  return "";
}

}  // namespace

absl::Status AttachYoloLabels(const std::string& folder, int64_t keypoint_values, ImageList& list) {
  std::vector<Row> rows;
  std::map<std::string, fs::path> owners;  // The image of each label file.
  for (size_t i = 0; i < list.images.size(); ++i) {
    std::error_code error;
    const fs::path image = fs::absolute(list.images[i].path, error).lexically_normal();
    const std::string path = FindLabelFile(folder, image);
    if (path.empty()) continue;
    const fs::path& owner = owners.try_emplace(path, image).first->second;
    OCTET_REQUIRE(owner.parent_path() == image.parent_path(), path, ": could belong to ",
                  owner.string(), " or ", image.string(),
                  "; put the labels in subfolders named like those of the images");
    list.files.push_back(path);
    OCTET_RETURN_IF_ERROR(ReadRows(path, i, rows));
  }
  OCTET_REQUIRE(
      folder.empty() || !owners.empty(), folder,
      ": has no .txt file that is named like an image; give the folder of the YOLO labels");
  if (owners.empty()) return absl::OkStatus();
  const bool has_keypoints = HaveKeypoints(rows);
  std::set<int64_t> classes;
  for (Row& row : rows) {
    if (has_keypoints || row.numbers.size() == kBoxValues + keypoint_values)
      row.numbers.resize(kBoxValues);
    OCTET_ASSIGN_OR_RETURN(const LabelBox box, WithContext(ToBox(row.numbers), row.place));
    list.images[row.image].boxes.push_back(box);
    classes.insert(static_cast<int64_t>(box[0]));
  }
  list.labels = LabelKind::kBoxes;
  list.classes = {};
  for (const int64_t number : classes)
    list.classes.classes.push_back({absl::StrCat(number), number});
  return absl::OkStatus();
}

int64_t KeypointValues(const std::map<std::string, std::string>& metadata) {
  const auto shape = metadata.find("kpt_shape");
  if (shape == metadata.end()) return 0;
  const std::vector<std::string_view> sides =
      absl::StrSplit(shape->second, absl::ByAnyChar("[](), "), absl::SkipEmpty());
  int points = 0;
  int values = 0;
  const bool is_shape = sides.size() == 2 && absl::SimpleAtoi(sides[0], &points) &&
                        absl::SimpleAtoi(sides[1], &values) && points > 0 && values > 0;
  return is_shape ? int64_t{points} * values : 0;
}

}  // namespace octet::internal
