// Runs one graph or subgraph, part by part.
#ifndef OCTET_ENGINE_PROGRAM_H_
#define OCTET_ENGINE_PROGRAM_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/environment.h"
#include "engine/partition.h"
#include "engine/plan_cache.h"

namespace octet::internal {

class Program {
 public:
  // The graph and the environment must outlive it. `captured` is a subgraph's CapturedValues.
  Program(const Graph& graph, Environment& environment,
          const std::vector<std::string>& captured = {});

  // `inputs` holds the graph's inputs, then those captured. A stage writes an output to the
  // matching tensor of `targets` if there is one; results may also share storage with inputs.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                          std::span<const Tensor> targets,
                                          const RunOptions& options) const;

  // Whether an output is always memory of its own, which no input, constant or other output shares.
  bool OwnsOutput(size_t index) const { return owns_output_[index]; }

 private:
  using Slots = std::vector<int>;  // Indices into a run's values; -1 for an omitted one.

  struct Branch {
    std::unique_ptr<Program> program;
    Slots captured;
  };

  struct Task {
    Part part;
    std::unique_ptr<PlanCache> plans;                     // For a stage.
    std::map<std::string, Branch, std::less<>> branches;  // For control flow, by attribute.
    Slots inputs;
    Slots outputs;
    Slots released;  // Values that no later task reads.
  };

  Slots SlotsOf(const std::vector<std::string>& values);
  void Connect(Task& task);
  void FindLastReaders();
  absl::StatusOr<std::vector<Tensor>> RunStage(const Task& task, const std::vector<Tensor>& inputs,
                                               const std::vector<Tensor>& values,
                                               const RunOptions& options) const;
  static absl::StatusOr<std::vector<Tensor>> RunNode(const Task& task,
                                                     const std::vector<Tensor>& inputs,
                                                     const std::vector<Tensor>& values,
                                                     const RunOptions& options);
  absl::Status ShowIfTapped(const std::string& name, const Tensor& value,
                            const RunOptions& options) const;

  const Graph& graph_;
  Environment& environment_;
  std::unordered_map<std::string, int> slots_;
  std::vector<Tensor> initial_values_;  // By slot: the constants.
  size_t input_count_ = 0;              // The first slots.
  Slots outputs_;
  std::vector<bool> owns_output_;
  std::vector<Task> tasks_;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PROGRAM_H_
