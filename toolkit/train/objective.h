// The loss: nodes after the model's outputs, and the targets that they read.
#ifndef OCTET_TOOLKIT_TRAIN_OBJECTIVE_H_
#define OCTET_TOOLKIT_TRAIN_OBJECTIVE_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/session.h"
#include "graph/ir/builder.h"
#include "octet/train.h"
#include "quant/calibration/samples.h"

namespace octet::internal {

class Objective {
 public:
  // `graph` is the whole float model, and `example` one call of the data.
  static absl::StatusOr<Objective> Create(const Graph& graph, const Batch& example,
                                          const TrainOptions& options);

  // When distilling: weighs the values by their sizes on these samples, and not on the example
  // alone.
  absl::Status Balance(const Samples& samples);

  Loss kind() const { return kind_; }
  // The values of the model that the loss reads.
  const std::vector<std::string>& scored() const { return scored_; }

  // Adds the loss to the graph, and the inputs that Targets fills; returns its name. `types` has a
  // placeholder for each scored value.
  absl::StatusOr<std::string> Append(std::span<const Tensor> types, const Batch& call,
                                     GraphBuilder& builder) const;

  // `share` is the call's part of the samples of its step.
  absl::StatusOr<std::vector<Tensor>> Targets(std::span<const Tensor> types, const Batch& call,
                                              double share) const;

  // Under cross entropy, the sum of the call's targets; otherwise its samples. The loss is a mean
  // over that.
  double MassOf(const Batch& call) const;
  // Under cross entropy: how many of the labels the scores got right, and how many count.
  std::pair<double, double> CountCorrect(const Tensor& scores, const Batch& call) const;

 private:
  absl::Status PrepareTeacher(Graph graph, const Batch& example, int threads);

  Loss kind_ = Loss::kDistill;
  bool sum_ = false;
  std::vector<std::string> scored_;
  std::unique_ptr<Session> teacher_;
  std::vector<double> weights_;     // Of the mean squared error of each of the teacher's values.
  bool has_probabilities_ = false;  // As its labels.
};

// For the inputs of a call.
std::vector<Tensor> PlaceholdersOf(const Batch& call);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OBJECTIVE_H_
