// The operators that only training makes. All their operands are float32.
//
//   ActivationGradient(x, dy)                  dy times the slope of an Activation at x
//   ConvInputGradient(dy, w)                   a ConvTranspose into which nothing is fused
//   ConvWeightGradient(x, dy)                  the gradient of a Conv's weight
//   PoolGradient(x, dy)                        that of a pool's input, with the channels last
//   NormalizeChannels(x, scale?, shift?, mean?, variance?) -> y, mean, variance
//       Batch normalization along `axis`, with the given moments or else with those of x.
//   NormalizeChannelsGradient(x, dy, mean, variance, scale?) -> dx, dscale, dshift
//   FakeQuantize(x, scale, zero_point?)        x rounded to the levels `low` to `high`, and back
//   FakeQuantizeGradient(x, dy, scale, zero_point?) -> dx, dscale, dzero_point
//       The straight-through estimate, and the gradients of LSQ.
//
// With the attribute `part`, a BatchPart, the two normalizations cover the batch of all ranks.
// A scale or zero point is a vector with one entry, or one per index along `axis`.
#ifndef OCTET_TOOLKIT_TRAIN_OPERATORS_DEFINITIONS_H_
#define OCTET_TOOLKIT_TRAIN_OPERATORS_DEFINITIONS_H_

#include "graph/ops/window.h"

namespace octet::internal {

enum class BatchPart : int64_t {
  kWhole,
  kSome,  // The other ranks of the team have the other samples.
  kNone,  // They have all, and these only stand in.
};

absl::StatusOr<Window> ParseConvWeightGradientWindow(const Operator& op, Inputs inputs);
absl::StatusOr<Window> ParsePoolGradientWindow(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OPERATORS_DEFINITIONS_H_
