#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "quant/data/sources/box_labels.h"
#include "quant/data/sources/text.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<LabelBox> ParseBox(std::string_view line) {
  constexpr std::string_view kRemedy = "; write `class cx cy w h`, with the last four in 0..1";
  std::vector<double> numbers;
  for (std::string_view word : absl::StrSplit(line, absl::ByAnyChar(" \t,;"), absl::SkipEmpty())) {
    OCTET_REQUIRE(absl::SimpleAtod(word, &numbers.emplace_back()), "'", word, "' is not a number",
                  kRemedy);
  }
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

// Empty if there is no place to look.
std::string LabelPath(const std::string& folder, const std::string& image) {
  std::error_code error;
  const fs::path path = fs::absolute(image, error).lexically_normal().replace_extension(".txt");
  if (!folder.empty()) return folder / path.filename();
  constexpr std::string_view kImages = "/images/";
  std::string text = path;
  const size_t at = text.rfind(kImages);
  return at == std::string::npos ? "" : text.replace(at, kImages.size(), "/labels/");
}

}  // namespace

absl::Status AttachYoloLabels(const std::string& folder, ImageList& list) {
  for (ImageEntry& image : list.images) {
    const std::string path = LabelPath(folder, image.path);
    if (std::error_code error; !fs::exists(path, error)) continue;
    list.labels = LabelKind::kBoxes;
    list.named_classes = 0;
    list.files.push_back(path);
    OCTET_ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(path));
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].empty() || lines[i].starts_with('#')) continue;
      OCTET_ASSIGN_OR_RETURN(image.boxes.emplace_back(),
                             WithContext(ParseBox(lines[i]), absl::StrCat(path, ": line ", i + 1)));
    }
  }
  OCTET_REQUIRE(
      folder.empty() || list.labels == LabelKind::kBoxes, folder,
      ": has no .txt file that is named like an image; give the folder of the YOLO labels");
  return absl::OkStatus();
}

}  // namespace octet::internal
