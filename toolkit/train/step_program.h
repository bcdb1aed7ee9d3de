// The forward and backward pass of a model, as one graph for one set of input shapes.
#ifndef OCTET_TOOLKIT_TRAIN_STEP_PROGRAM_H_
#define OCTET_TOOLKIT_TRAIN_STEP_PROGRAM_H_

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "toolkit/train/objective.h"
#include "toolkit/train/operators/definitions.h"
#include "toolkit/train/variables.h"

namespace octet::internal {

// What a BatchNormalization node saw in one call.
struct BatchMoments {
  Variable* running_mean;
  Variable* running_variance;
  float momentum;  // ONNX's: the share of the old value.
  int64_t count;   // The elements of a channel.
  Tensor mean;
  Tensor variance;

  // Moves the running statistics. As in PyTorch, the variance that they keep is unbiased.
  void Apply() const;
};

class StepProgram {
 public:
  struct Options {
    bool backward = true;
    bool batch_statistics = true;  // If not, normalization uses the running ones.
    std::set<std::string> taps;
    int threads = 0;
    bool prefer_onednn = false;
    BatchPart part = BatchPart::kWhole;  // Of the batch that normalization measures.
    bool operator==(const Options&) const = default;
  };

  struct Outcome {
    float loss = 0;
    Tensor scores;  // The first value that the loss reads.
    std::vector<BatchMoments> moments;
  };

  // `model` reads `variables` by name. They and the objective must outlive the program.
  static absl::StatusOr<std::unique_ptr<StepProgram>> Create(Graph model, Variables& variables,
                                                             const Objective& objective,
                                                             const Batch& call,
                                                             const Options& options);

  bool Serves(const Batch& call, const Options& options) const;

  // What the objective's targets are for.
  std::span<const Tensor> scored_types() const { return scored_types_; }

  struct Use {
    bool accumulates = false;  // It adds to the gradients of the learned variables.
    // Of the samples of a call that ranks have split. With 0, the gradients are left as they are.
    double part = 1;
  };
  // Sets the gradients.
  absl::StatusOr<Outcome> Run(const Batch& call, std::span<const Tensor> targets, const Use& use,
                              const RunOptions& options) const;

 private:
  absl::Status Build(Graph graph, Variables& variables, const Batch& call);
  // Returns the nodes that yield the moments, in the order of `moments_`.
  std::vector<Node*> RewriteBatchNorms(Graph& graph, NamePool& names, Variables& variables);
  absl::Status AppendBackward(Graph& graph, std::span<const Tensor> inputs);

  const Objective* objective_ = nullptr;
  Options options_;
  std::vector<Shape> shapes_;  // Of the call's inputs and labels.
  std::vector<Tensor> scored_types_;
  std::vector<Variable*> inputs_;  // They follow the model's own; the loss's targets come last.
  // The outputs are the loss, the scores, two for each of these, and the gradients of `learned_`.
  std::vector<BatchMoments> moments_;
  std::vector<Variable*> learned_;
  std::unique_ptr<Session> session_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_STEP_PROGRAM_H_
