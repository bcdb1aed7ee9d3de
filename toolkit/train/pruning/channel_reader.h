// A layer that loses input channels, and makes up for them with the others.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_READER_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_READER_H_

#include "quant/algorithms/moments.h"
#include "toolkit/train/pruning/channel_map.h"
#include "toolkit/train/pruning/layers.h"

namespace octet::internal {

// Tells what each next channel costs, once the others have stood in for those that went before it
// (Optimal Brain Surgeon). For speed, only values at the same pixel stand in here.
class ChannelCosts {
 public:
  // `rates` weighs the layer's rows.
  ChannelCosts(const PrunableLayer& layer, const InputMoments& moments,
               std::span<const float> rates);

  double CostOf(int64_t channel) const;
  void Remove(int64_t channel);
  // What has been lost in each row so far, without the rates.
  const std::vector<double>& row_costs() const { return row_costs_; }

 private:
  struct Block {
    int64_t first;
    int64_t size;
    std::vector<float> inverse;  // Of the correlations of the channels that are left.
  };

  const Block& BlockOf(int64_t channel) const { return blocks_[channel / blocks_[0].size]; }
  std::span<float> StrengthsOf(int64_t channel) {
    return std::span(strengths_).subspan(channel * length_, length_);
  }
  void SumSquares(int64_t channel);

  int64_t length_;
  std::vector<float> rates_;
  std::vector<Block> blocks_;
  std::vector<float> strengths_;  // [channel, row, tap]
  std::vector<float> squares_;
  std::vector<uint8_t> removed_;
  std::vector<double> row_costs_;
};

// The layer's rows with zeros for the input `units` that are not kept, and with the other weights
// fitted to its old outputs by least squares.
Tensor FitWithoutChannels(const PrunableLayer& layer, const InputMoments& moments,
                          const Units& units, const std::vector<bool>& kept);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_READER_H_
