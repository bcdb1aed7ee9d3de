// Quantization-aware training. The quantizer decides what is quantized, gives the first scales and
// writes the result; this class trains the numbers in between.
#ifndef OCTET_TOOLKIT_TRAIN_QAT_H_
#define OCTET_TOOLKIT_TRAIN_QAT_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "quant/algorithms/calibration.h"
#include "toolkit/train/activation_quantizer.h"
#include "toolkit/train/batch_norm.h"
#include "toolkit/train/bias_correction.h"
#include "toolkit/train/bias_quantizer.h"
#include "toolkit/train/checkpoint.h"
#include "toolkit/train/schedule.h"
#include "toolkit/train/weight_quantizer.h"

namespace octet::internal {

// The quantizer's options, with the preset as a first rule.
QuantizeOptions WithPreset(const QatOptions& options);

// Whether LSQ distills from calibration's rounding at the default rates. That rounding is then hard
// to improve on, so training moves mostly what is continuous: biases, and each channel's gain.
bool PolishesCalibration(const TrainOptions& options);

class Qat {
 public:
  // Calibrates on `data`, and adds the scales and zero points to `variables`. `graph` is what
  // TakeVariables left; both must outlive the result.
  static absl::StatusOr<std::unique_ptr<Qat>> Create(const Graph& graph, Variables& variables,
                                                     const Dataset& data,
                                                     const TrainOptions& options);

  // The graph with its fake quantizers.
  Graph FakeQuantized() const;
  // The fewest bits of any weight or activation.
  int least_bits() const { return least_bits_; }

  void BeforeStep(const Clock& clock);
  // Takes the rounding of the biases from the current numbers, for a pass with fake quantizers.
  absl::Status RoundBiases();
  // Whether LSQ has yet to take its scales from a float pass over this step's batch.
  bool NeedsFirstBatch(const Clock& clock) const;
  absl::Status StartFromMeasured();
  bool IsObserving(const Clock& clock) const;
  // What Measure wants to see of such a pass, and of a step while the observers are on.
  std::set<std::string> MeasuredValues() const;
  absl::Status Measure(const Tap& tap);
  // After such a pass: gives every rank what all have measured.
  absl::Status MergeMeasured();
  // After the optimizer: moves the observers, and keeps scales and weights within their bounds.
  absl::Status AfterStep(const Clock& clock);

  // The standard int8 model.
  absl::StatusOr<Graph> Export(Snapshot snapshot) const;

  // Adds the state that is not among the variables, sharing its storage.
  void AddState(Checkpoint& state);

 private:
  class Recorder;
  class Writer;

  Qat(const Graph& graph, Variables& variables, const QatOptions& options)
      : graph_(graph), variables_(variables), options_(options) {}
  std::vector<FakeQuantizer*> AllQuantizers();

  const Graph& graph_;
  Variables& variables_;
  QatOptions options_;
  LayerNorms norms_;
  Statistics statistics_;
  QuantPlan plan_;
  std::map<std::string, ActivationQuantizer> activations_;  // By the site's first value.
  std::map<std::string, WeightQuantizer> weights_;          // By layer.
  std::map<std::string, FixedCorrection> corrections_;
  std::vector<BiasQuantizer> biases_;
  std::map<std::string, FrozenLayer> untrained_;  // Layers whose weight is no variable.
  int least_bits_ = 8;
  Tensor started_ = MakeScalar<uint8_t>(0);  // Whether LSQ has had its first batch.
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_QAT_H_
