// Which values are quantized, and which of their readers see the 8 bits.
#ifndef OCTET_QUANT_QDQ_PLACEMENT_H_
#define OCTET_QUANT_QDQ_PLACEMENT_H_

#include <string>
#include <vector>

#include "quant/qdq/plan.h"

namespace octet::internal {

// One input of one node that comes from a DequantizeLinear.
struct Read {
  // All but kOther can undo, or pass on, a scale for each channel.
  enum Kind {
    kLayer,         // The data input of a static layer.
    kResidual,      // Added before an activation that commutes with scaling.
    kLastResidual,  // Added after the activation. The sum belongs to the same site.
    kMove,
    kGate,
    kGlobalPool,
    kShapeOnly,
    kOther,
  };

  Kind kind;
  const Node* node;
  size_t input;
  const Layer* layer = nullptr;  // For kLayer and the residuals.
};

struct QuantizedValue {
  std::string name;
  std::vector<Read> reads;
  bool is_stored = false;  // Nothing reads the float value, so its producer writes 8 bits.
  int axes_after_channels = 0;
  // In a scalable site, the number of each channel among the site's. Equal numbers are copies of
  // one channel, and need one scale.
  std::vector<int64_t> channels;
};

// Values that share one scale and zero point, because they are moved into each other.
struct Site {
  std::vector<QuantizedValue> values;
  TensorPlan settings;
  int64_t channel_count = 0;         // 0 unless each channel can be scaled before it is quantized.
  bool holds_input_image = false;    // A convolution reads a graph input through it.
  bool can_vary_zero_point = false;  // Each channel can have a zero point of its own.
  bool can_shift = false;            // And have a constant added.
};

// Works back from the static layers of one graph. Pinned values, and all that only float nodes
// read, stay float: graph outputs, decode tails, masks, norms and residual streams.
std::vector<Site> PlaceQuantizers(const Scope& scope, const FloatModel& model,
                                  const QuantPlan& plan);

// Whether a reader computes with the value, so that its statistics exist and count for the range.
bool IsMeasured(const QuantizedValue& value);

// Whether scaling the layer's output channels, and its residual, scales the group's result alike.
bool CommutesWithScaling(const FusionGroup& group);

}  // namespace octet::internal

#endif  // OCTET_QUANT_QDQ_PLACEMENT_H_
