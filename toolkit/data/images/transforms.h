// Preprocessing as a chain of image transforms, and its text record.
#ifndef OCTET_TOOLKIT_DATA_IMAGES_TRANSFORMS_H_
#define OCTET_TOOLKIT_DATA_IMAGES_TRANSFORMS_H_

#include <string>
#include <string_view>
#include <vector>

#include "toolkit/data/images/resize.h"

namespace octet::internal {

// The key of the record in a model's metadata.
inline constexpr char kPreprocessKey[] = "octet.preprocess";

// Pixels on their way to the model, and where the original's points have gone:
// x becomes x * scale_x + shift_x.
struct Picture {
  Tensor pixels;  // [height, width, channels]: integers until a step does arithmetic, then float32.
  double scale_x = 1;
  double scale_y = 1;
  double shift_x = 0;
  double shift_y = 0;

  int64_t height() const { return pixels.shape()[0]; }
  int64_t width() const { return pixels.shape()[1]; }
  int64_t channels() const { return pixels.shape()[2]; }
};

// One step, by name:
//   resize H W      to exactly that size
//   cover H W       keeping the ratio, to the smallest size that covers H x W
//   fit H W         keeping the ratio, to the largest size within H x W
//   crop H W        the centre, with zeros around an image that is too small
//   pad H W V       at the top left of a canvas of value V; pad-center puts it in the middle
//   grey, bgr       RGB to luma; channels reversed
//   subtract V...   one value, or one per channel; likewise divide and multiply
//   crop-share S    the centre, S times as high and wide
// These take their chances from the pixels, so that an image always fares alike:
//   random-crop H W
//   random-resized-crop H W A B C D   A to B of the area, with width / height from C to D
//   random-flip-x, random-flip-y
struct Transform {
  std::string name;
  std::vector<double> arguments;
  ResizeFilter filter = ResizeFilter::kBilinear;  // Of the steps that resize.
};
using Transforms = std::vector<Transform>;

absl::Status CheckTransform(const Transform& transform);
// A 16-bit picture keeps its counts, unless its first arithmetic is `divide 255`. That stands for
// scaling to 0..1, and so divides by 65535; likewise `divide 127.5`.
absl::Status ApplyTransforms(const Transforms& transforms, Picture& picture);

// For evaluation: random crops become central ones, and flips go.
Transforms WithoutRandomness(const Transforms& transforms);

// "v1; cover 256 256 bilinear; crop 224 224; divide 255"
std::string ToRecord(const Transforms& transforms);
absl::StatusOr<Transforms> ParseRecord(std::string_view record);

absl::StatusOr<ResizeFilter> ParseResizeFilter(std::string_view name);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_IMAGES_TRANSFORMS_H_
