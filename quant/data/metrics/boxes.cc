#include "quant/data/metrics/boxes.h"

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

std::vector<Cell> GridCells(const Shape& input, const std::vector<int>& strides) {
  std::vector<Cell> cells;
  if (input.size() != 4) return cells;
  const size_t height_axis = input[1] <= 3 ? 2 : 1;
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
                    (layout == BoxLayout::kYolov8 && shape[1] >= 5) ||
                    (layout == BoxLayout::kCorners && shape[2] == 6);
  OCTET_REQUIRE(fits, "cannot read boxes from an output of shape ", ToString(shape), " with ",
                cells, " grid cells; give the model's --decoder and --strides");
  return layout;
}

Box DecodeRow(std::span<const float> row, BoxLayout layout, const Cell& cell) {
  if (layout == BoxLayout::kCorners) {
    const int64_t category = std::abs(row[5]) < 1e9F ? static_cast<int64_t>(row[5]) : -1;
    return {category, row[0], row[1], row[2], row[3], row[4]};
  }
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
  OCTET_REQUIRE(std::ranges::all_of(options.strides, [](int stride) { return stride > 0; }),
                "strides must be positive");
  const std::vector<Cell> cells = GridCells(input_shape, options.strides);
  const Shape& shape = output.shape();
  OCTET_ASSIGN_OR_RETURN(const BoxLayout layout,
                         ResolveLayout(options.layout, shape, std::ssize(cells)));
  const bool transposed = layout == BoxLayout::kYolov8;
  const int64_t count = shape[transposed ? 2 : 1];
  const int64_t fields = shape[transposed ? 1 : 2];
  const Tensor values = Cast(output, DType::kFloat32);
  std::vector<std::vector<Box>> images(shape[0]);
  std::vector<float> row(fields);
  for (int64_t image = 0; image < shape[0]; ++image) {
    const float* start = values.data<float>() + image * count * fields;
    std::vector<Box> boxes;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < fields; ++j)
        row[j] = start[transposed ? j * count + i : i * fields + j];
      const Box box = DecodeRow(row, layout, layout == BoxLayout::kYolox ? cells[i] : Cell());
      if (box.score >= options.min_score) boxes.push_back(box);
    }
    images[image] = Suppress(std::move(boxes), layout == BoxLayout::kCorners ? 1 : options.nms_iou,
                             options.max_detections);
  }
  return images;
}

}  // namespace octet::internal
