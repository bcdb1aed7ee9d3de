// Pooling, reducing and resizing, channels-last.
#include <algorithm>

#include "engine/lowering/one_dimension.h"
#include "engine/lowering/rules.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/window.h"

namespace octet::internal {
namespace {

// The input of a kernel that takes one scale per tensor.
View PixelInput(Lowering& lowering, const std::string& value) {
  const View& view = lowering.Get(value);
  if (!view.format.quantization.per_tensor())
    return lowering.Plain(value, ChannelsLastOrder(view.format.rank()));
  return lowering.builder().AsPixels(view);
}

// Where a result that only picks input elements goes: it stays quantized if its input is.
Destination DestinationOfPicked(const Lowering& lowering, const std::string& value,
                                const View& input, int axis) {
  const Destination& destination = lowering.DestinationOf(value, axis);
  if (destination.nodes.empty()) return {value, input.dtype(), input.format.quantization};
  return destination;
}

bool IsUnchanged(const ResizeTaps& taps, int64_t extent) {
  if (static_cast<int64_t>(taps.index.size()) != extent * taps.width) return false;
  for (size_t i = 0; i < taps.index.size(); ++i) {
    if (taps.weight[i] != 0 && taps.index[i] != static_cast<int64_t>(i) / taps.width) return false;
  }
  return true;
}

std::vector<ResizeSpec::Source> SourcesOf(const ResizeTaps& taps) {
  std::vector<ResizeSpec::Source> sources;
  sources.reserve(taps.index.size() / taps.width);
  for (size_t i = 0; i < taps.index.size(); i += taps.width) {
    const size_t last = i + taps.width - 1;
    sources.push_back({static_cast<int32_t>(taps.index[i]), static_cast<int32_t>(taps.index[last]),
                       last == i ? 0 : taps.weight[last]});
  }
  return sources;
}

}  // namespace

bool LowerPool(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  const bool max = node.Is("MaxPool") || node.Is("GlobalMaxPool");
  const bool raw_bytes = max && IsByte(type.dtype());
  const bool wants_indices = node.outputs.size() > 1 && !node.outputs[1].empty();
  if (type.rank() < 3 || type.rank() > 4 || (type.dtype() != DType::kFloat32 && !raw_bytes) ||
      wants_indices)
    return false;
  View input = PixelInput(lowering, node.input(0));
  if (raw_bytes) input = lowering.builder().AsUnsigned(input).WithQuantization({{1}, {0}});
  const Destination destination =
      max ? DestinationOfPicked(lowering, node.output(), input, Lowering::kPerTensor)
          : lowering.DestinationOf(node.output(), Lowering::kPerTensor);
  const View output = lowering.Allocate(destination, ChannelsLastOrder(type.rank()));

  PoolSpec spec{.kind = PoolSpec::kMax,
                .input = WithHeight(input).format,
                .output = WithHeight(output).format};
  if (!max)
    spec.kind =
        node.op.Int("count_include_pad") != 0 ? PoolSpec::kAverageWithPadding : PoolSpec::kAverage;
  const Shape extents(type.shape().begin() + 2, type.shape().end());
  spec.window = WithHeight(*ParseWindow(node.op, extents, node.op.Ints("kernel_shape", extents)));
  lowering.builder().Add(spec, {input}, {output});
  lowering.Define(destination, output);
  return true;
}

bool LowerReduction(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  if (type.dtype() != DType::kFloat32 || type.rank() < 3 || type.rank() > 4) return false;
  // It is a global pool if it keeps the first axis and one more, and that one is innermost.
  const Shape axes = *ParseReduceAxes(node.op, lowering.InputTypes(node));
  if (std::ssize(axes) != type.rank() - 2 || axes[0] == 0) return false;
  Shape order = RowMajorOrder(type.rank());
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const View input = WithHeight(lowering.Get(node.input(0)).Transposed(order));
  if (input.format.PixelStride() == 0 || !input.format.quantization.per_tensor()) return false;

  const Destination& destination = lowering.DestinationOf(node.output(), Lowering::kPerTensor);
  Format format =
      Format::ChannelsLast(destination.dtype, {input.shape()[0], input.shape()[1], 1, 1});
  format.quantization = destination.quantization;
  const View output = lowering.builder().Allocate(format);
  const Shape extents = {input.shape()[2], input.shape()[3]};
  const Window window = {extents, {1, 1}, {1, 1}, {0, 0}, {0, 0}, extents, {1, 1}};
  lowering.builder().Add(PoolSpec{node.Is("ReduceMax") ? PoolSpec::kMax : PoolSpec::kAverage,
                                  window, input.format, format},
                         {input}, {output});
  lowering.Define(destination, *output.Reshaped(lowering.ShapeOf(node.output())));
  return true;
}

// In the layout that the input has.
bool LowerReduceSum(Lowering& lowering, const Node& node) {
  if (node.op.Int("keepdims", 1) == 0) return false;
  Shape axes = *ParseReduceAxes(node.op, lowering.InputTypes(node));
  if (axes.empty()) return false;
  const View input = lowering.Plain(node.input(0));
  const Shape order = input.format.Order();
  const Shape back = InversePermutation(order);
  for (int64_t& axis : axes) axis = back[axis];
  const std::vector<Tensor> known = {Tensor(), MakeVector(axes)};
  PlanBuilder& builder = lowering.builder();
  const View sums = builder.AddPortable(
      node.op, {input.Transposed(order), builder.AddConstant(known[1])}, 1, known)[0];
  if (builder.status().ok()) lowering.Define(node.output(), sums.Transposed(back));
  return true;
}

bool LowerResize(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  if (type.dtype() != DType::kFloat32 || type.rank() != 4 ||
      node.op.String("coordinate_transformation_mode") == "tf_crop_and_resize")
    return false;
  const auto taps = ParseResizeTaps(node.op, lowering.InputTypes(node));
  if (!taps.ok() || !IsUnchanged((*taps)[0], type.shape()[0])) return false;
  const auto too_wide = [](const ResizeTaps& axis) { return axis.width > 2; };
  if (std::ranges::any_of(*taps, too_wide) || std::ranges::max(type.shape()) > INT32_MAX)
    return false;
  // The channels are on axis 1, or on axis 3 in a model from TensorFlow.
  const bool nhwc = !IsUnchanged((*taps)[1], type.shape()[1]);
  if (nhwc && !IsUnchanged((*taps)[3], type.shape()[3])) return false;
  const Shape to_nchw = nhwc ? Shape{0, 3, 1, 2} : RowMajorOrder(4);
  // A graph output is row-major, and it is cheaper to reorder the small input than the result.
  const bool by_planes = !nhwc && lowering.index().IsPinned(node.output()) &&
                         !lowering.WantsChannelsLast(node.output());
  const Shape stored = nhwc || by_planes ? RowMajorOrder(4) : ChannelsLastOrder(4);
  const auto as_image = [&](const View& view) {
    const Shape& shape = view.shape();
    return by_planes ? *view.Reshaped({shape[0] * shape[1], 1, shape[2], shape[3]})
                     : view.Transposed(to_nchw);
  };

  View input = lowering.Get(node.input(0));
  if (by_planes || !input.format.quantization.per_tensor())
    input = lowering.Plain(node.input(0), stored);
  input = lowering.builder().AsPixels(as_image(input));
  const bool nearest = node.op.String("mode", "nearest") == "nearest";
  const int axis = by_planes ? Lowering::kPerTensor : static_cast<int>(to_nchw[1]);
  const Destination destination = nearest
                                      ? DestinationOfPicked(lowering, node.output(), input, axis)
                                      : lowering.DestinationOf(node.output(), axis);
  const View output = lowering.Allocate(destination, stored);
  const ResizeSpec spec{SourcesOf((*taps)[to_nchw[2]]), SourcesOf((*taps)[to_nchw[3]]),
                        input.format, as_image(output).format};
  lowering.builder().Add(spec, {input}, {output});
  lowering.Define(destination, output);
  return true;
}

}  // namespace octet::internal
