#include "engine/control_flow.h"

#include <algorithm>

#include "graph/base/limits.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

using Tensors = std::vector<Tensor>;

absl::StatusOr<int64_t> ScalarOf(const Tensor& tensor, std::string_view role) {
  OCTET_REQUIRE(tensor.size() == 1, "the ", role, " must have one element, but is ",
                Describe(tensor));
  return ToInts(tensor)[0];
}

// The values that one output of a body takes, iteration after iteration.
class Stack {
 public:
  // `expected` iterations get their room at once: in `room`, if that is of their type and size.
  explicit Stack(int64_t expected = 1, Tensor room = {})
      : expected_(expected), room_(std::move(room)) {}

  absl::Status Push(const Tensor& item) {
    if (count_ == 0) type_ = Placeholder(item.dtype(), item.shape());
    OCTET_REQUIRE(item.dtype() == type_.dtype() && item.shape() == type_.shape(),
                  "a scan output changes from ", Describe(type_), " to ", Describe(item));
    OCTET_RETURN_IF_ERROR(CheckShape(item.dtype(), {++count_, item.size()}));
    if (const size_t used = (count_ - 1) * item.bytes();
        room_.dtype() != item.dtype() || used + item.bytes() > room_.bytes()) {
      const int64_t most =
          kMaxTensorBytes / std::max<int64_t>(static_cast<int64_t>(item.bytes()), 1);
      Tensor larger = Tensor::Uninitialized(
          item.dtype(), {std::min(std::max(expected_, 2 * count_ - 2), most), item.size()});
      std::copy_n(room_.data<std::byte>(), used, larger.data<std::byte>());
      room_ = std::move(larger);
    }
    std::copy_n(item.data<std::byte>(), item.bytes(),
                room_.data<std::byte>() + (count_ - 1) * item.bytes());
    return absl::OkStatus();
  }

  // Joins them along a new `axis`. After no iteration, the declaration gives the other extents.
  absl::StatusOr<Tensor> Join(const Port& declared, int64_t axis = 0, bool reversed = false) const {
    Shape shape = count_ > 0 ? type_.shape() : declared.shape.value_or(Shape());
    std::ranges::replace(shape, -1, 0);
    shape.insert(shape.begin(), count_);
    const DType empty_type = declared.dtype == DType::kUndefined ? DType::kFloat32 : declared.dtype;
    Tensor joined = room_.Reshaped(shape);
    if (count_ == 0 || reversed) {
      OCTET_ASSIGN_OR_RETURN(joined,
                             AllocateTensor(count_ > 0 ? type_.dtype() : empty_type, shape));
      const size_t item = type_.bytes();
      for (int64_t i = 0; i < count_; ++i)
        std::copy_n(room_.data<std::byte>() + i * item, item,
                    joined.data<std::byte>() + (count_ - 1 - i) * item);
    }
    OCTET_ASSIGN_OR_RETURN(const int position, NormalizeAxis(axis, joined.rank()));
    if (position == 0) return joined;
    Shape order;
    for (int i = 1; i < joined.rank(); ++i) order.push_back(i);
    order.insert(order.begin() + position, 0);
    return Apply({"Transpose", {{"perm", order}}}, {joined});
  }

 private:
  Tensor type_;
  int64_t count_ = 0;
  int64_t expected_;
  Tensor room_;
};

// Keeps the first results of an iteration as `state`, and pushes the others.
absl::Status Record(const Tensors& results, Tensors& state, std::vector<Stack>& stacks) {
  std::copy_n(results.begin(), state.size(), state.begin());
  for (size_t i = 0; i < stacks.size(); ++i)
    OCTET_RETURN_IF_ERROR(stacks[i].Push(results[state.size() + i]));
  return absl::OkStatus();
}

absl::Status CheckTrips(int64_t trips) {
  if (trips <= kMaxLoopTrips) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the loop runs more than the limit of ", kMaxLoopTrips, " times"));
}

absl::StatusOr<Tensors> RunLoop(const Node& node, Inputs inputs, const SubgraphRunner& run) {
  const Subgraph body = node.op.GraphValue("body");
  OCTET_ASSIGN_OR_RETURN(const int64_t trips,
                         inputs[0].defined() ? ScalarOf(inputs[0], "trip count") : INT64_MAX);
  const bool conditional = inputs[1].defined();
  if (!conditional && inputs[0].defined()) OCTET_RETURN_IF_ERROR(CheckTrips(trips));
  Tensors state = {conditional ? inputs[1]
                               : MakeScalar(true)};  // The condition, then the carried values.
  for (size_t i = 2; i < inputs.size(); ++i) state.push_back(inputs[i]);
  OCTET_REQUIRE(body->outputs.size() >= state.size(), "the body has too few outputs");
  std::vector<Stack> stacks(body->outputs.size() - state.size());
  for (int64_t trip = 0; trip < trips; ++trip) {
    OCTET_ASSIGN_OR_RETURN(const int64_t go_on, ScalarOf(state[0], "condition"));
    if (go_on == 0) break;
    OCTET_RETURN_IF_ERROR(CheckTrips(trip + 1));
    Tensors arguments = state;
    arguments.insert(arguments.begin(), MakeScalar(trip));
    OCTET_ASSIGN_OR_RETURN(const Tensors results, run("body", std::move(arguments)));
    OCTET_RETURN_IF_ERROR(Record(results, state, stacks));
  }
  Tensors outputs(state.begin() + 1, state.end());
  for (size_t i = 0; i < stacks.size(); ++i) {
    OCTET_ASSIGN_OR_RETURN(outputs.emplace_back(), stacks[i].Join(body->outputs[state.size() + i]));
  }
  return outputs;
}

int64_t Setting(const Node& node, std::string_view list, size_t index) {
  const std::vector<int64_t> values = node.op.Ints(list);
  return index < values.size() ? values[index] : 0;
}

// Along the first axis, it shares the tensor's storage.
absl::StatusOr<Tensor> ItemAt(const Tensor& tensor, int64_t axis, int64_t position) {
  if (axis != 0) return Apply({"Gather", {{"axis", axis}}}, {tensor, MakeScalar(position)});
  const auto owner = std::make_shared<Tensor>(tensor);
  return Tensor(tensor.dtype(), {tensor.shape().begin() + 1, tensor.shape().end()},
                owner->data<std::byte>() + tensor.bytes() / tensor.shape()[0] * position, owner);
}

absl::StatusOr<Tensors> RunScan(const Node& node, Inputs inputs, const SubgraphRunner& run,
                                Inputs targets) {
  const Subgraph body = node.op.GraphValue("body");
  const int64_t scanned = node.op.Int("num_scan_inputs");
  OCTET_REQUIRE(scanned > 0 && scanned <= std::ssize(inputs),
                "num_scan_inputs does not suit the inputs");
  Tensors state(inputs.begin(), inputs.end() - scanned);
  OCTET_REQUIRE(body->outputs.size() >= state.size(), "the body has too few outputs");
  Shape axes;
  Shape lengths;
  for (int64_t i = 0; i < scanned; ++i) {
    const Tensor& input = inputs[state.size() + i];
    OCTET_ASSIGN_OR_RETURN(axes.emplace_back(),
                           NormalizeAxis(Setting(node, "scan_input_axes", i), input.rank()));
    lengths.push_back(input.shape()[axes.back()]);
    OCTET_REQUIRE(lengths.back() == lengths[0], "the scanned inputs have lengths ",
                  ToString(lengths));
  }
  OCTET_RETURN_IF_ERROR(CheckTrips(lengths[0]));
  std::vector<Stack> stacks;
  for (size_t i = state.size(); i < body->outputs.size(); ++i)
    stacks.emplace_back(lengths[0], targets[i]);
  for (int64_t trip = 0; trip < lengths[0]; ++trip) {
    Tensors arguments = state;
    for (int64_t i = 0; i < scanned; ++i) {
      const int64_t position =
          Setting(node, "scan_input_directions", i) != 0 ? lengths[0] - 1 - trip : trip;
      OCTET_ASSIGN_OR_RETURN(arguments.emplace_back(),
                             ItemAt(inputs[state.size() + i], axes[i], position));
    }
    OCTET_ASSIGN_OR_RETURN(const Tensors results, run("body", std::move(arguments)));
    OCTET_RETURN_IF_ERROR(Record(results, state, stacks));
  }
  Tensors outputs = state;
  for (size_t i = 0; i < stacks.size(); ++i) {
    OCTET_ASSIGN_OR_RETURN(
        outputs.emplace_back(),
        stacks[i].Join(body->outputs[state.size() + i], Setting(node, "scan_output_axes", i),
                       Setting(node, "scan_output_directions", i) != 0));
  }
  return outputs;
}

absl::StatusOr<Tensors> RunIf(Inputs inputs, const SubgraphRunner& run) {
  OCTET_ASSIGN_OR_RETURN(const int64_t condition, ScalarOf(inputs[0], "condition"));
  return run(condition != 0 ? "then_branch" : "else_branch", {});
}

}  // namespace

bool StacksOutput(const Node& node, size_t index) {
  return node.Is("Scan") && index + node.op.Int("num_scan_inputs") >= node.inputs.size();
}

absl::StatusOr<std::vector<Tensor>> RunControlFlow(const Node& node, Inputs inputs,
                                                   const SubgraphRunner& run, Inputs targets) {
  OCTET_ASSIGN_OR_RETURN(Tensors outputs, node.Is("If")     ? RunIf(inputs, run)
                                          : node.Is("Loop") ? RunLoop(node, inputs, run)
                                                            : RunScan(node, inputs, run, targets));
  OCTET_REQUIRE(outputs.size() >= node.outputs.size(), "its subgraph gives ", outputs.size(),
                " outputs where ", node.outputs.size(), " are needed");
  return outputs;
}

}  // namespace octet::internal
