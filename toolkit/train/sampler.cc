#include "toolkit/train/sampler.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "quant/samples/array.h"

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

absl::StatusOr<Batch> Join(std::span<const Batch> calls) {
  Batch joined = calls.front();
  if (calls.size() == 1) return joined;
  std::vector<Tensor> parts(calls.size());
  for (size_t i = 0; i < joined.inputs.size(); ++i) {
    std::ranges::transform(calls, parts.begin(), [&](const Batch& call) { return call.inputs[i]; });
    OCTET_ASSIGN_OR_RETURN(joined.inputs[i], JoinRows(parts));
  }
  if (joined.labels.defined()) {
    std::ranges::transform(calls, parts.begin(), &Batch::labels);
    OCTET_ASSIGN_OR_RETURN(joined.labels, JoinRows(parts));
  }
  for (const Batch& call : calls.subspan(1)) joined.samples += call.samples;
  return joined;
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
  if (index < std::ssize(kept_)) return kept_[index];
  OCTET_ASSIGN_OR_RETURN(Batch call, data_->Read(index));
  if (free_batch_ && !call.inputs.empty()) call.samples = RowsOf(call);
  return call;
}

std::unique_ptr<Dataset> Sampler::Spread(int64_t samples) const {
  return std::make_unique<Subset>(
      *this, std::min(CeilDiv(samples, first().samples), data_->batch_count()));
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
  for (size_t bytes = 0; std::ssize(sampler.kept_) < data.batch_count() && bytes < kKeptBytes;
       bytes += BytesOf(sampler.kept_.back()) + sizeof(Batch)) {
    OCTET_ASSIGN_OR_RETURN(Batch call, sampler.Call(std::ssize(sampler.kept_)));
    sampler.sample_count_ += call.samples;
    sampler.kept_.push_back(std::move(call));
  }
  sampler.sample_count_ =
      sampler.free_batch_ ? sampler.sample_count_ * data.batch_count() / std::ssize(sampler.kept_)
                          : data.sample_count();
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

absl::StatusOr<std::vector<Batch>> Sampler::Read(int64_t step) {
  Arrange(step / steps_per_epoch());
  const int64_t start = step % steps_per_epoch() * calls_per_step_;
  std::vector<int64_t> indices(
      order_.begin() + start,
      order_.begin() + std::min(start + calls_per_step_, std::ssize(order_)));
  std::ranges::sort(indices);  // A compressed file is read fastest forwards.
  std::vector<std::vector<Batch>> groups;
  for (int64_t index : indices) {
    OCTET_ASSIGN_OR_RETURN(Batch call, Call(index));
    auto group = std::ranges::find_if(
        groups, [&](const auto& calls) { return CanJoin(calls.front(), call); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(call));
  }
  std::vector<Batch> calls;
  for (const std::vector<Batch>& group : groups) {
    OCTET_ASSIGN_OR_RETURN(calls.emplace_back(), Join(group));
  }
  return calls;
}

}  // namespace octet::internal
