// From a detector's output to boxes.
#ifndef OCTET_TOOLKIT_DATA_METRICS_BOXES_H_
#define OCTET_TOOLKIT_DATA_METRICS_BOXES_H_

#include <span>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"
#include "octet/evaluate.h"

namespace octet::internal {

struct Box {
  int64_t category = 0;
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
  float score = 0;
  bool crowd = false;  // A labelled region in which detections count neither way.
};

// Intersection over union; over the area of `box` alone if `other` is a crowd.
double Overlap(const Box& box, const Box& other);

// Per image, the boxes in pixels of the input, best first, after suppression within each class.
// `input_shape` is NCHW or NHWC.
absl::StatusOr<std::vector<std::vector<Box>>> DecodeBoxes(const Tensor& output,
                                                          const Shape& input_shape,
                                                          const DetectionOptions& options);

// The same from the outputs that `options.outputs` names. Its format must not be kAuto.
absl::StatusOr<std::vector<std::vector<Box>>> GatherBoxes(std::span<const Tensor> outputs,
                                                          const Shape& input_shape,
                                                          const DetectionOptions& options);

// Whether an output that has YOLOX's shape holds its boxes in pixels.
bool HasDecodedRows(const Tensor& output, const Shape& input_shape,
                    const DetectionOptions& options);

// The columns of a YOLO head that follow the box and the objectness.
struct ClassColumns {
  int64_t count = 0;          // 0 if the output holds each box's class as a number.
  int64_t probabilities = 0;  // How many of them, from the first, lie in 0..1 for every box.
};
absl::StatusOr<ClassColumns> FindClassColumns(const Tensor& output, const Shape& input_shape,
                                              const DetectionOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_BOXES_H_
