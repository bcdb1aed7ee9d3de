#include "toolkit/data/classes/renumbered.h"

#include <cmath>

namespace octet::internal {
namespace {

class RenumberedDataset final : public Dataset {
 public:
  RenumberedDataset(std::unique_ptr<Dataset> inner, std::map<int64_t, int64_t> numbers,
                    bool are_boxes)
      : inner_(std::move(inner)), numbers_(std::move(numbers)), are_boxes_(are_boxes) {}

  int64_t batch_count() const override { return inner_->batch_count(); }
  int64_t sample_count() const override { return inner_->sample_count(); }

  absl::StatusOr<Batch> Read(int64_t index) const override {
    OCTET_ASSIGN_OR_RETURN(Batch batch, inner_->Read(index));
    if (!batch.labels.defined() || batch.labels.size() == 0) return batch;
    Tensor labels = Clone(Cast(batch.labels, DType::kFloat64));
    for (int64_t i = 0; i < labels.size(); i += are_boxes_ ? labels.shape().back() : 1) {
      double& label = labels.data<double>()[i];
      const auto found = numbers_.find(std::llround(label));
      if (found != numbers_.end()) label = static_cast<double>(found->second);
    }
    batch.labels = Cast(labels, are_boxes_ ? DType::kFloat32 : DType::kInt64);
    return batch;
  }

 private:
  std::unique_ptr<Dataset> inner_;
  std::map<int64_t, int64_t> numbers_;
  bool are_boxes_;
};

}  // namespace

std::unique_ptr<Dataset> Renumber(std::unique_ptr<Dataset> dataset,
                                  std::map<int64_t, int64_t> numbers, bool are_boxes) {
  return std::make_unique<RenumberedDataset>(std::move(dataset), std::move(numbers), are_boxes);
}

}  // namespace octet::internal
