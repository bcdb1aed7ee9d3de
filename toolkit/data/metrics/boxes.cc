#include "toolkit/data/metrics/boxes.h"

#include <algorithm>
#include <cmath>

namespace octet::internal {
namespace {

constexpr int64_t kAnchorsPerCell = 3;

struct Cell {
  float x = 0;
  float y = 0;
  float stride = 1;
};

size_t HeightAxis(const Shape& input) {
  return input.size() - (input[input.size() - 3] <= 3 ? 2 : 3);
}

std::vector<Cell> GridCells(const Shape& input, const std::vector<int>& strides) {
  std::vector<Cell> cells;
  if (input.size() != 4) return cells;
  const size_t height_axis = HeightAxis(input);
  for (int stride : strides) {
    for (int64_t y = 0; y < CeilDiv(input[height_axis], stride); ++y) {
      for (int64_t x = 0; x < CeilDiv(input[height_axis + 1], stride); ++x) {
        cells.push_back({static_cast<float>(x), static_cast<float>(y), static_cast<float>(stride)});
      }
    }
  }
  return cells;
}

absl::StatusOr<BoxLayout> ResolveLayout(BoxLayout layout, const Shape& shape, int64_t cells) {
  OCTET_REQUIRE(shape.size() == 3, "an output of shape ", ToString(shape),
                " is no list of boxes; choose another with --output-name");
  if (layout == BoxLayout::kAuto) {
    if (shape[1] == cells) layout = BoxLayout::kYolox;
    if (shape[1] == cells * kAnchorsPerCell) layout = BoxLayout::kYolov5;
    if (shape[2] == cells) layout = BoxLayout::kYolov8;
  }
  const bool fits = (layout == BoxLayout::kYolox && shape[1] == cells && shape[2] >= 6) ||
                    (layout == BoxLayout::kYolov5 && shape[2] >= 6) ||
                    layout == BoxLayout::kYolov8 ||
                    (layout == BoxLayout::kCorners && shape[2] >= 6);
  OCTET_REQUIRE(fits, "cannot read boxes from an output of shape ", ToString(shape), " with ",
                cells, " grid cells; give the model's --decoder and --strides");
  return layout;
}

int64_t AsCategory(float value) { return std::abs(value) < 1e9F ? std::lround(value) : -1; }

// An output as rows of fields, one for each box.
struct Head {
  BoxLayout layout;
  std::vector<Cell> cells;
  Tensor values;  // float32

  // Some exporters turn a YOLOv8 head, so that it has a row for each cell.
  bool transposed() const {
    return layout == BoxLayout::kYolov8 &&
           (values.shape()[1] != std::ssize(cells) || values.shape()[2] == std::ssize(cells));
  }
  int64_t rows() const { return values.shape()[transposed() ? 2 : 1]; }
  int64_t fields() const { return values.shape()[transposed() ? 1 : 2]; }
  int64_t first_class() const { return layout == BoxLayout::kYolov8 ? 4 : 5; }
  float At(int64_t image, int64_t row, int64_t field) const {
    return values.data<float>()[image * rows() * fields() +
                                (transposed() ? field * rows() + row : row * fields() + field)];
  }
};

absl::StatusOr<Head> OpenHead(const Tensor& output, const Shape& input_shape,
                              const DetectionOptions& options) {
  OCTET_REQUIRE(std::ranges::all_of(options.strides, [](int stride) { return stride > 0; }),
                "strides must be positive");
  std::vector<Cell> cells = GridCells(input_shape, options.strides);
  OCTET_ASSIGN_OR_RETURN(const BoxLayout layout,
                         ResolveLayout(options.layout, output.shape(), std::ssize(cells)));
  Head head{layout, std::move(cells), Cast(output, DType::kFloat32)};
  OCTET_REQUIRE(head.fields() > head.first_class(), "an output of shape ", ToString(output.shape()),
                " has no class scores; give the model's --decoder and --strides");
  return head;
}

Box DecodeRow(std::span<const float> row, BoxLayout layout, const Cell& cell) {
  if (layout == BoxLayout::kCorners)
    return {AsCategory(row[5]), row[0], row[1], row[2], row[3], row[4]};
  const bool has_objectness = layout != BoxLayout::kYolov8;
  const std::span<const float> classes = row.subspan(has_objectness ? 5 : 4);
  const auto best = std::ranges::max_element(classes);
  const auto half = [&](float size) {
    return (layout == BoxLayout::kYolox ? std::exp(size) * cell.stride : size) / 2;
  };
  const float x = (row[0] + cell.x) * cell.stride;
  const float y = (row[1] + cell.y) * cell.stride;
  return {best - classes.begin(), x - half(row[2]), y - half(row[3]),
          x + half(row[2]),       y + half(row[3]), has_objectness ? *best * row[4] : *best};
}

std::vector<Box> Suppress(std::vector<Box> boxes, double most_overlap, int most_boxes) {
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  std::vector<Box> kept;
  for (const Box& box : boxes) {
    if (std::ssize(kept) >= most_boxes) break;
    const auto covers = [&](const Box& better) {
      return better.category == box.category && Overlap(box, better) > most_overlap;
    };
    if (std::ranges::none_of(kept, covers)) kept.push_back(box);
  }
  return kept;
}

double Area(double width, double height) { return std::max(width, 0.0) * std::max(height, 0.0); }

}  // namespace

double Overlap(const Box& box, const Box& other) {
  const double shared = Area(std::min(box.right, other.right) - std::max(box.left, other.left),
                             std::min(box.bottom, other.bottom) - std::max(box.top, other.top));
  double whole = Area(box.right - box.left, box.bottom - box.top);
  if (!other.crowd) whole += Area(other.right - other.left, other.bottom - other.top) - shared;
  return whole > 0 ? shared / whole : 0;
}

absl::StatusOr<std::vector<std::vector<Box>>> DecodeBoxes(const Tensor& output,
                                                          const Shape& input_shape,
                                                          const DetectionOptions& options) {
  OCTET_ASSIGN_OR_RETURN(const Head head, OpenHead(output, input_shape, options));
  const bool is_decoded = head.layout == BoxLayout::kCorners;
  std::vector<float> row(options.class_count > 0 && !is_decoded
                             ? head.first_class() + options.class_count
                             : head.fields());
  OCTET_REQUIRE(std::ssize(row) <= head.fields(), "an output of shape ", ToString(output.shape()),
                " has no room for ", options.class_count, " classes");
  std::vector<std::vector<Box>> images(output.shape()[0]);
  for (int64_t image = 0; image < std::ssize(images); ++image) {
    std::vector<Box> boxes;
    for (int64_t i = 0; i < head.rows(); ++i) {
      for (int64_t j = 0; j < std::ssize(row); ++j) row[j] = head.At(image, i, j);
      const Box box =
          DecodeRow(row, head.layout, head.layout == BoxLayout::kYolox ? head.cells[i] : Cell());
      if (box.score >= options.min_score) boxes.push_back(box);
    }
    images[image] =
        Suppress(std::move(boxes), is_decoded ? 1 : options.nms_iou, options.max_detections);
  }
  return images;
}

absl::StatusOr<std::vector<std::vector<Box>>> GatherBoxes(std::span<const Tensor> outputs,
                                                          const Shape& input_shape,
                                                          const DetectionOptions& options) {
  const DetectionOutputs& places = options.outputs;
  constexpr std::string_view kRemedy = "; check --box-outputs, or a recipe's output_index_mapping";
  OCTET_REQUIRE(std::min({places.boxes, places.scores, places.classes}) >= 0 &&
                    std::max({places.boxes, places.scores, places.classes, places.count}) <
                        std::ssize(outputs),
                "the model has only ", outputs.size(), " output(s)", kRemedy);
  const Tensor& all_corners = outputs[places.boxes];
  const std::vector<float> corners = ToFloats(all_corners);
  const std::vector<float> scores = ToFloats(outputs[places.scores]);
  const std::vector<float> classes = ToFloats(outputs[places.classes]);
  const std::vector<float> counts = ToFloats(places.count >= 0 ? outputs[places.count] : Tensor());
  std::vector<std::vector<Box>> images(all_corners.rank() == 3 ? all_corners.shape()[0] : 1);
  OCTET_REQUIRE(all_corners.rank() >= 2 && all_corners.shape().back() == 4 &&
                    corners.size() == 4 * scores.size() && classes.size() == scores.size() &&
                    (places.count < 0 || counts.size() == images.size()),
                "outputs of ", Describe(all_corners), ", ", Describe(outputs[places.scores]),
                " and ", Describe(outputs[places.classes]), " are not boxes, scores and classes",
                kRemedy);
  const BoxFormat format = options.box_format;
  const size_t x = format == BoxFormat::kYxyx || format == BoxFormat::kYxyxShares ? 1 : 0;
  float width = 1;
  float height = 1;
  if (format == BoxFormat::kXyxyShares || format == BoxFormat::kYxyxShares) {
    OCTET_REQUIRE(input_shape.size() >= 3, "the first input is no image");
    height = static_cast<float>(input_shape[HeightAxis(input_shape)]);
    width = static_cast<float>(input_shape[HeightAxis(input_shape) + 1]);
  }
  for (size_t image = 0; image < images.size(); ++image) {
    const size_t rows = scores.size() / images.size();
    std::vector<Box> boxes;
    for (size_t row = 0; row < rows && (counts.empty() || row < counts[image]); ++row) {
      const size_t i = image * rows + row;
      const float* corner = &corners[4 * i];
      if (scores[i] >= options.min_score) {
        boxes.push_back({AsCategory(classes[i]), corner[x] * width, corner[1 - x] * height,
                         corner[2 + x] * width, corner[3 - x] * height, scores[i]});
      }
    }
    images[image] = Suppress(std::move(boxes), 1, options.max_detections);
  }
  return images;
}

bool HasDecodedRows(const Tensor& output, const Shape& input_shape,
                    const DetectionOptions& options) {
  constexpr float kLargestLogSize = 12;
  const absl::StatusOr<Head> head = OpenHead(output, input_shape, options);
  if (!head.ok() || head->layout != BoxLayout::kYolox || output.size() == 0) return false;
  // An offset in a cell, or the log of a size, is small. Pixels are not.
  for (int64_t row = 0; row < head->rows(); ++row) {
    if (head->At(0, row, 2) > kLargestLogSize || head->At(0, row, 3) > kLargestLogSize) return true;
  }
  return false;
}

absl::StatusOr<ClassColumns> FindClassColumns(const Tensor& output, const Shape& input_shape,
                                              const DetectionOptions& options) {
  OCTET_ASSIGN_OR_RETURN(const Head head, OpenHead(output, input_shape, options));
  if (head.layout == BoxLayout::kCorners) return ClassColumns();
  ClassColumns columns{head.fields() - head.first_class()};
  // A quantized probability may pass its bounds by a step.
  const auto is_probability = [&](int64_t field) {
    for (int64_t row = 0; output.size() > 0 && row < head.rows(); ++row) {
      if (std::abs(head.At(0, row, field) - 0.5F) > 0.55F) return false;
    }
    return true;
  };
  while (columns.probabilities < columns.count &&
         is_probability(head.first_class() + columns.probabilities))
    ++columns.probabilities;
  return columns;
}

}  // namespace octet::internal
