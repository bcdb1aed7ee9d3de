// Decoding JPEG, PNG, WebP and BMP, told apart by content. An image is a tensor of shape
// [height, width, channels].
#ifndef OCTET_TOOLKIT_DATA_IMAGES_DECODE_H_
#define OCTET_TOOLKIT_DATA_IMAGES_DECODE_H_

#include <string_view>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

inline constexpr int64_t kMaxImagePixels = 200'000'000;

// Whether a file that begins with these bytes, 16 or more, is an image that DecodeImage knows.
bool IsImageFile(std::string_view start);
bool HasImageExtension(std::string_view path);

// Returns RGB, turned upright by the EXIF orientation: uint16 for a 16-bit PNG, and otherwise
// uint8. As in Pillow's convert("RGB"), alpha and colour profiles are dropped.
absl::StatusOr<Tensor> DecodeImage(std::string_view bytes);

// Uninitialized pixels. Refuses an empty image, and one past kMaxImagePixels.
absl::StatusOr<Tensor> AllocateImage(int64_t height, int64_t width, int64_t channels = 3,
                                     DType dtype = DType::kUint8);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_IMAGES_DECODE_H_
