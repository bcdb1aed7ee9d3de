// Samples, grouped into calls of one model.
#ifndef OCTET_QUANT_SAMPLES_DATASET_H_
#define OCTET_QUANT_SAMPLES_DATASET_H_

#include <string>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

struct Batch {
  std::vector<Tensor> inputs;  // In the order, types and shapes of the model's inputs.
  Tensor labels;               // Undefined if there are none; else the first axis counts samples.
  int64_t first_sample = 0;    // The index in the data set of this batch's first sample.
  int64_t samples = 1;
  // Rows after the real samples that only fill up a fixed batch size. They repeat the last sample.
  int64_t padding = 0;
  std::string source;  // The file that it came from, or the first of them.
};

// Reads batches on demand, so that memory does not grow with the number of samples.
class Dataset {
 public:
  virtual ~Dataset() = default;
  virtual int64_t batch_count() const = 0;
  virtual int64_t sample_count() const = 0;
  // Safe to call from several threads. Rising indices are fastest: going back in a compressed
  // file starts it again.
  virtual absl::StatusOr<Batch> Read(int64_t index) const = 0;
};

// How much of the data to use, and in what batches.
struct BatchOptions {
  int64_t samples = 0;  // The first so many; 0 for all.
  int64_t batch = 0;    // 0: the model's fixed batch size, or else 1.
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_SAMPLES_DATASET_H_
