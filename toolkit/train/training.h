// One training run: the loop, and what it switches on when.
#ifndef OCTET_TOOLKIT_TRAIN_TRAINING_H_
#define OCTET_TOOLKIT_TRAIN_TRAINING_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "toolkit/train/augmenter.h"
#include "toolkit/train/best_model.h"
#include "toolkit/train/optimizer.h"
#include "toolkit/train/pruning/pruner.h"
#include "toolkit/train/qat.h"
#include "toolkit/train/run_identity.h"
#include "toolkit/train/step_calls.h"
#include "toolkit/train/step_result.h"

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

  struct Source {
    const Dataset& data;  // It must outlive the run.
    int64_t batch = 0;    // The samples per step, or 0.
    bool is_image_files = false;
  };

  // `graph` is simplified, but has its batch normalizations. This and Step are the work of the
  // current team.
  static absl::StatusOr<std::unique_ptr<Training>> Create(Graph graph, const Source& source,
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
  // training_setup.cc. `saved` is empty unless the run resumes.
  absl::Status Prepare(Graph graph, const Source& source, const Checkpoint& saved);
  void SetClock();
  // What pruning with compensation fits the weights to.
  std::unique_ptr<Dataset> PruningData() const;
  absl::Status NarrowModel(const Checkpoint& saved);
  absl::Status PrepareVariables(const Checkpoint& saved);
  absl::Status PruneAtStart(const Checkpoint& saved);
  void ChooseStatistics();
  absl::Status Begin(const Checkpoint& saved);

  // training_step.cc.
  absl::StatusOr<StepResult> RunCalls(std::span<const StepCall> calls, bool fake_quantize,
                                      StepProgram::Options options);
  absl::StatusOr<float> Learn();
  absl::Status CheckFinite(float loss) const;
  bool UsesBatchStatistics() const;

  absl::Status Prune();
  absl::Status Notify(TrainEvent event) const;
  absl::Status FinishEpoch();
  bool AwaitsValidation() const;
  absl::StatusOr<Metrics> Validate();
  void ReturnToBest();
  // So that its validated models can be compared.
  bool HasFinalSparsity() const { return options_.prune_only || pruner_->prunes_at_once(); }
  Snapshot exported() const { return options_.export_ema ? Snapshot::kAverage : Snapshot::kLatest; }
  absl::StatusOr<Graph> Export(Snapshot snapshot, bool quantized) const;

  // training_state.cc. The first gives the tensors that exist from the start, sharing their
  // storage.
  Checkpoint FixedState();
  std::vector<int64_t> Settings() const;
  // Empty if there is none to resume.
  absl::StatusOr<Checkpoint> LoadCheckpoint();
  bool HasFirstDefaults() const;
  absl::Status Identify(const Dataset& data);
  absl::Status CheckIsSameRun(const Checkpoint& saved) const;
  absl::Status SaveCheckpoint();
  absl::Status Restore(const Checkpoint& saved);

  TrainOptions options_;
  Callbacks callbacks_;
  Graph graph_;  // Without the variables.
  Variables variables_;
  std::optional<Sampler> sampler_;
  std::optional<Objective> objective_;
  std::optional<Augmenter> augmenter_;
  std::optional<Optimizer> optimizer_;
  std::optional<Pruner> pruner_;
  std::unique_ptr<Qat> qat_;
  std::unique_ptr<StepProgram> program_;  // Only the latest is kept: each holds a step's memory.
  bool program_quantizes_ = false;

  BestModel best_;
  // What a resumed run could not find again: the choices of pruning and of an earlier release.
  Checkpoint start_;
  RunIdentity identity_;

  Clock clock_;
  bool begun_ = false;
  uint64_t fingerprint_ = 0;                    // Of the model as it was given.
  Tensor hits_ = Tensor(DType::kFloat64, {2});  // This epoch's correct labels, and all of them.
  TrainReport report_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_TRAINING_H_
