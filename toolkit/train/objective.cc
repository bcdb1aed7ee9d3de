#include "toolkit/train/objective.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/lowering/specialize.h"
#include "engine/simplify.h"
#include "graph/ir/index.h"
#include "kernels/portable/evaluate.h"
#include "kernels/portable/strided.h"
#include "quant/samples/array.h"

namespace octet::internal {
namespace {

// The axis of the scores that the labels index: 1, or else the last.
absl::StatusOr<int> ClassAxis(const Shape& scores, const Tensor& labels, int64_t padding) {
  const int rank = static_cast<int>(scores.size());
  OCTET_REQUIRE(labels.defined(),
                "a sample has no label; label all of them, or use the loss 'distill'");
  Shape given = labels.shape();
  if (!given.empty()) given[0] += padding;
  for (int axis : {1, rank - 1}) {
    if (axis < 0 || axis >= rank || scores[axis] < 2) continue;
    Shape rest = scores;
    rest.erase(rest.begin() + axis);
    if (given == rest || (IsFloat(labels.dtype()) && given == scores)) return axis;
  }
  const auto longest = static_cast<int>(
      std::max_element(scores.begin() + std::min(rank, 1), scores.end()) - scores.begin());
  for (int axis : {longest, 1, rank - 1}) {
    if (axis >= 0 && axis < rank && scores[axis] > 1 &&
        Product(given) * scores[axis] == Product(scores))
      return axis;
  }
  return Invalid("labels ", Describe(labels), " are not classes of the output ", ToString(scores),
                 "; use the loss 'mse' or 'distill'");
}

bool AreProbabilities(const Shape& scores, const Batch& call) {
  return call.labels.size() / call.samples * (call.samples + call.padding) == Product(scores);
}

// The probability of each class: zeros for a negative label and for the rows that pad a batch.
absl::StatusOr<Tensor> ClassTargets(const Shape& scores, const Batch& call) {
  OCTET_ASSIGN_OR_RETURN(const int axis, ClassAxis(scores, call.labels, call.padding));
  const AxisSplit split(scores, axis);
  Tensor targets(DType::kFloat32, scores);
  const std::vector<float> labels = ToFloats(call.labels);
  if (AreProbabilities(scores, call)) {
    std::ranges::copy(labels, targets.data<float>());
    return targets;
  }
  for (int64_t line = 0; line < std::ssize(labels); ++line) {
    const float label = labels[line];
    if (label < 0) continue;
    OCTET_REQUIRE(label < static_cast<float>(split.extent) && label == std::floor(label),
                  "the label ", label, " is not one of the model's classes, 0 to ",
                  split.extent - 1, "; correct the labels, or use the loss 'mse' or 'distill'");
    targets.data<float>()[split.LineStart(line) + static_cast<int64_t>(label) * split.inner] = 1;
  }
  return targets;
}

absl::StatusOr<Tensor> ValueTargets(const Shape& output, const Batch& call) {
  OCTET_REQUIRE(call.labels.defined(),
                "a sample has no label; label all of them, or use the loss 'distill'");
  Tensor labels = Cast(call.labels, DType::kFloat32);
  if (call.padding > 0) {
    OCTET_ASSIGN_OR_RETURN(labels, PadRows(labels, call.samples + call.padding));
  }
  OCTET_REQUIRE(labels.size() == Product(output), "labels ", Describe(call.labels),
                " do not match the output ", ToString(output),
                "; use the loss 'cross-entropy' or 'distill'");
  return labels.Reshaped(output);
}

double SumOf(const Tensor& floats, int power) {
  double sum = 0;
  for (double value : floats.values<float>()) sum += power == 1 ? value : value * value;
  return sum;
}

// Adds the values that `value` only gathers and rearranges. A detector's output joins boxes and
// scores of very different sizes, and matching them one by one gives each its weight.
void FindHeads(const GraphIndex& index, const std::string& output,
               std::vector<std::string>& heads) {
  std::vector<std::string> open = {output};
  std::set<std::string> seen;
  while (!open.empty()) {
    const std::string value = std::move(open.back());
    open.pop_back();
    const Node* node = index.Producer(value);
    if (node == nullptr || !seen.insert(value).second) continue;
    if (node->Is("Concat")) {
      open.insert(open.end(), node->inputs.begin(), node->inputs.end());
    } else if (node->Is("Reshape") || node->Is("Transpose") || node->Is("Flatten") ||
               node->Is("Identity")) {
      open.push_back(node->input(0));
    } else if (std::ranges::count(heads, value) == 0) {
      heads.push_back(value);
    }
  }
}

}  // namespace

std::vector<Tensor> PlaceholdersOf(const Batch& call) {
  std::vector<Tensor> types;
  types.reserve(call.inputs.size());
  for (const Tensor& input : call.inputs)
    types.push_back(Placeholder(input.dtype(), input.shape()));
  return types;
}

absl::StatusOr<Objective> Objective::Create(const Graph& graph, const Batch& example,
                                            const TrainOptions& options) {
  Objective objective;
  objective.sum_ = options.sum_loss;
  objective.kind_ = options.loss;
  if (options.loss == Loss::kAuto)
    objective.kind_ = example.labels.defined() ? Loss::kCrossEntropy : Loss::kDistill;
  OCTET_REQUIRE(objective.kind_ == Loss::kDistill || example.labels.defined(),
                "the data has no labels; add an array named 'labels', or use the loss 'distill'");

  const GraphIndex index(graph);
  for (const Port& port : graph.outputs) {
    if (port.dtype != DType::kFloat32 || (!options.output.empty() && port.name != options.output))
      continue;
    if (objective.kind_ == Loss::kDistill) {
      FindHeads(index, port.name, objective.scored_);
    } else if (objective.scored_.empty()) {
      // Cross entropy takes the scores before a final Softmax.
      const Node* softmax =
          objective.kind_ == Loss::kCrossEntropy ? index.Producer(port.name, "Softmax") : nullptr;
      objective.scored_ = {softmax != nullptr ? softmax->input(0) : port.name};
    }
  }
  if (objective.scored_.empty()) {
    if (!options.output.empty())
      return Invalid("the model has no float32 output named '", options.output,
                     "'; `octet inspect` lists them");
    const Node* last = graph.outputs.empty() ? nullptr : index.Producer(graph.outputs[0].name);
    return Unsupported("the model has no float32 output to train on",
                       last == nullptr ? "" : ": " + Describe(*last) + " has no gradient",
                       "; train a model that ends in its scores");
  }
  if (objective.kind_ == Loss::kDistill)
    OCTET_RETURN_IF_ERROR(objective.PrepareTeacher(graph, example, options.threads));
  if (objective.kind_ == Loss::kCrossEntropy) {
    OCTET_ASSIGN_OR_RETURN(const SpecializedGraph typed,
                           Specialize(graph, PlaceholdersOf(example)));
    objective.has_probabilities_ =
        AreProbabilities(typed.types.at(objective.scored_[0]).shape(), example);
  }
  return objective;
}

absl::Status Objective::PrepareTeacher(Graph graph, const Batch& example, int threads) {
  graph.outputs.clear();
  for (const std::string& value : scored_) graph.outputs.push_back({value, DType::kFloat32});
  OCTET_RETURN_IF_ERROR(Simplify(graph));
  OCTET_ASSIGN_OR_RETURN(teacher_, Session::Create(std::move(graph), {.threads = threads}));
  OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> values, teacher_->Run(example.inputs));
  for (const Tensor& value : values) {
    const double power = SumOf(value, 2) / static_cast<double>(value.size());
    weights_.push_back(1 / (power > 0 ? power : 1) / static_cast<double>(values.size()));
  }
  return absl::OkStatus();
}

absl::Status Objective::Balance(const Samples& samples) {
  std::vector<double> energies(scored_.size());
  std::vector<double> sizes(scored_.size());
  OCTET_RETURN_IF_ERROR(samples.Share(
      [&](const Batch& call, const Sample&) -> absl::StatusOr<Parcel> {
        OCTET_ASSIGN_OR_RETURN(Parcel values,
                               WithContext(teacher_->Run(call.inputs), Describe(call)));
        for (Tensor& value : values)
          value = MakeVector<double>({SumOf(value, 2), static_cast<double>(value.size())});
        return values;
      },
      [&](const Batch&, const Sample&, const Parcel& sums) {
        for (size_t i = 0; i < sums.size(); ++i) {
          energies[i] += sums[i].data<double>()[0];
          sizes[i] += sums[i].data<double>()[1];
        }
      }));
  // Each counts mostly with its share of the energy. The rest is shared evenly, so that small
  // values such as a detector's scores count too.
  constexpr double kEvenShare = 0.2;
  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  for (size_t i = 0; i < energies.size(); ++i) {
    if (!std::isnormal(energies[i]) || !std::isnormal(total)) continue;
    const double share =
        std::lerp(energies[i] / total, 1 / static_cast<double>(energies.size()), kEvenShare);
    weights_[i] = share * sizes[i] / energies[i];
  }
  return absl::OkStatus();
}

double Objective::MassOf(const Batch& call) const {
  if (kind_ != Loss::kCrossEntropy) return static_cast<double>(call.samples);
  const Tensor labels =
      call.labels.defined() ? Cast(call.labels, DType::kFloat32) : MakeScalar(0.0F);
  if (has_probabilities_) return SumOf(labels, 1);
  return static_cast<double>(
      std::ranges::count_if(labels.values<float>(), [](float label) { return label >= 0; }));
}

absl::StatusOr<std::string> Objective::Append(std::span<const Tensor> types, const Batch& call,
                                              GraphBuilder& builder) const {
  const auto add_input = [&](const char* hint) {
    return builder.graph().inputs.emplace_back(builder.names().Take(hint), DType::kFloat32).name;
  };
  std::vector<std::string> terms;
  for (size_t i = 0; i < scored_.size(); ++i) {
    const std::string target = add_input("loss/target");
    const std::string weight = add_input("loss/weight");
    const Operator keep_no_axes("ReduceSum", {{"keepdims", int64_t{0}}});
    std::string sum;
    if (kind_ == Loss::kCrossEntropy) {
      OCTET_ASSIGN_OR_RETURN(const int64_t axis,
                             ClassAxis(types[i].shape(), call.labels, call.padding));
      sum = builder.Add(
          keep_no_axes,
          {builder.Add("Mul",
                       {builder.Add({"LogSoftmax", {{"axis", axis}}}, {scored_[i]}), target})});
    } else {
      sum = builder.Add({"ReduceSumSquare", keep_no_axes.attributes},
                        {builder.Add("Sub", {scored_[i], target})});
    }
    terms.push_back(builder.Add("Mul", {sum, weight}));
  }
  return builder.Add("Sum", terms, "loss");
}

absl::StatusOr<std::vector<Tensor>> Objective::Targets(std::span<const Tensor> types,
                                                       const Batch& call, double share) const {
  std::vector<Tensor> values(1);
  if (kind_ == Loss::kDistill) {
    OCTET_ASSIGN_OR_RETURN(values, teacher_->Run(call.inputs));
  } else {
    OCTET_ASSIGN_OR_RETURN(
        values[0], (kind_ == Loss::kMse ? ValueTargets : ClassTargets)(types[0].shape(), call));
  }
  std::vector<Tensor> targets;
  for (size_t i = 0; i < values.size(); ++i) {
    const double count =
        kind_ == Loss::kCrossEntropy ? SumOf(values[i], 1) : static_cast<double>(values[i].size());
    double weight = sum_ ? 1 : share / std::max(count, 1.0);
    if (kind_ == Loss::kCrossEntropy) weight = -weight;
    if (kind_ == Loss::kDistill) weight *= weights_[i];
    targets.insert(targets.end(), {values[i], MakeScalar(static_cast<float>(weight))});
  }
  return targets;
}

std::pair<double, double> Objective::CountCorrect(const Tensor& scores, const Batch& call) const {
  if (kind_ != Loss::kCrossEntropy) return {};
  const AxisSplit split(scores.shape(), *ClassAxis(scores.shape(), call.labels, call.padding));
  const Tensor targets = *ClassTargets(scores.shape(), call);
  const auto* score = scores.data<float>();
  double correct = 0;
  for (int64_t line = 0; line < split.lines(); ++line) {
    int64_t best = split.LineStart(line);
    for (int64_t i = 1, at = best + split.inner; i < split.extent; ++i, at += split.inner) {
      if (score[at] > score[best]) best = at;
    }
    correct += targets.data<float>()[best];
  }
  return {correct, SumOf(targets, 1)};
}

}  // namespace octet::internal
