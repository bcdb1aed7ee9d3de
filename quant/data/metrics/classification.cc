#include "quant/data/metrics/classification.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace octet::internal {
namespace {

constexpr int64_t kUnlabelledPixel = 255;
constexpr int64_t kImagenetWithBackground = 1001;
constexpr int64_t kNoClass = -1;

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

class Scores {
 public:
  Scores(const Tensor& tensor, ClassAxis axis)
      : values_(Cast(tensor, DType::kFloat32)), axis_(axis) {}

  int64_t items() const { return values_.size() / std::max<int64_t>(axis_.classes, 1); }
  int64_t classes() const { return axis_.classes; }

  // kNoClass if every score is NaN.
  int64_t Best(int64_t item) const {
    if (classes() == 0)
      return static_cast<int64_t>(std::clamp(values_.data<float>()[item], -1.0F, 1e18F));
    int64_t best = kNoClass;
    for (int64_t i = 0; i < classes(); ++i) {
      if (best == kNoClass ? !std::isnan(At(item, i)) : At(item, i) > At(item, best)) best = i;
    }
    return best;
  }

  bool IsAmongBest(int64_t item, int64_t wanted, int count) const {
    if (classes() == 0) return Best(item) == wanted;
    if (wanted >= classes() || std::isnan(At(item, wanted))) return false;
    const float score = At(item, wanted);
    for (int64_t i = 0; i < classes(); ++i)
      count -= i < wanted ? At(item, i) >= score : At(item, i) > score;
    return count > 0;
  }

 private:
  float At(int64_t item, int64_t index) const {
    return values_
        .data<float>()[(item / axis_.inner * classes() + index) * axis_.inner + item % axis_.inner];
  }

  Tensor values_;
  ClassAxis axis_;
};

class ClassMetric : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) final {
    const Tensor& target = scored.target;
    const std::optional<ClassAxis> axis = FindAxis(scored.output, target);
    OCTET_REQUIRE(axis, "an output of ", Describe(scored.output), " has no class scores for ",
                  Describe(target), "; choose another --metric or --output-name");
    const Scores scores(scored.output, *axis);
    const bool target_has_scores = axis->classes > 0 && target.size() == scored.output.size();
    const Scores target_scores(target, *axis);
    const std::vector<int64_t> labels = target_has_scores ? std::vector<int64_t>() : ToInts(target);
    for (int64_t item = 0; item < scores.items(); ++item) {
      const int64_t label = target_has_scores ? target_scores.Best(item) : labels[item];
      const bool too_high = axis->classes > 0 && label >= axis->classes;
      if (label < 0 || (too_high && label == kUnlabelledPixel && target.rank() > 1)) continue;
      OCTET_REQUIRE(!too_high, "the label ", label, " is not among the model's ", axis->classes,
                    " classes; number the labels from 0");
      Count(scores, item, label, !target_has_scores);
    }
    return absl::OkStatus();
  }

 private:
  virtual void Count(const Scores& scores, int64_t item, int64_t label, bool given_as_number) = 0;
};

class TopK final : public ClassMetric {
 public:
  explicit TopK(int count) : count_(count) {}
  double Value() const override {
    return items_ > 0 ? std::max(hits_, shifted_hits_) / items_ : NAN;
  }

 private:
  void Count(const Scores& scores, int64_t item, int64_t label, bool given_as_number) override {
    ++items_;
    hits_ += scores.IsAmongBest(item, label, count_);
    if (given_as_number && scores.classes() == kImagenetWithBackground) {
      shifted_hits_ += scores.IsAmongBest(item, label + 1, count_);
    }
  }

  int count_;
  double items_ = 0;
  double hits_ = 0;
  double shifted_hits_ = 0;
};

// F1 is 2 hits / (2 hits + errors), and IoU is hits / (hits + errors).
class Overlap final : public ClassMetric {
 public:
  explicit Overlap(bool f1) : f1_(f1) {}

  double Value() const override {
    if (tallies_.empty()) return NAN;
    if (f1_ && classes_ <= 2 && tallies_.rbegin()->first == 1) return Score(tallies_.at(1));
    double sum = 0;
    for (const auto& [label, tally] : tallies_) sum += Score(tally);
    return sum / static_cast<double>(tallies_.size());
  }

 private:
  struct Tally {
    double hits = 0;
    double errors = 0;
  };

  double Score(const Tally& tally) const {
    const double hits = f1_ ? 2 * tally.hits : tally.hits;
    return hits / (hits + tally.errors);
  }

  void Count(const Scores& scores, int64_t item, int64_t label, bool) override {
    classes_ = scores.classes();
    const int64_t best = scores.Best(item);
    ++(best == label ? tallies_[label].hits : tallies_[label].errors);
    if (best != label && best != kNoClass) ++tallies_[best].errors;
  }

  bool f1_;
  int64_t classes_ = 0;
  std::map<int64_t, Tally> tallies_;
};

}  // namespace

bool AreClassLabels(const Tensor& output, const Tensor& labels) {
  if (!FindAxis(output, labels)) return false;
  return output.size() == labels.size() ||
         std::ranges::all_of(ToFloats(labels), [](float x) { return x == std::floor(x); });
}

int64_t ClassCount(const Tensor& output, const Tensor& labels) {
  return FindAxis(output, labels).value_or(ClassAxis()).classes;
}

std::unique_ptr<Metric> MakeTopK(int count) { return std::make_unique<TopK>(count); }
std::unique_ptr<Metric> MakeF1() { return std::make_unique<Overlap>(true); }
std::unique_ptr<Metric> MakeMeanIou() { return std::make_unique<Overlap>(false); }

}  // namespace octet::internal
