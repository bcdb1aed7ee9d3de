// Single samples, in an order that follows from their contents. Whatever is computed from them is
// then the same however the data set is ordered or batched.
#ifndef OCTET_QUANT_CALIBRATION_SAMPLES_H_
#define OCTET_QUANT_CALIBRATION_SAMPLES_H_

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/samples/dataset.h"
#include "quant/samples/progress.h"
#include "quant/team/parcel.h"

namespace octet::internal {

// What long computations share.
struct Workspace {
  int threads = 0;
  ProgressCallback progress;

  absl::Status Report(std::string_view stage, int64_t done, int64_t total) const {
    return ReportProgress(progress, stage, done, total);
  }
};

struct Sample {
  uint64_t hash;
  int64_t batch;
  int64_t row;  // -1 for all of a batch that cannot be split, such as one of fixed size.
};

// Some samples of a data set, which must outlive the object. They are read on demand. A model that
// a visitor runs gets random draws that follow from the sample.
class Samples {
 public:
  using Visitor = std::function<absl::Status(const Batch& call, const Sample& sample)>;

  // Reads all of the data once, each rank its share, and sorts it by hash.
  static absl::StatusOr<Samples> List(const Dataset& data, std::span<const Port> inputs,
                                      const Workspace& workspace);

  int64_t size() const { return static_cast<int64_t>(samples_.size()); }
  // At most `count` samples, from `first` on.
  Samples Subset(int64_t first, int64_t count) const;

  // Every rank of a team visits all. The first is the fastest way to read them.
  absl::Status ForEachInFileOrder(const Visitor& visit) const;
  absl::Status ForEachInHashOrder(const Visitor& visit) const;
  // Each rank visits those that it owns, in file order, as a team of one.
  absl::Status ForEachOwn(const Visitor& visit) const;
  // The owners do `work`, and every rank takes all results, as ShareBatches gives them. They come
  // in file order.
  absl::Status Share(
      const std::function<absl::StatusOr<Parcel>(const Batch& call, const Sample& sample)>& work,
      const std::function<void(const Batch& call, const Sample& sample, const Parcel& result)>&
          take) const;

 private:
  Samples(const Dataset& data, std::vector<Sample> samples)
      : data_(&data), samples_(std::move(samples)) {}

  const Dataset* data_;
  std::vector<Sample> samples_;
};

// Of all inputs and labels, in their order.
absl::StatusOr<uint64_t> HashData(const Dataset& data, const Workspace& workspace);

// "sample 3 of data.npz"
std::string Describe(const Batch& call);

}  // namespace octet::internal

#endif  // OCTET_QUANT_CALIBRATION_SAMPLES_H_
