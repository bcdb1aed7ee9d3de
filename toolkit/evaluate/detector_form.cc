#include "toolkit/evaluate/detector_form.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "toolkit/data/metrics/detection.h"
#include "toolkit/data/sources/box_labels.h"
#include "toolkit/data/sources/class_names.h"

namespace octet::internal {
namespace {

using Metadata = std::map<std::string, std::string>;

constexpr std::pair<BoxFormat, std::string_view> kFormats[] = {
    {BoxFormat::kXyxy, "xyxy"},
    {BoxFormat::kYxyx, "yxyx"},
    {BoxFormat::kXyxyShares, "xyxy-shares"},
    {BoxFormat::kYxyxShares, "yxyx-shares"}};

bool Says(const Metadata& metadata, const std::string& key, std::string_view value) {
  return metadata.contains(key) && absl::EqualsIgnoreCase(metadata.at(key), value);
}

DetectionOutputs OutputsByName(const Graph& model, const ScoredBatch& first) {
  DetectionOutputs places;
  // Backwards, so that the first of a kind stays.
  for (int i = static_cast<int>(model.outputs.size()) - 1; i >= 0; --i) {
    const std::string name = absl::AsciiStrToLower(model.outputs[i].name);
    const auto has = [&](std::string_view word) { return absl::StrContains(name, word); };
    const Tensor& output = first.outputs[i];
    if (has("raw_") || has("multiclass") || has("anchor")) continue;
    if (has("num") || has("count")) {
      places.count = i;
    } else if (has("score") || has("conf")) {
      places.scores = i;
    } else if (has("label") || has("class")) {
      places.classes = i;
    } else if (has("box") && output.rank() >= 2 && output.shape().back() == 4) {
      places.boxes = i;
    }
  }
  return std::min({places.boxes, places.scores, places.classes}) >= 0 ? places : DetectionOutputs();
}

absl::StatusOr<int64_t> CountClasses(const Metadata& metadata, const ScoredBatch& first,
                                     const DetectionOptions& options) {
  OCTET_ASSIGN_OR_RETURN(const ClassColumns columns,
                         FindClassColumns(first.output, first.input_shape, options));
  const int64_t named = std::ssize(ClassNamesIn(metadata).names);
  const int64_t keypoints = KeypointValues(metadata);
  if (keypoints > 0 && keypoints < columns.count) return columns.count - keypoints;
  const bool has_extras = Says(metadata, "task", "segment") || Says(metadata, "task", "pose");
  if (named > 0 && (named == columns.count || (has_extras && named < columns.count))) return named;
  // A segment head has a coefficient for each prototype of a mask, which is a quarter as wide as
  // the image.
  for (const Tensor& other : first.outputs) {
    if (other.rank() == 4 && first.input_shape.size() == 4 && other.shape()[1] < columns.count &&
        other.shape()[2] * 4 == first.input_shape[2])
      return columns.count - other.shape()[1];
  }
  return columns.probabilities > 0 ? columns.probabilities : columns.count;
}

// Tries ways to read the outputs on some images, and counts the labels on which they find a box.
class Contest {
 public:
  static absl::StatusOr<Contest> Run(Probe& probe, std::span<const DetectionOptions> ways) {
    constexpr int64_t kImages = 32;
    Contest contest;
    contest.met_.resize(ways.size());
    OCTET_RETURN_IF_ERROR(
        probe.Run(probe.MoreBatches(kImages), [&](const ScoredBatch& scored) -> absl::Status {
          for (size_t way = 0; way < ways.size(); ++way) {
            OCTET_ASSIGN_OR_RETURN(const auto images, FindBoxes(scored, ways[way]));
            for (int64_t image = 0; image < std::ssize(images); ++image) {
              for (const Box& label : LabelBoxes(scored.target, image))
                contest.met_[way].push_back(BoxOn(label, images[image]) != nullptr);
            }
          }
          return absl::OkStatus();
        }));
    return contest;
  }

  int64_t Met(size_t way) const { return std::ranges::count(met_[way], true); }

  // The labels that one way meets and the other does not.
  int64_t Wins(size_t way, size_t rival) const {
    int64_t wins = 0;
    for (size_t i = 0; i < met_[way].size(); ++i) wins += met_[way][i] && !met_[rival][i];
    return wins;
  }

 private:
  std::vector<std::vector<bool>> met_;  // By way and label.
};

absl::Status SettleBoxFormat(Probe& probe, DetectionOptions& options,
                             std::vector<std::string>& notes) {
  constexpr int64_t kWinsPerLoss = 4;
  std::vector ways(std::size(kFormats), options);
  for (size_t way = 0; way < ways.size(); ++way) ways[way].box_format = kFormats[way].first;
  OCTET_ASSIGN_OR_RETURN(const Contest contest, Contest::Run(probe, ways));
  for (size_t way = 0; way < ways.size(); ++way) {
    bool is_clear = contest.Met(way) > 0;
    for (size_t rival = 0; rival < ways.size(); ++rival)
      is_clear &= contest.Wins(way, rival) >= kWinsPerLoss * contest.Wins(rival, way);
    if (!is_clear) continue;
    options = ways[way];
    notes.push_back(absl::StrCat("the model's boxes are read as --box-format ",
                                 kFormats[way].second, ", in which they meet the labels"));
    return absl::OkStatus();
  }
  return Invalid(
      "the model's boxes meet the labels in no one order and scale of their corners; check the "
      "preprocessing, or give --box-format");
}

// For a row of pixels for each cell. If the fifth column is taken for an objectness that it is
// not, its products with the classes are small, and the boxes are lost.
absl::Status SettleObjectness(Probe& probe, DetectionOptions& options,
                              std::vector<std::string>& notes) {
  constexpr double kConfident = 0.25;
  const DetectionOptions ways[] = {
      {.layout = BoxLayout::kYolov5, .strides = options.strides, .min_score = kConfident},
      {.layout = BoxLayout::kYolov8, .strides = options.strides, .min_score = kConfident}};
  OCTET_ASSIGN_OR_RETURN(const Contest contest, Contest::Run(probe, ways));
  const bool has_objectness = 4 * contest.Met(0) >= contest.Met(1);
  options.layout = ways[has_objectness ? 0 : 1].layout;
  notes.push_back(absl::StrCat("the model's boxes are in pixels, and are read as --decoder ",
                               has_objectness ? "yolov5" : "yolov8"));
  return absl::OkStatus();
}

}  // namespace

absl::Status SettleDetectorForm(const Graph& model, const Metadata& metadata,
                                const ScoredBatch& first, Probe probe, DetectionOptions& options,
                                std::vector<std::string>& notes) {
  OCTET_REQUIRE(!Says(metadata, "task", "obb"),
                "the model's boxes are rotated, and mAP takes upright ones; compare two models "
                "with --metric sqnr");
  if (options.outputs.boxes < 0 && options.layout == BoxLayout::kAuto) {
    options.outputs = OutputsByName(model, first);
    if (Says(metadata, "end2end", "true")) options.layout = BoxLayout::kCorners;
  }
  if (options.outputs.boxes >= 0) {
    return options.box_format == BoxFormat::kAuto ? SettleBoxFormat(probe, options, notes)
                                                  : absl::OkStatus();
  }
  if (options.layout == BoxLayout::kAuto &&
      HasDecodedRows(first.output, first.input_shape, options))
    OCTET_RETURN_IF_ERROR(SettleObjectness(probe, options, notes));
  if (options.class_count > 0) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const int64_t count, CountClasses(metadata, first, options));
  options.class_count = static_cast<int>(count);
  return absl::OkStatus();
}

const Box* BoxOn(const Box& label, std::span<const Box> found) {
  const auto best = std::ranges::find_if(
      found, [&](const Box& box) { return !label.crowd && Overlap(box, label) >= 0.5; });
  return best == found.end() ? nullptr : &*best;
}

}  // namespace octet::internal
