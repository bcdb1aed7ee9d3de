// Reading an output as scores of classes, for samples, tokens or pixels.
//
// An output holds scores along one axis; or one score for each item, that of class 1 of two; or
// whole numbers that are classes already. A target holds classes, or scores in the output's own
// shape.
#ifndef OCTET_TOOLKIT_DATA_METRICS_CLASS_SCORES_H_
#define OCTET_TOOLKIT_DATA_METRICS_CLASS_SCORES_H_

#include <algorithm>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

inline constexpr int64_t kNoClass = -1;
// In a mask of several classes, a pixel that does not count. In one of 0 and 255 alone, class 1.
inline constexpr int64_t kWhitePixel = 255;

bool AreClassLabels(const Tensor& output, const Tensor& labels);

// Whether they are 0 and 1, but for those that do not count.
bool AreBinary(const Tensor& labels);

// Whether the output has one score for each of the target's samples or pixels.
bool HasOneScore(const Tensor& output, const Tensor& target);

// Whether such an output's labels, which may be undefined, are not binary after all.
bool AreValues(const Tensor& output, const Tensor& labels);

// Whether a lone score can be a probability. If any cannot, all are logits.
bool MayBeProbability(float score);

class ClassScores {
 public:
  // The target shows which axis has the classes.
  static absl::StatusOr<ClassScores> Create(const Tensor& output, const Tensor& target);

  int64_t items() const { return values_.size() / std::max<int64_t>(columns_, 1); }
  // The scores of one item; 0 if the values are the classes.
  int64_t columns() const { return columns_; }
  float At(int64_t item, int64_t column) const {
    return values_.data<float>()[(item / inner_ * columns_ + column) * inner_ + item % inner_];
  }

  // Ties go to the lower class; kNoClass if every score is NaN. A lone score is class 1 above
  // `threshold`.
  int64_t Best(int64_t item, float threshold) const;
  bool IsAmongBest(int64_t item, int64_t wanted, int count) const;

  // The target's class of each item; negative where it does not count. Beside a lone score,
  // kWhitePixel is left as it is.
  absl::StatusOr<std::vector<int64_t>> Labels(const Tensor& target, float threshold) const;

 private:
  ClassScores(const Tensor& tensor, int64_t columns, int64_t inner)
      : values_(Cast(tensor, DType::kFloat32)), columns_(columns), inner_(inner) {}

  Tensor values_;  // As [items / inner, columns, inner].
  int64_t columns_;
  int64_t inner_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_CLASS_SCORES_H_
