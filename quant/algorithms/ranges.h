// The ranges of tensors and of their channels, each computed once.
#ifndef OCTET_QUANT_ALGORITHMS_RANGES_H_
#define OCTET_QUANT_ALGORITHMS_RANGES_H_

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "quant/calibration/range.h"
#include "quant/qdq/layers.h"

namespace octet::internal {

struct ChannelSummary {
  Range range;
  double mean = 0;
  double variance = 0;
  double mean_square = 0;
  double nonzero_share = 0;
};

// The values must have statistics in the model, which must outlive the cache.
class RangeCache {
 public:
  explicit RangeCache(const FloatModel& model) : model_(model) {}

  Range OfTensor(const std::string& value, const RangeOptions& options);
  // A channel has too few values for the entropy method, which here means the least squared error.
  const std::vector<ChannelSummary>& OfChannels(const std::string& value, RangeOptions options);

 private:
  using Key = std::tuple<std::string, RangeMethod, int, bool, double, double>;
  static Key KeyOf(const std::string& value, const RangeOptions& options);

  const FloatModel& model_;
  std::map<Key, Range> tensors_;
  std::map<Key, std::vector<ChannelSummary>> channels_;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_RANGES_H_
