// The samples of each step.
#ifndef OCTET_TOOLKIT_TRAIN_SAMPLER_H_
#define OCTET_TOOLKIT_TRAIN_SAMPLER_H_

#include <map>
#include <span>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

class Sampler {
 public:
  struct Options {
    int64_t batch = 0;  // Samples per step; 0 chooses by the number and the size of the samples.
    bool shuffle = true;
    uint64_t seed = 0;
  };

  // `data`, in the smallest calls that the model takes, must outlive the sampler. The first
  // gigabyte that this rank reads is kept in memory.
  static absl::StatusOr<Sampler> Create(const Dataset& data, std::span<const Port> inputs,
                                        const Options& options);

  const Batch& first() const { return first_; }
  // Exact, unless calls of several samples each go on past what is kept in memory.
  int64_t sample_count() const { return sample_count_; }
  int64_t batch() const { return calls_per_step_ * first().samples; }
  int64_t samples_per_call() const { return free_batch_ ? batch() : first().samples; }
  int64_t steps_per_epoch() const { return CeilDiv(data_->batch_count(), calls_per_step_); }

  // The calls of a step, ascending: a function of the step and the options alone.
  std::vector<int64_t> IndicesOf(int64_t step);
  // By this rank alone.
  absl::StatusOr<Batch> Read(int64_t index);
  // Whether the model and their shapes allow one call for both.
  bool CanJoin(const Batch& a, const Batch& b) const;

  // About `samples` of the data, evenly spaced. The sampler must outlive the result, and not move.
  std::unique_ptr<Dataset> Spread(int64_t samples) const;

 private:
  class Subset;

  absl::StatusOr<Batch> Call(int64_t index) const;
  void Arrange(int64_t epoch);
  absl::Status CountSamples();

  const Dataset* data_ = nullptr;
  Options options_;
  bool free_batch_ = false;  // The first axis of every input is dynamic.
  int64_t sample_count_ = 0;
  int64_t calls_per_step_ = 1;
  Batch first_;
  std::map<int64_t, Batch> kept_;
  size_t kept_bytes_ = 0;
  std::vector<int64_t> order_;
  int64_t order_epoch_ = -1;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_SAMPLER_H_
