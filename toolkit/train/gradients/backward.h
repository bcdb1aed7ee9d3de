// What the gradient rule of an operator works with.
#ifndef OCTET_TOOLKIT_TRAIN_GRADIENTS_BACKWARD_H_
#define OCTET_TOOLKIT_TRAIN_GRADIENTS_BACKWARD_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/lowering/specialize.h"
#include "graph/ir/builder.h"

namespace octet::internal {

// Appends nodes to a graph of known shapes. The first error sticks, and later calls do no harm.
class Emitter {
 public:
  using Value = std::string;

  explicit Emitter(SpecializedGraph& target)
      : target_(target), names_(target.graph), builder_(target.graph, names_) {}

  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }
  // The nodes that follow are named after this one.
  void SetOrigin(const std::string& node) { hint_ = node + "/gradient"; }

  // With data for a constant; undefined for "".
  const Tensor& Type(const Value& value) const;
  const Shape& ShapeOf(const Value& value) const { return Type(value).shape(); }

  std::vector<Value> Emit(const Operator& op, const std::vector<Value>& inputs,
                          size_t output_count);
  Value Emit(const Operator& op, const std::vector<Value>& inputs) {
    return Emit(op, inputs, 1)[0];
  }

  Value Constant(const Tensor& tensor);
  Value Scalar(double value) { return Constant(MakeScalar(static_cast<float>(value))); }
  Value Ints(const Shape& values) { return Constant(MakeVector(values)); }

  Value Add(const Value& a, const Value& b) { return Emit("Add", {a, b}); }
  Value Sub(const Value& a, const Value& b) { return Emit("Sub", {a, b}); }
  Value Mul(const Value& a, const Value& b) { return Emit("Mul", {a, b}); }
  Value Div(const Value& a, const Value& b) { return Emit("Div", {a, b}); }
  Value Scaled(const Value& value, double factor) {
    return factor == 1 ? value : Mul(value, Scalar(factor));
  }
  // 1 where the comparison holds, and 0 elsewhere.
  Value Indicator(const Operator& comparison, const Value& a, const Value& b);

  // These return `value` itself where they would change nothing.
  Value Reshape(const Value& value, const Shape& shape);
  Value Transpose(const Value& value, const Shape& order);
  Value Expand(const Value& value, const Shape& shape);
  Value Slice(const Value& value, int axis, int64_t start, int64_t count);
  // Keeps the summed axes, with an extent of 1.
  Value Sum(const Value& value, const Shape& axes);
  // Sums over the axes along which `shape` broadcasts to the value's.
  Value SumTo(const Value& value, const Shape& shape);

  // The transpose of a Gather along `axis`: adds each slice of `value` to the one that `indices`
  // names, in zeros of `extent` slices. `indices` has one element per slice.
  Value ScatterAlong(const Value& value, int axis, const Value& indices, int64_t extent);

 private:
  SpecializedGraph& target_;
  NamePool names_;
  GraphBuilder builder_;
  std::string hint_ = "gradient";
  absl::Status status_;
};

// One node on its way back. Its rule sets `dx` for each input that is wanted; one that it leaves
// empty has no gradient.
struct Backward {
  const Node& node;
  std::vector<Tensor> inputs;    // Their types, with data for constants.
  std::vector<bool> wanted;      // For each input.
  std::vector<std::string> dys;  // For each output; "" if the loss does not depend on it.
  std::vector<std::string> dx;

  const Operator& op() const { return node.op; }
  const std::string& x(size_t input = 0) const { return node.input(input); }
  const Shape& shape(size_t input = 0) const { return inputs[input].shape(); }
  int rank() const { return inputs[0].rank(); }
  const std::string& y() const { return node.output(); }
  const std::string& dy() const { return dys[0]; }
  bool Wants(size_t input) const { return input < wanted.size() && wanted[input]; }
  // The attribute "axis", counted from the front of input 0.
  int Axis(int64_t fallback) const {
    return static_cast<int>((op().Int("axis", fallback) + rank()) % rank());
  }
};

struct GradientRule {
  std::string_view type;
  void (*apply)(Emitter& e, Backward& b);
  // If not, a gradient that arrives at another output than the first is an error.
  bool takes_all_outputs = false;
};
using GradientRules = std::span<const GradientRule>;

// The rules of each operator family, defined in the file of that name.
GradientRules AttentionGradients();
GradientRules BinaryGradients();
GradientRules ConvGradients();
GradientRules MatMulGradients();
GradientRules MovementGradients();
GradientRules NormalizationGradients();
GradientRules PoolGradients();
GradientRules ReduceGradients();
GradientRules UnaryGradients();

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_GRADIENTS_BACKWARD_H_
