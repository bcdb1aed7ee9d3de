// One training run: the loop, and what it switches on when.
#ifndef OCTET_TOOLKIT_TRAIN_TRAINING_H_
#define OCTET_TOOLKIT_TRAIN_TRAINING_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "toolkit/train/best_model.h"
#include "toolkit/train/optimizer.h"
#include "toolkit/train/pruning.h"
#include "toolkit/train/qat.h"
#include "toolkit/train/run_identity.h"
#include "toolkit/train/sampler.h"
#include "toolkit/train/step_program.h"

namespace octet::internal {

class Training {
 public:
  struct Validation {
    Metrics metrics;
    std::string leading;  // The one that decides which model is best, if any.
    bool higher_is_better = true;
    bool is_distance_from_start = false;
  };

  // What the run leaves to the layer above it. Each may be empty.
  struct Callbacks {
    std::function<absl::StatusOr<Validation>(Graph model)> validate;
    std::function<absl::StatusOr<uint64_t>()> hash_validation;  // Its data and settings.
    std::function<absl::Status(TrainEvent event)> notify;
  };

  // `graph` is simplified, but has its batch normalizations. `data` must outlive the result, and
  // `batch` is the samples per step, or 0.
  static absl::StatusOr<std::unique_ptr<Training>> Create(Graph graph, const Dataset& data,
                                                          int64_t batch,
                                                          const TrainOptions& options,
                                                          Callbacks callbacks = {});

  absl::Status Step();
  bool done() const { return clock_.done(); }
  const TrainReport& report() const { return report_; }
  void Warn(std::string warning) { report_.warnings.push_back(std::move(warning)); }
  Variables& variables() { return variables_; }

  // The model as it is now: the int8 one with QAT.
  absl::StatusOr<Graph> Export() const;

 private:
  Training() = default;
  absl::Status PrepareVariables();
  void SetClock();

  absl::Status Notify(TrainEvent event) const;
  absl::StatusOr<std::vector<StepProgram::Outcome>> RunCalls(std::span<const Batch> calls,
                                                             bool fake_quantize,
                                                             const StepProgram::Options& options);
  absl::StatusOr<float> Learn(std::span<const Batch> calls);
  absl::Status CheckFinite(float loss) const;
  absl::Status FinishEpoch();
  bool AwaitsValidation() const;
  absl::StatusOr<Metrics> Validate();
  absl::Status Begin(const std::optional<Checkpoint>& saved);
  void ReturnToBest();
  Snapshot exported() const { return options_.export_ema ? Snapshot::kAverage : Snapshot::kLatest; }
  absl::StatusOr<Graph> Export(Snapshot snapshot, bool quantized) const;

  // training_state.cc. The first gives the tensors that exist from the start, sharing their
  // storage.
  Checkpoint FixedState();
  absl::Status Identify(const Dataset& data, const TrainOptions& given);
  absl::Status CheckIsSameRun(const Checkpoint& saved);
  absl::Status SaveCheckpoint();
  absl::Status Restore(const Checkpoint& saved);

  TrainOptions options_;
  Callbacks callbacks_;
  Graph graph_;  // Without the variables.
  Variables variables_;
  std::optional<Sampler> sampler_;
  std::optional<Objective> objective_;
  std::optional<Optimizer> optimizer_;
  std::optional<Pruner> pruner_;
  std::unique_ptr<Qat> qat_;
  std::unique_ptr<StepProgram> program_;  // Only the latest is kept: each holds a step's memory.
  bool program_quantizes_ = false;

  BestModel best_;
  RunIdentity identity_;  // Empty unless there are checkpoints.

  Clock clock_;
  bool begun_ = false;
  uint64_t fingerprint_ = 0;                    // Of the model as it was given.
  Tensor hits_ = Tensor(DType::kFloat64, {2});  // This epoch's correct labels, and all of them.
  TrainReport report_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_TRAINING_H_
