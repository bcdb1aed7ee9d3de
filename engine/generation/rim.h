// Computes the rim of a decoder (split.h), and the setup of its attention sites.
#ifndef OCTET_ENGINE_GENERATION_RIM_H_
#define OCTET_ENGINE_GENERATION_RIM_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/generation/attention_setup.h"
#include "engine/generation/split.h"

namespace octet::internal {

// A recording of one walk through the whole graph. The shapes in the core are constants in it, and
// of nodes that do the same, as those of different layers mostly do, it keeps one. So it is short,
// and it serves every call for which the core's inputs come out with the same shapes.
class Rim {
 public:
  // The split must outlive it. Of caches, both read the types alone.
  static absl::StatusOr<Rim> Record(const Split& split, std::span<const Tensor> inputs);

  struct Results {
    std::vector<Tensor> core_inputs;                    // Without the table of calls.
    std::vector<std::optional<AttentionSetup>> setups;  // See SetupOf.
  };
  // Nothing if the call needs another recording.
  std::optional<Results> Replay(std::span<const Tensor> inputs) const;

  // Whether the graph inputs that the core reads have the recorded shapes. Replay needs that.
  bool Suits(std::span<const Tensor> inputs) const;

  // Sites that are alike share a setup.
  size_t SetupOf(size_t site) const { return setup_of_[site]; }

 private:
  class Recorder;
  using Slots = std::vector<int>;

  struct Step {
    const Node* node;
    bool computes;  // Otherwise it only finds types.
    Slots inputs;
    Slots outputs;
  };

  struct Site {
    const AttentionSite* site;
    std::unordered_map<std::string_view, int> slots;
  };

  void DropUnreadSlots();

  // By slot: none, then the graph's inputs, then others. Undefined for those that vary.
  std::vector<Tensor> fixed_;
  std::vector<std::pair<size_t, size_t>>
      twins_;  // Caches that share a slot, as they had one shape.
  std::vector<Step> steps_;
  Slots core_inputs_;
  std::vector<Tensor> core_types_;  // With data for a static input.
  std::vector<std::pair<int, int>>
      settled_;  // A site's result, and the type that the core expects.
  std::vector<Site> sites_;
  std::vector<size_t> setup_of_;
  size_t input_count_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_RIM_H_
