// MNIST, Fashion-MNIST and CIFAR-10, from the files in which they are published.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_SMALL_IMAGES_H_
#define OCTET_TOOLKIT_DATA_SOURCES_SMALL_IMAGES_H_

#include <string>
#include <string_view>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

struct SmallImages {
  Tensor pixels;  // uint8 [images, channels, height, width], with 1 or 3 channels.
  Tensor labels;  // int64 [images]
  std::vector<std::string> files;

  // One image as uint8 [height, width, 3].
  Tensor Rgb(int64_t index) const;
};

// From IDX files, gzipped or not, in `root` or `root/NAME/raw`; or from Keras's mnist.npz.
absl::StatusOr<SmallImages> ReadMnist(const std::string& root, std::string_view name, bool train);

// From the unpacked Python or binary version. A pickle is only scanned, never executed.
absl::StatusOr<SmallImages> ReadCifar10(const std::string& root, bool train);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_SMALL_IMAGES_H_
