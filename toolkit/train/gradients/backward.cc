#include "toolkit/train/gradients/backward.h"

#include <algorithm>

#include "graph/ops/operands.h"

namespace octet::internal {

using Value = Emitter::Value;

const Tensor& Emitter::Type(const Value& value) const {
  static const Tensor omitted;
  const auto found = target_.types.find(value);
  return found == target_.types.end() ? omitted : found->second;
}

std::vector<Value> Emitter::Emit(const Operator& op, const std::vector<Value>& inputs,
                                 size_t output_count) {
  std::vector<Value> outputs(output_count);
  if (!status_.ok()) return outputs;
  std::vector<Tensor> operands;
  operands.reserve(inputs.size());
  for (const Value& input : inputs) operands.push_back(Type(input));
  const auto types = InferOutputs(op, operands, output_count);
  Fail(WithContext(types.status(), op.type));
  if (!types.ok()) return outputs;
  for (size_t i = 0; i < output_count; ++i) {
    outputs[i] = names_.Take(hint_);
    target_.types[outputs[i]] = (*types)[i];
  }
  builder_.AddWriting(op, inputs, outputs);
  return outputs;
}

Value Emitter::Constant(const Tensor& tensor) {
  Value name = builder_.Constant(hint_, tensor);
  target_.types[name] = tensor;
  return name;
}

Value Emitter::Indicator(const Operator& comparison, const Value& a, const Value& b) {
  return Emit({"Cast", {{"to", static_cast<int64_t>(DType::kFloat32)}}},
              {Emit(comparison, {a, b})});
}

Value Emitter::Reshape(const Value& value, const Shape& shape) {
  return ShapeOf(value) == shape
             ? value
             : Emit({"Reshape", {{"allowzero", int64_t{1}}}}, {value, Ints(shape)});
}

Value Emitter::Transpose(const Value& value, const Shape& order) {
  return std::ranges::is_sorted(order) ? value : Emit({"Transpose", {{"perm", order}}}, {value});
}

Value Emitter::Expand(const Value& value, const Shape& shape) {
  return ShapeOf(value) == shape ? value : Emit("Expand", {value, Ints(shape)});
}

Value Emitter::Slice(const Value& value, int axis, int64_t start, int64_t count) {
  if (!status_.ok() || ShapeOf(value)[axis] == count) return value;
  return Emit("Slice", {value, Ints({start}), Ints({start + count}), Ints({axis})});
}

Value Emitter::Sum(const Value& value, const Shape& axes) {
  return axes.empty() ? value : Emit("ReduceSum", {value, Ints(axes)});
}

Value Emitter::SumTo(const Value& value, const Shape& shape) {
  const Shape& full = ShapeOf(value);
  const int64_t added = std::ssize(full) - std::ssize(shape);
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(full); ++axis) {
    if (full[axis] != (axis < added ? 1 : shape[axis - added])) axes.push_back(axis);
  }
  return Reshape(Sum(value, axes), shape);
}

Value Emitter::ScatterAlong(const Value& value, int axis, const Value& indices, int64_t extent) {
  if (!status_.ok()) return "";
  Shape order = AllAxes(Type(value).rank());
  std::swap(order[0], order[axis]);
  Shape shape = Permute(ShapeOf(value), order);
  Value list = Reshape(indices, {shape[0], 1});
  if (Type(list).dtype() != DType::kInt64)
    list = Emit({"Cast", {{"to", static_cast<int64_t>(DType::kInt64)}}}, {list});
  shape[0] = extent;
  const Value sums = Emit({"ScatterND", {{"reduction", std::string("add")}}},
                          {Expand(Scalar(0), shape), list, Transpose(value, order)});
  return Transpose(sums, order);
}

}  // namespace octet::internal
