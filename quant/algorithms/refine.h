// Channel multipliers that are fitted one by one, where balancing gives all channels one strength.
//
// A row of weights is rounded in steps that its largest weight sets. Multiplying an input channel
// shrinks its weights, which helps the rows in which they are the largest, and makes the channel
// louder, which harms all rows. The noise is convex in the logarithms of the multipliers.
#ifndef OCTET_QUANT_ALGORITHMS_REFINE_H_
#define OCTET_QUANT_ALGORITHMS_REFINE_H_

#include <span>
#include <vector>

#include "quant/qdq/layers.h"

namespace octet::internal {

// An ungrouped layer with a weight scale for each row.
struct WeightReader {
  const Layer* layer;
  std::span<const int64_t> channels;  // The site's number for each input channel.
  std::vector<double> powers;         // Of each input channel, before it is multiplied.
  double noise_per_peak;  // The variance of a weight's error, over its row's peak squared.
};

struct ChannelStart {
  double multiplier;
  double most_multiplier;  // Beyond it, the channel would leave the quantizer's range.
  double noise;            // The noise ratio that rounding the channel causes in the readers.
};

// The multipliers that leave the least noise, of activations and weights together.
std::vector<double> RefineMultipliers(std::span<const ChannelStart> channels,
                                      std::span<const WeightReader> readers);

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_REFINE_H_
