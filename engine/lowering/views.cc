// Operators that only rearrange elements.
#include <algorithm>

#include "engine/lowering/rules.h"
#include "engine/lowering/weights.h"
#include "graph/ops/pad.h"
#include "graph/ops/slice.h"
#include "graph/ops/transpose.h"

namespace octet::internal {
namespace {

// Defines `value` as `source` read in row-major order. Where strides cannot express that, one copy
// both reshapes and gives the layout that the readers want.
void DefineReshaped(Lowering& lowering, const std::string& value, const View& given) {
  const Shape& shape = lowering.ShapeOf(value);
  if (std::optional<View> view = given.Reshaped(shape))
    return lowering.Define(value, *std::move(view));
  PlanBuilder& builder = lowering.builder();
  const View source = given.format.quantization.per_tensor()
                          ? given
                          : builder.Convert(given, given.format.Order(), DType::kFloat32);
  const int rank = static_cast<int>(shape.size());
  Format format = Format::ChannelsLast(source.dtype(), shape);
  if (!lowering.WantsChannelsLast(value) || !View{.format = format}.Reshaped(source.shape()))
    format = Format::Dense(source.dtype(), shape, RowMajorOrder(rank));
  format.quantization = source.format.quantization;
  const View result = builder.Allocate(format);
  builder.Copy(source, *result.Reshaped(source.shape()));
  lowering.Define(value, result);
}

int AxisOf(const Node& node, int rank) {
  return static_cast<int>((node.op.Int("axis") + rank) % rank);
}

// The layout for a result made of `source`'s elements.
Shape OrderFor(const Lowering& lowering, const std::string& value, const View& source) {
  return lowering.WantsChannelsLast(value) ? ChannelsLastOrder(source.format.rank())
                                           : source.format.Order();
}

// Reads rows of an 8-bit table and dequantizes only those.
bool LowerEmbedding(Lowering& lowering, const Node& node) {
  const Node* decoder = FindDecoder(lowering, node.input(0));
  if (decoder == nullptr || lowering.Type(node.input(0)).rank() != 2 || AxisOf(node, 2) != 0)
    return false;
  if (decoder->op.Int("block_size") != 0) return false;
  PlanBuilder& builder = lowering.builder();
  const View indices =
      lowering.Plain(node.input(1), RowMajorOrder(lowering.Type(node.input(1)).rank()));
  const View list = *indices.Reshaped({Product(indices.shape())});
  const bool per_row = decoder->Is("DequantizeLinear") && decoder->op.Int("axis", 1) % 2 == 0;
  std::vector<View> operands;
  for (const std::string& input : decoder->inputs) {
    const bool gathered = operands.empty() || (per_row && lowering.Type(input).size() > 1);
    operands.push_back(gathered ? builder.AddPortable(node.op, {lowering.Get(input), list})[0]
                                : lowering.Get(input));
  }
  const View rows = builder.AddPortable(decoder->op, operands)[0];
  if (builder.status().ok()) DefineReshaped(lowering, node.output(), rows);
  return true;
}

}  // namespace

bool LowerReshape(Lowering& lowering, const Node& node) {
  DefineReshaped(lowering, node.output(), lowering.Get(node.input(0)));
  return true;
}

bool LowerTranspose(Lowering& lowering, const Node& node) {
  const View& input = lowering.Get(node.input(0));
  lowering.Define(node.output(), input.Transposed(*ParsePermutation(node.op, input.format.rank())));
  return true;
}

bool LowerSlice(Lowering& lowering, const Node& node) {
  View view = lowering.Get(node.input(0));
  const std::vector<SliceRange> ranges = *ParseSlice(lowering.InputTypes(node));
  for (int axis = 0; axis < view.format.rank(); ++axis)
    view = view.Sliced(axis, ranges[axis].start, ranges[axis].count, ranges[axis].step);
  lowering.Define(node.output(), view);
  return true;
}

bool LowerSplit(Lowering& lowering, const Node& node) {
  if (std::ranges::count(node.outputs, "") > 0) return false;
  const View& input = lowering.Get(node.input(0));
  const int axis = AxisOf(node, input.format.rank());
  int64_t start = 0;
  for (const std::string& output : node.outputs) {
    const int64_t count = lowering.ShapeOf(output)[axis];
    lowering.Define(output, input.Sliced(axis, start, count));
    start += count;
  }
  return true;
}

bool LowerExpand(Lowering& lowering, const Node& node) {
  lowering.Define(node.output(),
                  lowering.Get(node.input(0)).BroadcastTo(lowering.ShapeOf(node.output())));
  return true;
}

bool LowerGather(Lowering& lowering, const Node& node) {
  if (LowerEmbedding(lowering, node)) return true;
  const Tensor& indices = lowering.Type(node.input(1));
  if (!HasData(indices) || indices.size() != 1) return false;
  const View& input = lowering.Get(node.input(0));
  const int axis = AxisOf(node, input.format.rank());
  const int64_t extent = input.shape()[axis];
  const int64_t index = ToInts(indices)[0];
  if (index < -extent || index >= extent) return false;
  DefineReshaped(lowering, node.output(), input.Sliced(axis, (index + extent) % extent, 1));
  return true;
}

bool LowerConcat(Lowering& lowering, const Node& node) {
  const auto by_size = [&](const std::string& input) { return lowering.Type(input).size(); };
  const View& largest = lowering.Get(*std::ranges::max_element(node.inputs, {}, by_size));
  const View result = lowering.AllocateConcat(node, OrderFor(lowering, node.output(), largest));
  const int axis = AxisOf(node, result.format.rank());
  int64_t start = 0;
  for (const std::string& input : node.inputs) {
    const int64_t count = lowering.ShapeOf(input)[axis];
    if (count > 0) lowering.builder().Copy(lowering.Get(input), result.Sliced(axis, start, count));
    start += count;
  }
  lowering.Define(lowering.DestinationOf(node.output(), Lowering::kPerTensor), result);
  return true;
}

bool LowerPad(Lowering& lowering, const Node& node) {
  const Tensor& fill = lowering.Type(node.input(2));
  if (node.op.String("mode", "constant") != "constant" ||
      (fill.defined() && (!HasData(fill) || fill.size() != 1)))
    return false;
  const Padding padding = *ParsePadding(lowering.InputTypes(node));
  const auto is_negative = [](int64_t amount) { return amount < 0; };
  if (std::ranges::any_of(padding.begin, is_negative) ||
      std::ranges::any_of(padding.end, is_negative))
    return false;

  PlanBuilder& builder = lowering.builder();
  const View& input = lowering.Get(node.input(0));
  const Destination& destination = lowering.DestinationOf(node.output(), Lowering::kPerTensor);
  const View result = lowering.Allocate(destination, OrderFor(lowering, node.output(), input));
  const View value = builder.AddConstant(
      fill.defined() ? fill.Reshaped({}) : Tensor(lowering.Type(node.output()).dtype(), {}));
  View inside = result;
  for (int axis = 0; axis < input.format.rank(); ++axis) {
    const int64_t extent = input.shape()[axis];
    for (const View& border :
         {inside.Sliced(axis, 0, padding.begin[axis]),
          inside.Sliced(axis, padding.begin[axis] + extent, padding.end[axis])}) {
      builder.Copy(value.BroadcastTo(border.shape()), border);
    }
    inside = inside.Sliced(axis, padding.begin[axis], extent);
  }
  builder.Copy(input, inside);
  lowering.Define(destination, result);
  return true;
}

bool LowerBlockShuffle(Lowering& lowering, const Node& node) {
  const Shape& shape = lowering.ShapeOf(node.input(0));
  const int64_t block = node.op.Int("blocksize");
  const bool channels_first = node.op.String("mode", "DCR") == "CRD";
  Shape split;
  Shape order;
  if (node.Is("SpaceToDepth")) {
    split = {shape[0], shape[1], shape[2] / block, block, shape[3] / block, block};
    order = channels_first ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4};
  } else {
    split = {shape[0], block, block, block, shape[2], shape[3]};
    split[channels_first ? 1 : 3] = shape[1] / (block * block);
    order = channels_first ? Shape{0, 1, 4, 2, 5, 3} : Shape{0, 3, 4, 1, 5, 2};
  }
  const std::optional<View> blocks = lowering.Get(node.input(0)).Reshaped(split);
  if (blocks) DefineReshaped(lowering, node.output(), blocks->Transposed(order));
  return blocks.has_value();
}

}  // namespace octet::internal
