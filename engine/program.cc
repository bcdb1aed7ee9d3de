#include "engine/program.h"

#include <algorithm>
#include <chrono>

#include "engine/control_flow.h"
#include "engine/lowering/specialize.h"
#include "graph/ops/work.h"
#include "kernels/format.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

std::vector<std::string> NamesOf(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

void AppendValues(const std::vector<int>& slots, const std::vector<Tensor>& values,
                  std::vector<Tensor>& list) {
  list.reserve(list.size() + slots.size());
  for (int slot : slots) list.push_back(slot < 0 ? Tensor() : values[slot]);
}

}  // namespace

Program::Program(const Graph& graph, Environment& environment,
                 const std::vector<std::string>& captured)
    : graph_(graph), environment_(environment) {
  input_count_ = SlotsOf(NamesOf(graph.inputs)).size();
  input_count_ += SlotsOf(captured).size();
  for (Part& part : Partition(graph, environment.options.taps, environment.options.reference))
    tasks_.push_back({.part = std::move(part)});
  for (Task& task : tasks_) Connect(task);
  outputs_ = SlotsOf(NamesOf(graph.outputs));
  FindLastReaders();

  std::vector<bool> fresh(slots_.size());
  for (const Task& task : tasks_) {
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      if (task.outputs[i] >= 0)
        fresh[task.outputs[i]] = task.branches.empty() || StacksOutput(*task.part.node, i);
    }
  }
  for (int slot : outputs_) {
    owns_output_.push_back(fresh[slot]);
    fresh[slot] = false;
  }
}

Program::Slots Program::SlotsOf(const std::vector<std::string>& values) {
  Slots slots;
  for (const std::string& value : values) {
    if (!value.empty() && slots_.emplace(value, slots_.size()).second) {
      const Tensor* constant = graph_.Constant(value);
      initial_values_.push_back(constant != nullptr ? *constant : Tensor());
    }
    slots.push_back(value.empty() ? -1 : slots_[value]);
  }
  return slots;
}

void Program::Connect(Task& task) {
  const Node* node = task.part.node;
  task.inputs = SlotsOf(node != nullptr ? node->inputs : task.part.stage.inputs);
  task.outputs = SlotsOf(node != nullptr ? node->outputs : task.part.stage.outputs);
  if (node == nullptr) {
    task.plans = std::make_unique<PlanCache>(task.part.stage, environment_);
    return;
  }
  for (const auto& [name, attribute] : node->op.attributes) {
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) {
      const std::vector<std::string> captured = CapturedValues(**subgraph);
      task.branches[name] = {std::make_unique<Program>(**subgraph, environment_, captured),
                             SlotsOf(captured)};
    }
  }
}

void Program::FindLastReaders() {
  std::vector<bool> read_later(slots_.size());
  for (int slot : outputs_) read_later[slot] = true;
  for (auto task = tasks_.rbegin(); task != tasks_.rend(); ++task) {
    Slots used = task->inputs;
    used.insert(used.end(), task->outputs.begin(), task->outputs.end());
    for (const auto& [name, branch] : task->branches)
      used.insert(used.end(), branch.captured.begin(), branch.captured.end());
    for (int slot : used) {
      if (slot < 0 || read_later[slot]) continue;
      read_later[slot] = true;
      task->released.push_back(slot);
    }
  }
}

absl::StatusOr<std::vector<Tensor>> Program::Run(std::span<const Tensor> inputs,
                                                 std::span<const Tensor> targets,
                                                 const RunOptions& options) const {
  OCTET_REQUIRE(inputs.size() == input_count_, "graph '", graph_.name, "' has ",
                graph_.inputs.size(), " inputs, which is not what its node passes");
  OCTET_RETURN_IF_ERROR(options.CheckCancel());
  std::vector<Tensor> values = initial_values_;
  // A target waits in its slot until the stage that computes the value finds it there.
  for (size_t i = 0; i < targets.size(); ++i) {
    if (owns_output_[i]) values[outputs_[i]] = targets[i];
  }
  std::copy(inputs.begin(), inputs.end(), values.begin());
  for (size_t i = 0; i < graph_.inputs.size(); ++i)
    OCTET_RETURN_IF_ERROR(ShowIfTapped(graph_.inputs[i].name, inputs[i], options));

  for (const Task& task : tasks_) {
    std::vector<Tensor> operands;
    AppendValues(task.inputs, values, operands);
    const Node* node = task.part.node;
    auto results = node == nullptr ? RunStage(task, operands, values, options)
                                   : RunNode(task, operands, values, options);
    if (!results.ok())
      return node == nullptr ? results : WithContext(results.status(), Describe(*node, operands));
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      if (task.outputs[i] < 0) continue;
      values[task.outputs[i]] = std::move((*results)[i]);
      if (node != nullptr)
        OCTET_RETURN_IF_ERROR(ShowIfTapped(node->outputs[i], values[task.outputs[i]], options));
    }
    for (int slot : task.released) values[slot] = Tensor();
  }
  std::vector<Tensor> outputs;
  AppendValues(outputs_, values, outputs);
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> Program::RunStage(const Task& task,
                                                      const std::vector<Tensor>& inputs,
                                                      const std::vector<Tensor>& values,
                                                      const RunOptions& options) const {
  OCTET_ASSIGN_OR_RETURN(const auto plan, task.plans->Get(inputs));
  std::vector<Tensor> results;
  AppendValues(task.outputs, values, results);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& type = plan->outputs[i];
    if (results[i].dtype() != type.dtype() || results[i].shape() != type.shape())
      results[i] = Tensor::Uninitialized(type.dtype(), type.shape());
  }
  OCTET_RETURN_IF_ERROR(plan->Run(inputs, results, *environment_.arenas.Take(), options));
  return results;
}

absl::StatusOr<std::vector<Tensor>> Program::RunNode(const Task& task,
                                                     const std::vector<Tensor>& inputs,
                                                     const std::vector<Tensor>& values,
                                                     const RunOptions& options) {
  const Node& node = *task.part.node;
  std::vector<Tensor> targets;
  AppendValues(task.outputs, values, targets);
  if (!task.branches.empty()) {
    return RunControlFlow(
        node, inputs,
        [&](std::string_view attribute, std::vector<Tensor> arguments) {
          const Branch& branch = task.branches.find(attribute)->second;
          AppendValues(branch.captured, values, arguments);
          return branch.program->Run(arguments, {}, options);
        },
        targets);
  }
  OCTET_RETURN_IF_ERROR(options.CheckCancel());
  const auto start = std::chrono::steady_clock::now();
  OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                         EvaluateInto(node.op, inputs, std::move(targets)));
  if (options.profile != nullptr) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const int64_t multiply_adds = CountMultiplyAdds(node.op, inputs, results[0]);
    options.profile->push_back({node.name, node.op.type, "portable:" + node.op.type,
                                multiply_adds > 0 && IsByte(inputs[1].dtype()), multiply_adds,
                                elapsed.count()});
  }
  return results;
}

absl::Status Program::ShowIfTapped(const std::string& name, const Tensor& value,
                                   const RunOptions& options) const {
  if (!options.on_tap || !environment_.options.taps.contains(name)) return absl::OkStatus();
  return options.on_tap({name, value, RowMajorOrder(value.rank())});
}

}  // namespace octet::internal
