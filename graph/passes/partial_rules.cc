#include "graph/passes/partial_rules.h"

#include <algorithm>
#include <initializer_list>
#include <numeric>
#include <string_view>

#include "graph/base/limits.h"
#include "graph/ops/einsum.h"
#include "graph/ops/reshape.h"
#include "graph/ops/slice.h"
#include "graph/ops/transpose.h"

namespace octet::internal {
namespace {

using Infos = std::vector<ValueInfo>;
using MaybeShape = std::optional<Shape>;

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.op.type) > 0;
}

bool IsElementwise(const Node& node) {
  return (FindDefinition(node.op.type)->traits & OpDefinition::kElementwise) != 0;
}

bool KeepsShape(const Node& node) {
  return IsOneOf(node, {"BatchNormalization",
                        "CastLike",
                        "Clip",
                        "CumSum",
                        "DequantizeLinear",
                        "Dropout",
                        "DynamicQuantizeLinear",
                        "GroupNormalization",
                        "Hardmax",
                        "Identity",
                        "InstanceNormalization",
                        "LayerNormalization",
                        "LogSoftmax",
                        "LpNormalization",
                        "LRN",
                        "PRelu",
                        "QuantizeLinear",
                        "Require",
                        "RMSNormalization",
                        "RotaryEmbedding",
                        "ScatterElements",
                        "ScatterND",
                        "Softmax",
                        "Trilu"});
}

// The product of extents [first, last), or -1.
int64_t KnownProduct(const Shape& shape, size_t first, size_t last) {
  int64_t product = 1;
  for (size_t i = first; i < last; ++i) {
    if (shape[i] < 0 || __builtin_mul_overflow(product, shape[i], &product)) return -1;
  }
  return product;
}

MaybeShape BroadcastPartially(MaybeShape a, MaybeShape b) {
  if (!a || !b) return std::nullopt;
  if (a->size() < b->size()) std::swap(a, b);
  auto extent = a->rbegin();
  for (auto other = b->rbegin(); other != b->rend(); ++other, ++extent) {
    if (*extent == 1 || (*extent < 0 && *other != 1)) *extent = *other;
  }
  return a;
}

// The shape that a vector of extents stands for.
MaybeShape AsShape(const ValueInfo& extents) {
  if (extents.rank() != 1 || !extents.IsStatic() || extents.shape->front() > kMaxRank)
    return std::nullopt;
  Shape shape(extents.shape->front(), -1);
  for (size_t i = 0; extents.elements && i < shape.size(); ++i)
    shape[i] = std::max<int64_t>((*extents.elements)[i].value_or(-1), -1);
  return shape;
}

MaybeShape ReshapeShape(const Node& node, const Infos& in) {
  MaybeShape shape = AsShape(in[1]);
  if (!shape || node.op.Int("allowzero") != 0) return shape;
  for (int i = 0; i < std::ssize(*shape); ++i) {
    if ((*shape)[i] == 0) (*shape)[i] = i < in[0].rank() ? (*in[0].shape)[i] : -1;
  }
  return shape;
}

MaybeShape MatMulShape(Shape a, Shape b) {
  if (a.empty() || b.empty()) return std::nullopt;
  Shape matrix;
  if (a.size() > 1) matrix.push_back(a[a.size() - 2]);
  if (b.size() > 1) matrix.push_back(b.back());
  for (Shape* operand : {&a, &b}) operand->resize(std::max<size_t>(operand->size(), 2) - 2);
  MaybeShape shape = BroadcastPartially(a, b);
  shape->insert(shape->end(), matrix.begin(), matrix.end());
  return shape;
}

MaybeShape ConcatShape(const Node& node, const Infos& in) {
  const auto ranked = std::ranges::max_element(in, {}, &ValueInfo::rank);
  const absl::StatusOr<int> axis = NormalizeAxis(node.op.Int("axis"), std::max(ranked->rank(), 0));
  if (!axis.ok()) return std::nullopt;
  Shape shape(ranked->rank(), -1);
  int64_t total = 0;
  for (const ValueInfo& part : in) {
    const Shape extents = part.rank() == ranked->rank() ? *part.shape : Shape(shape.size(), -1);
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(shape[i], extents[i]);
    if (total < 0 || extents[*axis] < 0 || __builtin_add_overflow(total, extents[*axis], &total))
      total = -1;
  }
  shape[*axis] = total;
  return shape;
}

// An extent of 1 may broadcast, so it tells as little as an unknown one.
MaybeShape EinsumShape(const Node& node, const Infos& in) {
  std::vector<Tensor> operands;
  for (const ValueInfo& operand : in) {
    if (!operand.shape) return std::nullopt;
    Shape shape = *operand.shape;
    std::ranges::replace(shape, -1, 1);
    operands.push_back(Placeholder(DType::kFloat32, shape));
  }
  const absl::StatusOr<Einsum> einsum = ParseEinsum(node.op, operands);
  if (!einsum.ok()) return std::nullopt;
  Shape shape = einsum->ShapeOf(einsum->output);
  std::ranges::replace(shape, 1, -1);
  return shape;
}

MaybeShape Reduced(Shape shape, const MaybeShape& axes, bool keep) {
  if (!axes) return keep ? MaybeShape(Shape(shape.size(), -1)) : std::nullopt;
  for (auto axis = axes->rbegin(); axis != axes->rend(); ++axis) {
    shape[*axis] = 1;
    if (!keep) shape.erase(shape.begin() + *axis);
  }
  return shape;
}

MaybeShape ReduceShape(const Node& node, const Infos& in) {
  const int rank = in[0].rank();
  MaybeShape axes = node.input(1).empty() ? Shape() : KnownAxes(in[1], rank);
  if (axes && axes->empty() && node.op.Int("noop_with_empty_axes") == 0) {
    axes->resize(rank);
    std::iota(axes->begin(), axes->end(), 0);
  }
  return Reduced(*in[0].shape, axes, node.op.Int("keepdims", 1) != 0);
}

MaybeShape UnsqueezeShape(Shape shape, const ValueInfo& axes) {
  if (!axes.elements) return std::nullopt;
  const MaybeShape added = KnownAxes(axes, static_cast<int>(shape.size() + axes.elements->size()));
  if (!added) return std::nullopt;
  for (int64_t axis : *added) shape.insert(shape.begin() + axis, 1);
  return shape;
}

// For the operators with an axis attribute, given the rank of the first input.
MaybeShape ShapeAlongAxis(const Node& node, const Infos& in) {
  Shape x = *in[0].shape;
  const int rank = in[0].rank();
  const int64_t written = node.op.Int("axis", node.Is("Flatten") ? 1 : 0);
  const int64_t axis = written < 0 ? written + rank : written;
  if (axis < 0 || axis > rank) return std::nullopt;
  if (node.Is("Flatten")) return Shape{KnownProduct(x, 0, axis), KnownProduct(x, axis, rank)};
  if (axis == rank) return std::nullopt;
  if (!node.Is("Gather")) return Reduced(x, Shape{axis}, node.op.Int("keepdims", 1) != 0);
  if (!in[1].shape) return std::nullopt;
  x.insert(x.erase(x.begin() + axis), in[1].shape->begin(), in[1].shape->end());
  return x;
}

// For the operators that need the rank of their first input.
MaybeShape ShapeFromRanked(const Node& node, const Infos& in) {
  Shape x = *in[0].shape;
  const int rank = in[0].rank();
  if (node.Is("Shape")) return Shape{std::ssize(ReportedExtents(node.op, x))};
  if (node.Is("NonZero")) return Shape{rank, -1};
  if (node.Is("Unsqueeze")) return UnsqueezeShape(x, in[1]);
  if (node.Is("Squeeze") && !node.input(1).empty()) {
    const MaybeShape axes = KnownAxes(in[1], rank);
    return axes && !axes->empty() ? Reduced(x, axes, false) : std::nullopt;
  }
  if (node.op.type.starts_with("Reduce")) return ReduceShape(node, in);
  if (IsOneOf(node, {"ArgMax", "ArgMin", "Flatten", "Gather"})) return ShapeAlongAxis(node, in);
  if (IsOneOf(node, {"DynamicLinear", "MatMul", "MatMulInteger"}) && in[1].shape)
    return MatMulShape(x, *in[1].shape);
  if (node.Is("BlockedLinear") && rank > 0 && in[1].rank() > 0) {
    x.back() = node.op.Int("rows", in[1].shape->front());
    return x;
  }
  if (node.Is("Attention") && rank > 0) {
    x.back() = -1;
    return x;
  }
  if (node.Is("BlockedGather")) {
    x.push_back(node.op.Int("depth"));
    return x;
  }
  if (node.op.type.starts_with("Global") && rank > 2) {
    std::fill(x.begin() + 2, x.end(), 1);
    return x;
  }
  if (node.Is("GatherND") && in[1].rank() > 0 && node.op.Int("batch_dims") == 0) {
    Shape shape = *in[1].shape;
    const int64_t indexed = shape.back();
    if (indexed < 0 || indexed > rank) return std::nullopt;
    shape.pop_back();
    shape.insert(shape.end(), x.begin() + indexed, x.end());
    return shape;
  }
  return std::nullopt;
}

MaybeShape FirstShape(const Node& node, const Infos& in) {
  if (KeepsShape(node)) return in[0].shape;
  if (IsElementwise(node)) {
    MaybeShape shape = Shape();
    for (const ValueInfo& operand : in) shape = BroadcastPartially(shape, operand.shape);
    return shape;
  }
  if (node.Is("Reshape")) return ReshapeShape(node, in);
  if (node.Is("Expand")) return BroadcastPartially(in[0].shape, AsShape(in[1]));
  if (node.Is("ConstantOfShape")) return AsShape(in[0]);
  if (node.Is("Concat")) return ConcatShape(node, in);
  if (node.Is("GatherElements")) return in[1].shape;
  if (node.Is("Einsum")) return EinsumShape(node, in);
  if (node.Is("STFT")) return Shape{-1, -1, -1, 2};
  if (node.Is("Size")) return Shape();
  if (node.Is("Range")) return Shape{-1};
  if (node.Is("Gemm"))
    return Shape{-1, in[1].rank() == 2 ? (*in[1].shape)[node.op.Int("transB") != 0 ? 0 : 1] : -1};
  if (node.Is("Transpose") && (in[0].shape || node.op.Has("perm"))) {
    const Shape x = in[0].shape.value_or(Shape(node.op.Ints("perm").size(), -1));
    const absl::StatusOr<Shape> order = ParsePermutation(node.op, static_cast<int>(x.size()));
    return order.ok() ? MaybeShape(Permute(x, *order)) : std::nullopt;
  }
  return in[0].shape ? ShapeFromRanked(node, in) : std::nullopt;
}

DType FirstType(const Node& node, const Infos& in) {
  if (IsOneOf(node, {"BitCast", "Cast"})) return static_cast<DType>(node.op.Int("to"));
  if (IsOneOf(node,
              {"Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"}))
    return DType::kBool;
  if (IsOneOf(node, {"ArgMax", "ArgMin", "NonZero", "Shape", "Size"})) return DType::kInt64;
  if (node.Is("MatMulInteger")) return DType::kInt32;
  if (IsOneOf(node, {"BlockedGather", "BlockedLinear"})) return DType::kFloat32;
  if (node.Is("DynamicQuantizeLinear")) return DType::kUint8;
  if (node.Is("QuantizeLinear")) return node.input(2).empty() ? DType::kUndefined : in[2].dtype;
  if (node.Is("DequantizeLinear") && node.op.Int("output_dtype") != 0)
    return static_cast<DType>(node.op.Int("output_dtype"));
  if (IsOneOf(node, {"CastLike", "DequantizeLinear", "RMSNormalization", "Where"}))
    return in[1].dtype;
  if (node.Is("ConstantOfShape"))
    return node.op.Has("value") ? node.op.TensorValue("value").dtype() : DType::kFloat32;
  const bool keeps_type =
      KeepsShape(node) || IsElementwise(node) || node.op.type.starts_with("Reduce") ||
      node.op.type.starts_with("Gather") || node.op.type.starts_with("Global") ||
      IsOneOf(node, {"Attention", "Concat", "DynamicLinear", "Einsum", "Expand", "Flatten", "Gemm",
                     "GridSample", "MatMul", "Range", "Reshape", "Squeeze", "STFT", "Transpose",
                     "Unsqueeze"});
  return keeps_type && !node.op.Has("dtype") ? in[0].dtype : DType::kUndefined;
}

Infos InferRecurrent(const Node& node, const Infos& in) {
  const int64_t directions = node.op.String("direction") == "bidirectional" ? 2 : 1;
  const int64_t hidden = std::max<int64_t>(node.op.Int("hidden_size", -1), -1);
  const bool batch_first = node.op.Int("layout") != 0;
  const ValueInfo state{
      in[0].dtype, batch_first ? Shape{-1, directions, hidden} : Shape{directions, -1, hidden}};
  return {{in[0].dtype,
           batch_first ? Shape{-1, -1, directions, hidden} : Shape{-1, directions, -1, hidden}},
          state,
          state};
}

std::optional<Shape> AllKnown(const ValueInfo& info) {
  if (!info.elements || std::ranges::count(*info.elements, std::optional<int64_t>()) > 0)
    return std::nullopt;
  Shape values;
  for (const std::optional<int64_t>& element : *info.elements) values.push_back(*element);
  return values;
}

// The positions that a Gather or Slice takes from a vector.
std::optional<Shape> TakenPositions(const Node& node, const Infos& in) {
  if (node.Is("Gather")) return AllKnown(in[1]);
  std::vector<Tensor> operands = {Placeholder(DType::kInt64, *in[0].shape)};
  for (size_t i = 1; i < in.size(); ++i) {
    const std::optional<Shape> values = AllKnown(in[i]);
    if (!values && !node.inputs[i].empty()) return std::nullopt;
    operands.push_back(values ? MakeVector(*values) : Tensor());
  }
  const auto ranges = ParseSlice(operands);
  if (!ranges.ok()) return std::nullopt;
  const SliceRange& range = ranges->front();
  Shape positions;
  for (int64_t i = 0; i < range.count; ++i) positions.push_back(range.start + i * range.step);
  return positions;
}

std::optional<PartialValues> Take(const PartialValues& source,
                                  const std::optional<Shape>& positions) {
  if (!positions) return std::nullopt;
  PartialValues taken;
  for (int64_t position : *positions) {
    const absl::StatusOr<int> index = NormalizeAxis(position, static_cast<int>(source.size()));
    if (!index.ok()) return std::nullopt;
    taken.push_back(source[*index]);
  }
  return taken;
}

}  // namespace

Infos InferPartially(const Node& node, const Infos& inputs) {
  if (inputs.empty()) return {};
  if (IsOneOf(node, {"GRU", "LSTM", "RNN"})) return InferRecurrent(node, inputs);
  Infos outputs = {{FirstType(node, inputs), FirstShape(node, inputs)}};
  if (node.Is("DynamicQuantizeLinear"))
    outputs.insert(outputs.end(), {{DType::kFloat32, Shape()}, {DType::kUint8, Shape()}});
  return outputs;
}

std::optional<PartialValues> InferElements(const Node& node, const Infos& inputs) {
  if (inputs.empty() || !inputs[0].shape) return std::nullopt;
  const ValueInfo& x = inputs[0];
  PartialValues values;
  if (node.Is("Shape") || node.Is("Size")) {
    const Shape extents = node.Is("Size") ? Shape{KnownProduct(*x.shape, 0, x.rank())}
                                          : ReportedExtents(node.op, *x.shape);
    for (int64_t extent : extents)
      values.push_back(extent < 0 ? std::nullopt : std::optional(extent));
    return values;
  }
  if (node.Is("Concat")) {
    for (const ValueInfo& part : inputs) {
      if (part.rank() != 1 || !part.IsStatic()) return std::nullopt;
      const PartialValues elements = part.elements.value_or(PartialValues(part.shape->front()));
      values.insert(values.end(), elements.begin(), elements.end());
    }
    return values;
  }
  if (!x.elements) return std::nullopt;
  if (IsOneOf(node, {"Gather", "Slice"}) && x.rank() == 1)
    return Take(*x.elements, TakenPositions(node, inputs));
  if (IsOneOf(node, {"Identity", "Reshape", "Squeeze", "Unsqueeze"})) return x.elements;
  if (!node.Is("Cast")) return std::nullopt;
  const auto fits = [](std::optional<int64_t> value) {
    return std::in_range<int32_t>(value.value_or(0));
  };
  const auto to = static_cast<DType>(node.op.Int("to"));
  const bool exact =
      to == DType::kInt64 || (to == DType::kInt32 && std::ranges::all_of(*x.elements, fits));
  return exact ? x.elements : std::nullopt;
}

std::optional<Shape> KnownAxes(const ValueInfo& axes, int rank) {
  std::optional<Shape> values = AllKnown(axes);
  if (!values) return std::nullopt;
  for (int64_t& axis : *values) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    if (axis < 0) axis += rank;
  }
  std::ranges::sort(*values);
  return std::ranges::adjacent_find(*values) == values->end() ? values : std::nullopt;
}

}  // namespace octet::internal
