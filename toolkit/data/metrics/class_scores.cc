#include "toolkit/data/metrics/class_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace octet::internal {
namespace {

// A tensor seen as [items / inner, classes, inner].
struct ClassAxis {
  int64_t classes = 0;  // 0: the values are the classes.
  int64_t inner = 1;
};

ClassAxis AxisAt(const Shape& shape, size_t axis) {
  return {shape[axis], Product(shape, axis + 1)};
}

Shape Squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool HoldsClasses(const Tensor& tensor) {
  return tensor.dtype() == DType::kInt64 || tensor.dtype() == DType::kInt32 ||
         tensor.dtype() == DType::kBool;
}

// Scores lie along the last axis, but for images with their channels first.
std::optional<ClassAxis> UsualAxis(Shape shape) {
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  if (shape.empty() || shape.back() < 2) return std::nullopt;
  const bool channels_first = shape.size() >= 4 && shape[1] > 1 && shape[1] <= shape.back();
  return AxisAt(shape, channels_first ? 1 : shape.size() - 1);
}

std::optional<ClassAxis> FindAxis(const Tensor& output, const Tensor& target) {
  if (output.size() == 0) return std::nullopt;
  if (HasOneScore(output, target)) return ClassAxis{1};
  if (output.size() == target.size())
    return HoldsClasses(output) ? ClassAxis() : UsualAxis(output.shape());
  const Shape& shape = output.shape();
  for (int axis : {output.rank() >= 4 ? 1 : output.rank() - 1, output.rank() - 1, 1}) {
    if (axis < 0 || axis >= output.rank()) continue;
    Shape others = shape;
    others[axis] = 1;
    if (Squeezed(others) == Squeezed(target.shape())) return AxisAt(shape, axis);
  }
  return std::nullopt;
}

// Whether each row along the last axis adds up to 1.
bool HasOneHotRows(const Tensor& labels) {
  const std::vector<float> values = ToFloats(labels);
  const int64_t width = labels.shape().back();
  for (auto row = values.begin(); row != values.end(); row += width) {
    if (std::accumulate(row, row + width, 0.0) != 1) return false;
  }
  return true;
}

}  // namespace

bool AreBinary(const Tensor& labels) {
  const bool is_mask = labels.rank() >= 3;
  return std::ranges::all_of(ToFloats(labels), [&](float x) {
    return x == 0 || x == 1 || (is_mask && x == kWhitePixel) || (x < 0 && !IsFloat(labels.dtype()));
  });
}

bool HasOneScore(const Tensor& output, const Tensor& target) {
  const Shape& shape = output.shape();
  if (HoldsClasses(output) || shape.empty() || output.size() == 0 || output.size() != target.size())
    return false;
  if (shape.size() == 1) return output.size() == 1 || (target.shape()[0] > 1 && AreBinary(target));
  if (output.size() == shape[0]) return true;
  if (shape.size() == 3)
    return shape[1] > 1 && shape[2] > 1 && AreBinary(target) && !HasOneHotRows(target);
  // An image of one channel, first or last.
  return shape.size() >= 4 && shape[2] > 1 && (shape[1] == 1) != (shape.back() == 1);
}

bool AreClassLabels(const Tensor& output, const Tensor& labels) {
  if (!FindAxis(output, labels)) return false;
  if (HasOneScore(output, labels)) return AreBinary(labels);
  return output.size() == labels.size() ||
         std::ranges::all_of(ToFloats(labels), [](float x) { return x == std::floor(x); });
}

bool AreValues(const Tensor& output, const Tensor& labels) {
  return labels.defined() && output.size() == labels.size() && !HoldsClasses(output) &&
         (output.rank() == 1 || output.rank() == 3 || HasOneScore(output, labels)) &&
         !AreBinary(labels);
}

// Quantization may move a probability a step past its bounds.
bool MayBeProbability(float score) { return !(std::abs(score - 0.5F) > 0.51F); }

absl::StatusOr<ClassScores> ClassScores::Create(const Tensor& output, const Tensor& target) {
  const std::optional<ClassAxis> axis = FindAxis(output, target);
  OCTET_REQUIRE(axis, "an output of ", Describe(output), " has no class scores for ",
                Describe(target), "; choose another --metric or --output-name");
  return ClassScores(output, axis->classes, axis->inner);
}

int64_t ClassScores::Best(int64_t item, float threshold) const {
  if (columns_ == 0)
    return static_cast<int64_t>(std::clamp(values_.data<float>()[item], -1.0F, 1e18F));
  if (columns_ == 1) return std::isnan(At(item, 0)) ? kNoClass : At(item, 0) > threshold;
  int64_t best = kNoClass;
  for (int64_t i = 0; i < columns_; ++i) {
    if (best == kNoClass ? !std::isnan(At(item, i)) : At(item, i) > At(item, best)) best = i;
  }
  return best;
}

bool ClassScores::IsAmongBest(int64_t item, int64_t wanted, int count) const {
  if (columns_ == 0) return Best(item, 0) == wanted;
  if (columns_ == 1) return !std::isnan(At(item, 0));
  if (wanted >= columns_ || std::isnan(At(item, wanted))) return false;
  const float score = At(item, wanted);
  for (int64_t i = 0; i < columns_; ++i)
    count -= i < wanted ? At(item, i) >= score : At(item, i) > score;
  return count > 0;
}

absl::StatusOr<std::vector<int64_t>> ClassScores::Labels(const Tensor& target,
                                                         float threshold) const {
  const bool has_scores = columns_ == 1 ? IsFloat(target.dtype()) && !AreBinary(target)
                                        : columns_ > 1 && target.size() == values_.size();
  if (has_scores) {
    const ClassScores scores(target, columns_, inner_);
    std::vector<int64_t> labels(items());
    for (int64_t item = 0; item < items(); ++item) labels[item] = scores.Best(item, threshold);
    return labels;
  }
  std::vector<int64_t> labels = ToInts(target);
  const int64_t classes = std::max<int64_t>(columns_, 2);
  for (int64_t& label : labels) {
    if (columns_ == 0 || label < classes) continue;
    OCTET_REQUIRE(label == kWhitePixel && target.rank() > 1, "the label ", label,
                  " is not among the model's ", classes,
                  " classes; number the labels from 0, or name the classes with --classes");
    if (columns_ > 1) label = kNoClass;
  }
  return labels;
}

}  // namespace octet::internal
