#include "toolkit/train/step_program.h"

#include <algorithm>

#include "engine/lowering/specialize.h"
#include "toolkit/train/gradients/differentiate.h"

namespace octet::internal {
namespace {

std::vector<Shape> ShapesOf(const Batch& call) {
  std::vector<Shape> shapes = {call.labels.shape()};
  for (const Tensor& input : call.inputs) shapes.push_back(input.shape());
  return shapes;
}

// target = keep target + scale source
void Blend(const Tensor& source, float scale, float keep, Tensor& target) {
  const auto* from = source.data<float>();
  auto* to = target.data<float>();
  const int64_t size = target.size();
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) to[i] = keep * to[i] + scale * from[i];
}

}  // namespace

void BatchMoments::Apply() const {
  const float unbias =
      static_cast<float>(count) / static_cast<float>(std::max<int64_t>(count - 1, 1));
  Blend(mean, 1 - momentum, momentum, running_mean->value);
  Blend(variance, (1 - momentum) * unbias, momentum, running_variance->value);
}

absl::StatusOr<std::unique_ptr<StepProgram>> StepProgram::Create(Graph model, Variables& variables,
                                                                 const Objective& objective,
                                                                 const Batch& call,
                                                                 const Options& options) {
  auto program = std::make_unique<StepProgram>();
  program->objective_ = &objective;
  program->options_ = options;
  program->shapes_ = ShapesOf(call);
  OCTET_RETURN_IF_ERROR(program->Build(std::move(model), variables, call));
  return program;
}

std::vector<Node*> StepProgram::RewriteBatchNorms(Graph& graph, NamePool& names,
                                                  Variables& variables) {
  std::vector<Node*> measuring;
  for (Node& node : graph.nodes) {
    if (!node.Is("BatchNormalization")) continue;
    const BatchMoments moments{variables.Find(node.input(3)), variables.Find(node.input(4)),
                               node.op.Float("momentum", 0.9F)};
    node.op = Operator("NormalizeChannels",
                       {{"axis", int64_t{1}}, {"epsilon", node.op.Float("epsilon", 1e-5F)}});
    // A node whose scale is frozen keeps its statistics too.
    const Variable* scale = variables.Find(node.input(1));
    if (!options_.batch_statistics || scale == nullptr || !scale->learned ||
        moments.running_mean == nullptr || moments.running_variance == nullptr)
      continue;
    node.inputs.resize(3);
    if (options_.part != BatchPart::kWhole)
      node.op.Set("part", static_cast<int64_t>(options_.part));
    node.outputs = {node.output(), names.Take(node.name + "/mean"),
                    names.Take(node.name + "/variance")};
    moments_.push_back(moments);
    measuring.push_back(&node);
  }
  return measuring;
}

absl::Status StepProgram::Build(Graph graph, Variables& variables, const Batch& call) {
  OCTET_RETURN_IF_ERROR(CheckShapesAreStatic(graph));
  std::vector<Tensor> types = PlaceholdersOf(call);
  for (Variable& variable : variables) {
    inputs_.push_back(&variable);
    graph.inputs.push_back({variable.name, DType::kFloat32});
    types.push_back(Placeholder(DType::kFloat32, variable.value.shape()));
  }
  NamePool names(graph);
  const std::vector<Node*> measuring = RewriteBatchNorms(graph, names, variables);
  OCTET_ASSIGN_OR_RETURN(const SpecializedGraph forward, Specialize(graph, types));
  for (const std::string& value : objective_->scored())
    scored_types_.push_back(forward.types.at(value));

  graph.outputs = {{"", DType::kFloat32}, {objective_->scored()[0], DType::kFloat32}};
  for (size_t i = 0; i < measuring.size(); ++i) {
    const Shape& shape = forward.types.at(measuring[i]->output()).shape();
    moments_[i].count = shape[0] * Product(shape, 2);
    for (size_t output : {1, 2})
      graph.outputs.push_back({measuring[i]->outputs[output], DType::kFloat32});
  }
  GraphBuilder builder(graph, names);
  OCTET_ASSIGN_OR_RETURN(graph.outputs[0].name, objective_->Append(scored_types_, call, builder));
  for (const Tensor& type : scored_types_)
    types.insert(types.end(),
                 {Placeholder(DType::kFloat32, type.shape()), Placeholder(DType::kFloat32, {})});
  if (options_.backward) OCTET_RETURN_IF_ERROR(AppendBackward(graph, types));
  OCTET_ASSIGN_OR_RETURN(session_,
                         Session::Create(std::move(graph), {.threads = options_.threads,
                                                            .prefer_onednn = options_.prefer_onednn,
                                                            .taps = options_.taps}));
  return absl::OkStatus();
}

absl::Status StepProgram::AppendBackward(Graph& graph, std::span<const Tensor> inputs) {
  std::vector<Variable*> wanted;
  std::vector<std::string> names;
  for (Variable* variable : inputs_) {
    if (!variable->learned) continue;
    wanted.push_back(variable);
    names.push_back(variable->name);
  }
  OCTET_ASSIGN_OR_RETURN(Differentiated result,
                         Differentiate(graph, inputs, graph.outputs[0].name, names));
  graph = std::move(result.graph);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (result.gradients[i].empty()) continue;
    learned_.push_back(wanted[i]);
    graph.outputs.push_back({result.gradients[i], DType::kFloat32});
  }
  OCTET_REQUIRE(!learned_.empty(),
                "the loss depends on no float32 weight that may change; train the float32 model, "
                "and freeze less of it");
  return absl::OkStatus();
}

bool StepProgram::Serves(const Batch& call, const Options& options) const {
  return options == options_ && ShapesOf(call) == shapes_;
}

absl::StatusOr<StepProgram::Outcome> StepProgram::Run(const Batch& call,
                                                      std::span<const Tensor> targets,
                                                      const Use& use,
                                                      const RunOptions& options) const {
  std::vector<Tensor> inputs = call.inputs;
  for (const Variable* variable : inputs_) inputs.push_back(variable->value);
  inputs.insert(inputs.end(), targets.begin(), targets.end());

  std::vector<Tensor> destinations(2 + 2 * moments_.size());
  for (Variable* variable : learned_) {
    if (!variable->gradient.defined())
      variable->gradient = Tensor(DType::kFloat32, variable->value.shape());
    destinations.push_back(use.accumulates || use.part == 0 ? Tensor() : variable->gradient);
  }
  RunOptions run = options;
  run.outputs = destinations;
  OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session_->Run(inputs, run));

  Outcome outcome{*outputs[0].data<float>(), outputs[1], moments_};
  auto next = outputs.begin() + 2;
  for (BatchMoments& moments : outcome.moments) {
    moments.mean = *next++;
    moments.variance = *next++;
    if (use.part > 0) moments.count = std::llround(static_cast<double>(moments.count) / use.part);
  }
  for (size_t i = 0; use.part > 0 && i < learned_.size(); ++i, ++next) {
    const auto factor = static_cast<float>(learned_[i]->counts_samples ? std::sqrt(use.part) : 1);
    if (use.accumulates || factor != 1)
      Blend(*next, factor, use.accumulates ? 1 : 0, learned_[i]->gradient);
  }
  return outcome;
}

}  // namespace octet::internal
