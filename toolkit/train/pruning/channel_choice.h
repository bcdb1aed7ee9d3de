// Which channels go.
#ifndef OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_CHOICE_H_
#define OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_CHOICE_H_

#include "toolkit/train/pruning/channel_reader.h"

namespace octet::internal {

// A layer whose input channels may go.
struct ChannelReader {
  const Units& units;
  ChannelCosts costs;
};

// Removes units a few at a time, so that each group keeps a multiple of what the kernels like.
class ChannelChoice {
 public:
  ChannelChoice(const ChannelMap& map, std::vector<ChannelReader> readers);

  // Takes the cheapest units of each group, until half are left.
  void HalveGroups();
  // Takes those that cost least for the work they save, until that share of the work is gone or no
  // more can go.
  void RemoveWork(double share);

  const std::vector<bool>& kept() const { return kept_; }
  const std::vector<ChannelReader>& readers() const { return readers_; }

 private:
  struct Group {
    std::vector<int> units;  // Those that are left.
    int64_t size = 0;        // At the start.
    // How many indices each of its units has among the inputs and the outputs of each layer.
    std::map<size_t, std::pair<int, int>> indices;

    // How many go next; 0 if none may.
    int64_t NextCount() const;
  };

  double CostOf(int unit) const;
  double WorkSaved(const Group& group, int64_t count) const;
  void Remove(Group& group, int64_t count);

  const ChannelMap& map_;
  std::vector<ChannelReader> readers_;
  std::vector<Group> groups_;
  std::vector<std::vector<std::pair<size_t, int64_t>>> reads_;  // Of each unit: reader and channel.
  std::vector<std::pair<int64_t, int64_t>> removed_;  // Of each layer: inputs and outputs.
  std::vector<bool> kept_;
};

// The share of the multiply-adds that is gone if only these units are kept.
double RemovedWork(const ChannelMap& map, const std::vector<bool>& kept);
// The fewest units that may be kept.
std::vector<bool> FewestUnits(const ChannelMap& map);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_PRUNING_CHANNEL_CHOICE_H_
