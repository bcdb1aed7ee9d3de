// Seeded changes to images that are ready for the model. It needs no knowledge of how they were
// scaled.
#ifndef OCTET_TOOLKIT_TRAIN_AUGMENTER_H_
#define OCTET_TOOLKIT_TRAIN_AUGMENTER_H_

#include <memory>
#include <optional>

#include "graph/ir/graph.h"
#include "octet/train.h"
#include "quant/samples/dataset.h"
#include "toolkit/data/images/preprocessing.h"

namespace octet::internal {

class Augmenter {
 public:
  // `example` is one call of the data. By default, images are changed if the loss is distillation,
  // whose targets follow them, and if they are `from_image_files` or in colour.
  static absl::StatusOr<Augmenter> Create(const std::optional<Augmentation>& asked,
                                          std::span<const Port> inputs, const Batch& example,
                                          Loss loss, bool from_image_files, uint64_t seed);

  bool is_on() const { return changes_.crop || changes_.flip || changes_.colour; }
  // A function of the seed, the epoch and the call's index in the data.
  Batch Apply(Batch call, int64_t epoch, int64_t index) const;
  // `data`, and then changed copies of it, up to about so many samples. The augmenter must outlive
  // the result.
  std::unique_ptr<Dataset> Extend(std::unique_ptr<Dataset> data, int64_t samples) const;

 private:
  Augmentation changes_;
  ImageLayout layout_;
  uint64_t seed_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_AUGMENTER_H_
