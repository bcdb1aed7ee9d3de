#include "toolkit/train/sampler.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "quant/team/shares.h"

namespace octet::internal {
namespace {

constexpr size_t kKeptBytes = size_t{1} << 30;
constexpr size_t kLargeSampleBytes = 200'000;

size_t BytesOf(const Batch& call) {
  size_t bytes = call.labels.bytes();
  for (const Tensor& input : call.inputs) bytes += input.bytes();
  return bytes;
}

// Small data gets more steps, and large samples take less memory.
int64_t DefaultBatch(int64_t samples, size_t sample_bytes) {
  return sample_bytes > kLargeSampleBytes ? 8 : std::clamp<int64_t>(samples / 32, 8, 32);
}

// A whole call counts as one sample in a data set, though it may hold a batch.
int64_t RowsOf(const Batch& call) {
  const int64_t rows = call.inputs[0].rank() > 0 ? call.inputs[0].shape()[0] : 0;
  const auto has_rows = [rows](const Tensor& tensor) {
    return !tensor.defined() || (tensor.rank() > 0 && tensor.shape()[0] == rows);
  };
  return rows > 0 && has_rows(call.labels) && std::ranges::all_of(call.inputs, has_rows)
             ? rows
             : call.samples;
}

}  // namespace

class Sampler::Subset : public Dataset {
 public:
  Subset(const Sampler& sampler, int64_t calls) : sampler_(sampler), calls_(calls) {}

  int64_t batch_count() const override { return calls_; }
  int64_t sample_count() const override {
    return std::min(calls_ * sampler_.first().samples, sampler_.sample_count());
  }
  absl::StatusOr<Batch> Read(int64_t index) const override {
    return sampler_.Call(index * sampler_.data_->batch_count() / calls_);
  }

 private:
  const Sampler& sampler_;
  int64_t calls_;
};

absl::StatusOr<Batch> Sampler::Call(int64_t index) const {
  if (const auto kept = kept_.find(index); kept != kept_.end()) return kept->second;
  OCTET_ASSIGN_OR_RETURN(Batch call, data_->Read(index));
  if (free_batch_ && !call.inputs.empty()) call.samples = RowsOf(call);
  return call;
}

std::unique_ptr<Dataset> Sampler::Spread(int64_t samples) const {
  return ReadByOwners(std::make_unique<Subset>(
      *this, std::min(CeilDiv(samples, first().samples), data_->batch_count())));
}

absl::StatusOr<Batch> Sampler::Read(int64_t index) {
  const TeamScope alone;
  OCTET_ASSIGN_OR_RETURN(Batch call, Call(index));
  if (kept_bytes_ < kKeptBytes && kept_.try_emplace(index, call).second)
    kept_bytes_ += BytesOf(call) + sizeof(Batch);
  return call;
}

// From as many calls as one process keeps.
absl::Status Sampler::CountSamples() {
  int64_t calls = 0;
  size_t bytes = 0;
  const absl::Status status = ShareOut(
      FirstIndices(data_->batch_count()),
      [this](int64_t index) -> absl::StatusOr<Parcel> {
        OCTET_ASSIGN_OR_RETURN(const Batch call, Read(index));
        return Parcel{MakeScalar(call.samples), MakeScalar(BytesOf(call) + sizeof(Batch))};
      },
      [&](size_t, const Parcel& sizes) {
        ++calls;
        sample_count_ += *sizes[0].data<int64_t>();
        bytes += *sizes[1].data<size_t>();
        return bytes < kKeptBytes ? absl::OkStatus() : absl::OutOfRangeError("enough");
      });
  if (bytes < kKeptBytes) OCTET_RETURN_IF_ERROR(status);
  sample_count_ =
      free_batch_ ? sample_count_ * data_->batch_count() / calls : data_->sample_count();
  return absl::OkStatus();
}

absl::StatusOr<Sampler> Sampler::Create(const Dataset& data, std::span<const Port> inputs,
                                        const Options& options) {
  OCTET_REQUIRE(data.batch_count() > 0, "the data has no samples");
  Sampler sampler;
  sampler.data_ = &data;
  sampler.options_ = options;
  sampler.free_batch_ = std::ranges::all_of(inputs, [](const Port& port) {
    return port.shape && !port.shape->empty() && port.shape->front() < 0;
  });
  OCTET_ASSIGN_OR_RETURN(sampler.first_, sampler.Call(0));
  OCTET_RETURN_IF_ERROR(sampler.CountSamples());
  const int64_t per_call = sampler.first().samples;
  const int64_t batch =
      options.batch > 0 ? options.batch
                        : DefaultBatch(sampler.sample_count_, BytesOf(sampler.first()) / per_call);
  sampler.calls_per_step_ = std::clamp<int64_t>(batch / per_call, 1, data.batch_count());
  return sampler;
}

// std::shuffle would differ between standard libraries.
void Sampler::Arrange(int64_t epoch) {
  if (std::exchange(order_epoch_, epoch) == epoch) return;
  order_.resize(data_->batch_count());
  std::iota(order_.begin(), order_.end(), 0);
  if (!options_.shuffle) return;
  std::seed_seq seeds{options_.seed, options_.seed >> 32, static_cast<uint64_t>(epoch)};
  std::mt19937_64 random(seeds);
  for (size_t left = order_.size(); left > 1; --left)
    std::swap(order_[left - 1], order_[random() % left]);
}

bool Sampler::CanJoin(const Batch& a, const Batch& b) const {
  const auto alike = [](const Tensor& x, const Tensor& y) {
    return x.rank() > 0 && x.dtype() == y.dtype() && x.shape() == y.shape();
  };
  const bool labels_alike = a.labels.defined() ? alike(a.labels, b.labels) : !b.labels.defined();
  return free_batch_ && labels_alike && std::ranges::equal(a.inputs, b.inputs, alike);
}

std::vector<int64_t> Sampler::IndicesOf(int64_t step) {
  Arrange(step / steps_per_epoch());
  const int64_t start = step % steps_per_epoch() * calls_per_step_;
  std::vector<int64_t> indices(
      order_.begin() + start,
      order_.begin() + std::min(start + calls_per_step_, std::ssize(order_)));
  std::ranges::sort(indices);  // A compressed file is read fastest forwards.
  return indices;
}

}  // namespace octet::internal
