// The fake quantizer of the values of one Site. Calibration's multipliers and shifts for single
// channels stay as they are; the one scale and zero point that all share are trained.
#ifndef OCTET_TOOLKIT_TRAIN_ACTIVATION_QUANTIZER_H_
#define OCTET_TOOLKIT_TRAIN_ACTIVATION_QUANTIZER_H_

#include <string>
#include <vector>

#include "engine/plan/run_options.h"
#include "quant/qdq/insertion.h"
#include "toolkit/train/fake_quantizer.h"

namespace octet::internal {

class ActivationQuantizer {
 public:
  struct Value {
    std::string name;
    std::vector<std::pair<std::string, size_t>> readers;  // Node names and input positions.
    bool is_measured = false;
    int axes_after_channels = 0;
    std::vector<float> multipliers;  // Each is empty, or has an entry for each channel.
    std::vector<float> shifts;
  };

  ActivationQuantizer(const Site& site, const Quantizer& calibrated, ObserverKind kind,
                      NamePool& names, Variables& variables);

  FakeQuantizer& fake() { return fake_; }
  const std::vector<Value>& values() const { return values_; }

  // Adds the nodes that quantize one of the values, and returns their result.
  std::string Append(const Value& value, GraphBuilder& builder) const;

  // Adds one of the values to what this step has seen, as the quantizer gets it.
  absl::Status Measure(const Value& value, const Tap& tap, bool with_sums);
  Summary& measured() { return measured_; }
  Summary TakeMeasured() { return std::exchange(measured_, {}); }

  Quantizer Trained(Snapshot snapshot) const;

 private:
  Quantizer calibrated_;
  int32_t offset_;  // A stored level, less the fake quantizer's.
  FakeQuantizer fake_;
  std::vector<Value> values_;
  Summary measured_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_ACTIVATION_QUANTIZER_H_
