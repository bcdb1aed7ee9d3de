// Antialiased resizing, which gives the same bytes as Pillow's Image.resize.
#ifndef OCTET_TOOLKIT_DATA_IMAGES_RESIZE_H_
#define OCTET_TOOLKIT_DATA_IMAGES_RESIZE_H_

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

enum class ResizeFilter { kBilinear, kBicubic, kNearest };

// `image` is [height, width, channels], uint8, uint16 or float32.
absl::StatusOr<Tensor> ResizeImage(const Tensor& image, int64_t height, int64_t width,
                                   ResizeFilter filter);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_IMAGES_RESIZE_H_
