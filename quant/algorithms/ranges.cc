#include "quant/algorithms/ranges.h"

#include "kernels/parallel.h"

namespace octet::internal {

RangeCache::Key RangeCache::KeyOf(const std::string& value, const RangeOptions& options) {
  return {value,
          options.method,
          options.levels,
          options.symmetric,
          options.percentile,
          options.clipping_weight};
}

Range RangeCache::OfTensor(const std::string& value, const RangeOptions& options) {
  const auto [entry, is_new] = tensors_.try_emplace(KeyOf(value, options));
  if (is_new)
    entry->second = Distribution::Pooled(model_.StatisticsOf(value)->channels).ChooseRange(options);
  return entry->second;
}

const std::vector<ChannelSummary>& RangeCache::OfChannels(const std::string& value,
                                                          RangeOptions options) {
  if (options.method == RangeMethod::kEntropy) options.method = RangeMethod::kMse;
  std::vector<ChannelSummary>& summaries = channels_[KeyOf(value, options)];
  if (!summaries.empty()) return summaries;
  const std::vector<Histogram>& channels = model_.StatisticsOf(value)->channels;
  summaries.resize(channels.size());
  ParallelFor(channels.size(), 10000, [&](int64_t begin, int64_t end, int) {
    for (int64_t c = begin; c < end; ++c) {
      const Distribution values(channels[c]);
      summaries[c] = {values.ChooseRange(options), values.mean(), values.variance(),
                      values.mean_square(), values.nonzero_share()};
    }
  });
  return summaries;
}

}  // namespace octet::internal
