// From a detector's output to boxes.
#ifndef OCTET_QUANT_DATA_METRICS_BOXES_H_
#define OCTET_QUANT_DATA_METRICS_BOXES_H_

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

}  // namespace octet::internal

#endif  // OCTET_QUANT_DATA_METRICS_BOXES_H_
