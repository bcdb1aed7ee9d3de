// Fine-tuning an ONNX model: in float, with quantization-aware training, and with pruning.
// docs/training.md gives the rules.
//
//   octet::TrainOptions options{.epochs = 2, .qat = {.method = octet::QatMethod::kLsq}};
//   auto trainer = octet::Trainer::Create("model.onnx", {.path = "train.npz"}, options);
//   if (trainer && trainer->Run()) trainer->Save("model.int8.onnx");
#ifndef OCTET_TRAIN_H_
#define OCTET_TRAIN_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "octet/data.h"
#include "octet/evaluate.h"
#include "octet/model.h"
#include "octet/quantize.h"
#include "octet/result.h"
#include "octet/tensor.h"

namespace octet {

// When a switch is thrown: at the earlier of the two. By default, never.
struct TrainPoint {
  int64_t step = -1;  // Counted from 0; below that, never.
  int64_t epoch = 0;  // At the start of this epoch, counted from 1; below that, never.
};

enum class OptimizerKind { kSgd, kAdam, kAdamW };
enum class RateSchedule { kConstant, kStep, kCosine };

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::kAdamW;
  // If unset, Adam's steps follow the size of each weight and how hard the model is compressed,
  // and SGD takes 0.001.
  std::optional<double> learning_rate;
  double momentum = 0;  // This and the next are SGD's.
  bool nesterov = false;
  double beta1 = 0.9;  // This and the next two are Adam's.
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  // Never on quantization scales.

  RateSchedule schedule = RateSchedule::kCosine;
  std::optional<int64_t> warmup_steps;  // If unset: 5% of the steps, or none with a learning_rate.
  int64_t decay_epochs = 1;             // kStep multiplies the rate by the factor this often.
  double decay_factor = 0.1;
};

enum class Loss {
  kAuto,          // Cross entropy if the labels are classes, and distillation if there are none.
  kCrossEntropy,  // Labels are classes, of which negative ones are left out, or probabilities.
  kMse,
  kDistill,  // Matches the outputs of the model as it was given. Needs no labels.
};

enum class QatMethod { kNone, kObserver, kLsq };
enum class ObserverKind { kMovingAverage, kUpdateable };
enum class QatPreset {
  kNone,
  kFbgemm,   // Weights per channel, 7-bit activations.
  kQnnpack,  // Weights per tensor, 8-bit activations.
};

struct QatOptions {
  QatMethod method = QatMethod::kNone;
  // Bits, target, format and rules for nodes, and the calibration that training starts from.
  QuantizeOptions quantize;
  QatPreset preset = QatPreset::kNone;
  TrainPoint start = {.step = 0};  // Of fake quantization.

  ObserverKind observer = ObserverKind::kMovingAverage;
  TrainPoint enable_observers = {.step = 0};
  TrainPoint disable_observers;
  int64_t observer_period = 0;  // The steps between updates of a kUpdateable range; 0 for never.
  // If positive, the run is this many steps in which only the observers move.
  int64_t calibrate_steps = 0;

  bool scales_from_first_batch = false;  // LSQ's own rule, in place of calibrated scales.
  bool learn_zero_points = false;
};

enum class PruneMethod {
  kCompensated,  // Removes what the outputs miss least, and lets the other weights make up for it.
  kMagnitude,    // Zeroes the smallest weights of each layer.
};

// The pruning of some weights.
struct PruneRule {
  // Names of weights or of their nodes, or regular expressions that match whole names. If empty,
  // the weights of all convolutions and linear layers, which reach the target in total.
  std::vector<std::string> names;
  double initial_sparsity = 0;
  double target_sparsity = 0;
  // Epochs, or steps, counted from 0. Without an end, kCompensated reaches the target at the start.
  // With kMagnitude or an initial sparsity, it rises over 60% of the steps on the cubic schedule.
  int64_t start = 0;
  std::optional<int64_t> end;
  int64_t frequency = 1;
  bool in_steps = false;
  bool cubic = false;
  // "1x1"; a block of output by input channels, such as "4x1"; "N:M", which leaves at least N of
  // each M neighbouring input channels; or "channels", which removes whole channels from the graph
  // before the first step, and takes the sparsity as a share of the multiply-adds.
  std::string pattern = "1x1";
  PruneMethod method = PruneMethod::kCompensated;
};

using Metrics = std::map<std::string, double>;

struct ValidationOptions {
  Data data;
  std::vector<std::string> metrics;  // As in EvaluateOptions, like the next two.
  DetectionOptions detection;
  ModelAsLabels model_as_labels = ModelAsLabels::kIfMetricAllows;
  // Scores a model. If set, it is used in place of the four above. The best model is chosen by the
  // first of its results that bears the name of one of Octet's metrics, and else is the last.
  std::function<Result<Metrics>(const Model& model)> evaluate;

  // Validation follows the last epoch, and each one at which the number of finished epochs has
  // reached `begin` and divides by the interval.
  int64_t begin = 1;
  int64_t interval = 1;
  std::map<int64_t, int64_t> dynamic_intervals;  // From so many finished epochs on, that interval.

  int64_t end_token = -1;  // As in EvaluateOptions.
};

// Rewrites the model for training. Both functions take and return serialized ONNX. `undo`, which
// may be empty, gets the trained model.
struct ModelHook {
  std::function<Result<std::string>(const std::string& model)> apply;
  std::function<Result<std::string>(const std::string& model)> undo;
};

// Seeded changes to the images of each step.
struct Augmentation {
  bool crop = false;
  bool flip = false;  // Left to right.
  bool colour = false;
};

struct TrainOptions {
  int64_t epochs = 0;     // 0: as many as make 1,000 steps, from 1 to 30.
  int64_t max_steps = 0;  // If positive, the run has at most this many.
  bool shuffle = true;
  uint64_t seed = 0;
  OptimizerOptions optimizer;

  Loss loss = Loss::kAuto;
  bool sum_loss = false;  // Over the samples of a step, in place of the mean.
  std::string output;     // The one that the loss and the metrics read. By default the first.

  std::vector<std::string> frozen;  // Weights that stay as they are, as in PruneRule::names.
  TrainPoint freeze_batch_norm;
  double ema_decay = 0;  // If positive, a moving average of the weights is kept; 0.999 is usual.
  bool export_ema = false;

  QatOptions qat;
  std::vector<PruneRule> pruning;  // A weight follows the last rule that names it.
  ValidationOptions validation;
  std::vector<ModelHook> model_hooks;  // Applied in order, and undone in reverse.

  std::string checkpoint;        // A file that is replaced after each epoch, and on cancelling.
  int64_t checkpoint_steps = 0;  // If positive, also this often.
  std::string resume;            // A checkpoint of the same model, data and settings.

  std::string report_path;  // If set, Save also writes an HTML page of curves there.
  std::map<std::string, std::string> metadata;  // Added to the output model's.
  int threads = 0;                              // 0: what the CPU mask and the quota allow.
  ProgressCallback progress;
  Backend backend = Backend::kAuto;

  // If unset: all three when distilling on image files or colour images, and otherwise none.
  std::optional<Augmentation> augmentation;
  bool prune_only = false;  // Takes no step.
  // Share each step with the other ranks (<octet/distributed.h>). Every rank calls Create, Run and
  // Step; on rank 0 alone, Save writes.
  bool distributed = false;
};

struct EpochReport {
  double loss = 0;                 // The mean over its steps.
  std::optional<double> accuracy;  // On the training batches, under cross entropy.
  // Empty if no validation followed. With QAT, each comes as "qat.NAME" and "original.NAME"; with
  // a moving average, each comes again behind "default." and "ema.".
  Metrics metrics;
};

struct TrainReport {
  Loss loss = Loss::kAuto;  // The one that was used.
  int64_t samples = 0;
  int64_t batch = 0;
  int64_t total_steps = 0;
  int64_t steps_per_epoch = 0;
  std::vector<float> losses;  // One for each finished step.
  std::vector<EpochReport> epochs;
  // Once the run is done: the epoch whose model it ends with, 0 being the start, and its metrics.
  int64_t kept_epoch = 0;
  Metrics kept_metrics;
  double median_step_ms = 0;  // From Train alone; without validation and checkpoints.
  std::vector<std::string> warnings;

  // After the pattern "channels": the share of the multiply-adds that is gone.
  std::optional<double> removed_mac_share;
  int64_t bytes_summed_per_step = 0;  // With several ranks: what each adds up with the others.
  ModelCheck check;                   // From Train alone: the written model against the given one.
};

enum class TrainEvent {
  kBeforeTraining,
  kBeforeEpoch,
  kBeforeStep,
  kAfterBackward,  // The gradients are there, and the optimizer has yet to use them.
  kAfterStep,
  kBeforeValidation,
  kAfterValidation,
  kAfterEpoch,
  kAfterTraining,
};

struct TrainHook {
  std::string name;                                // For the caller to find it by.
  std::function<Result<void>(TrainEvent)> notify;  // An error ends the run.
};

// Refuses values out of range, and settings that would have no effect. It opens no file.
OCTET_API Result<void> CheckTrainOptions(const TrainOptions& options);

class Trainer;

// What `octet train` does: it makes a Trainer, runs it, saves the model, and compares that with the
// given one. `prepare` gets the trainer before its first step, to add hooks.
OCTET_API Result<TrainReport> Train(const std::string& model_path, const Data& data,
                                    const std::string& output_path,
                                    const TrainOptions& options = {},
                                    const std::function<void(Trainer&)>& prepare = {});

// One thread at a time may use a trainer. Hooks may call all but Run and Step.
class OCTET_API Trainer {
 public:
  // `data.batch` is the samples per step. Arrays in memory must outlive the trainer.
  static Result<Trainer> Create(const std::string& model_path, const Data& data,
                                const TrainOptions& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  // Takes all steps that are left. A loss that is not finite is an error, and changes nothing.
  Result<void> Run();
  // Takes the next one, with whatever is due before and after it.
  Result<void> Step();
  bool done() const;
  const TrainReport& report() const;

  // Writes the model as it is now: standard ONNX, and int8 with QAT. Unless it prunes gradually, a
  // run that is done has gone back to its best validated model, which may be the one that it
  // started from.
  Result<void> Save(const std::string& path) const;
  // Whether Save may write there, to be asked before the steps.
  Result<void> CheckOutput(const std::string& path) const;

  // Called in order. Changes take effect at the next event.
  std::vector<TrainHook>& hooks();

  // Weights, biases, batch statistics and quantization scales: all float32. The getters copy.
  std::vector<std::string> WeightNames() const;
  Result<Tensor> Weight(const std::string& name) const;
  Result<void> SetWeight(const std::string& name, const TensorView& value);
  // Of the latest step.
  Result<Tensor> Gradient(const std::string& name) const;
  Result<void> SetGradient(const std::string& name, const TensorView& value);
  // Where the mask, of any type, is zero, so is the weight: now and after every step.
  Result<void> SetMask(const std::string& name, const TensorView& mask);

 private:
  struct State;
  explicit Trainer(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace octet

#endif  // OCTET_TRAIN_H_
