// From the user's settings and the model's input to a chain of transforms.
#ifndef OCTET_TOOLKIT_DATA_IMAGES_PREPROCESSING_H_
#define OCTET_TOOLKIT_DATA_IMAGES_PREPROCESSING_H_

#include "graph/ir/graph.h"
#include "octet/data.h"
#include "toolkit/data/images/transforms.h"

namespace octet::internal {

// How a model takes its image.
struct ImageLayout {
  int64_t channels = 3;
  int64_t height = -1;  // Negative if dynamic.
  int64_t width = -1;
  bool channels_last = false;
  bool has_batch_axis = true;
  bool has_channel_axis = true;
};

// Knows NCHW, NHWC, CHW, HWC and, for greyscale, NHW.
absl::StatusOr<ImageLayout> LayoutOf(const Port& input);

// Whether the user set anything.
bool IsGiven(const Preprocessing& settings);

absl::StatusOr<Transforms> ResolvePreprocessing(const Preprocessing& settings, const Port& input);

// The pixels as the model takes them, as a batch of one where it has a batch axis.
Tensor ToModelLayout(const Tensor& pixels, const ImageLayout& layout);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_IMAGES_PREPROCESSING_H_
