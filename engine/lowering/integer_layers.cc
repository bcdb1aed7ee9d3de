// ConvInteger and MatMulInteger on the int8 kernels, and the dynamic quantizer before them.
//
// A kernel's zero point is fixed when it is made. For one that comes at run time, the kernel sums
// the levels as they are, and the zero point times each channel's sum of weights is taken off.
#include <algorithm>
#include <vector>

#include "engine/lowering/one_dimension.h"
#include "engine/lowering/rules.h"
#include "engine/lowering/weights.h"
#include "graph/ops/conv.h"
#include "graph/passes/casts.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

enum Operand { kInput, kWeights, kInputZero, kWeightZero };

class IntegerLayer {
 public:
  IntegerLayer(Lowering& lowering, const Node& node)
      : lowering_(lowering),
        builder_(lowering.builder()),
        node_(node),
        types_(lowering.InputTypes(node)),
        linear_(node.Is("MatMulInteger")) {
    types_.resize(kWeightZero + 1);
  }

  bool SuitsKernels() const {
    const Tensor& weights = types_[kWeights];
    const Tensor& zero = types_[kWeightZero];
    return HasData(weights) && (linear_ ? weights.rank() == 2 : weights.rank() <= 5) &&
           weights.size() / channels() <= kMaxExactDepth && types_[kInputZero].size() <= 1 &&
           (!zero.defined() ||
            (HasData(zero) && (zero.rank() == 0 || zero.shape().back() == zero.size())));
  }

  void LowerConvolution() {
    const int rank = types_[kInput].rank();
    Window window = *ParseConvWindow(node_.op, types_);
    View input = Levels(ChannelsLastOrder(rank));
    if (HasLateZeroPoint()) input = Padded(input, window);
    const View sums = Multiply(WithHeight(input), WithHeight(window), node_.op.Int("group", 1));
    lowering_.Define(node_.output(), *sums.Reshaped(lowering_.ShapeOf(node_.output())));
  }

  void LowerProduct() {
    const Shape& shape = types_[kInput].shape();
    const int64_t rows = Product(shape, 0, shape.size() - 1);
    const View input = Levels(RowMajorOrder(types_[kInput].rank()));
    const View sums = Multiply(input.Reshaped({1, rows, 1, shape.back()})->Transposed({0, 3, 1, 2}),
                               {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, {rows, 1}, {rows, 1}}, 1);
    lowering_.Define(node_.output(),
                     *sums.Transposed({0, 2, 3, 1}).Reshaped(lowering_.ShapeOf(node_.output())));
  }

 private:
  int64_t channels() const { return types_[kWeights].shape()[linear_ ? 1 : 0]; }
  bool HasLateZeroPoint() const {
    return types_[kInputZero].defined() && !HasData(types_[kInputZero]);
  }

  // These two are uint8, to which int8 is shifted by 128.
  View Levels(const Shape& order) {
    return builder_.AsUnsigned(
        builder_.Convert(lowering_.Get(node_.input(kInput)), order, DType::kUint8));
  }
  View LateZeroPoint() {
    return *builder_.AsUnsigned(lowering_.Get(node_.input(kInputZero))).Reshaped({});
  }

  // Surrounds the input with its zero point, and takes the padding out of the window.
  View Padded(const View& input, Window& window) {
    const int rank = input.format.rank();
    Shape pads(2 * rank);
    for (int i = 0; i < window.rank(); ++i) {
      pads[1 + i] = std::exchange(window.pads_begin[i], 0);
      pads[rank + 1 + i] = std::exchange(window.pads_end[i], 0);
      window.input[i] += pads[1 + i] + pads[rank + 1 + i];
    }
    if (std::ranges::max(pads) == 0) return input;
    const std::vector<Tensor> known = {{}, MakeVector(pads)};
    const Shape order = ChannelsLastOrder(rank);
    const View padded = builder_.AddPortable(
        "Pad", {input.Transposed(order), builder_.AddConstant(known[1]), LateZeroPoint()}, 1,
        known)[0];
    return builder_.status().ok() ? padded.Transposed(InversePermutation(order)) : input;
  }

  // From a channels-last image to another.
  View Multiply(const View& input, const Window& window, int64_t groups) {
    Shape shape = {input.shape()[0], channels()};
    shape.insert(shape.end(), window.output.begin(), window.output.end());
    View sums = builder_.Allocate(Format::ChannelsLast(DType::kInt32, shape));
    int32_t zero_point = types_[kInput].dtype() == DType::kInt8 && !HasLateZeroPoint() ? 128 : 0;
    if (HasData(types_[kInputZero]))
      zero_point += static_cast<int32_t>(ToInts(types_[kInputZero])[0]);
    Shape zeros = ToInts(types_[kWeightZero]);
    if (zeros.empty()) zeros = {0};
    ConvSpec spec{.input = input.WithQuantization({{1}, {zero_point}}).format,
                  .output = sums.format,
                  .window = window,
                  .groups = groups,
                  .weights = types_[kWeights],
                  .weights_input_major = linear_,
                  .weight_quantization = {{1}, {zeros.begin(), zeros.end()}}};
    if (const Shape w = spec.weights.shape(); w.size() == 3)
      spec.weights = spec.weights.Reshaped({w[0], w[1], 1, w[2]});
    if (!builder_.status().ok()) return sums;
    builder_.AddStep(MakeKernel(spec, builder_.context()), {input, View()}, {sums},
                     spec.multiply_adds(), true);
    return HasLateZeroPoint() ? Corrected(sums, zeros) : sums;
  }

  // For each channel, less the weights' zero points, and repeated for `pixels` pixels.
  Tensor WeightSums(const Shape& zeros, int64_t pixels) const {
    const Tensor& weights = types_[kWeights];
    const int64_t depth = weights.size() / channels();
    const int64_t axis = linear_ ? 0 : 1;
    const Tensor matrix = linear_ ? weights : weights.Reshaped({channels(), depth});
    const Tensor totals =
        *builder_.context().weights->Get<Tensor>(matrix, absl::StrCat("sums along ", axis), [&] {
          return *Apply("ReduceSum", {Cast(matrix, DType::kInt64), MakeVector<int64_t>({axis})});
        });
    Tensor sums = Tensor::Uninitialized(DType::kInt32, {pixels, channels()});
    for (int64_t i = 0; i < sums.size(); ++i) {
      sums.data<int32_t>()[i] = static_cast<int32_t>(totals.data<int64_t>()[i % channels()] -
                                                     depth * zeros[i % std::ssize(zeros)]);
    }
    return sums;
  }

  View Corrected(const View& sums, const Shape& zeros) {
    // Whole lines of pixels make the subtraction's loops long.
    const Tensor weight_sums = WeightSums(zeros, sums.shape().back());
    const View zero = builder_.AddPortable(CastTo(DType::kInt32), {LateZeroPoint()})[0];
    const View excess = builder_.AddPortable("Mul", {builder_.AddConstant(weight_sums), zero})[0];
    const Shape order = ChannelsLastOrder(sums.format.rank());
    const View exact = builder_.AddPortable("Sub", {sums.Transposed(order), excess})[0];
    return builder_.status().ok() ? exact.Transposed(InversePermutation(order)) : sums;
  }

  Lowering& lowering_;
  PlanBuilder& builder_;
  const Node& node_;
  std::vector<Tensor> types_;
  const bool linear_;
};

// An operand less its zero point, in float32, with the rank of the product.
View CenteredFloats(Lowering& lowering, const Node& node, Operand operand, Operand zero_point) {
  PlanBuilder& builder = lowering.builder();
  View zero = lowering.Plain(node.input(zero_point));
  if (zero.defined()) zero = *zero.Reshaped({});
  const View view = builder.AddPortable(
      "DequantizeLinear",
      {lowering.Plain(node.input(operand)), builder.AddConstant(MakeScalar(1.0F)), zero})[0];
  Shape shape = view.shape();
  shape.insert(shape.begin(), lowering.ShapeOf(node.output()).size() - shape.size(), 1);
  return view.BroadcastTo(shape);
}

// A product of two run-time values, in pieces so short that float32 holds each sum exactly.
bool LowerInExactFloats(Lowering& lowering, const Node& node) {
  constexpr int64_t kPiece = (1 << 24) / (255 * 255);
  const std::vector<Tensor> operands = lowering.InputTypes(node);
  const Inputs types = operands;
  const int64_t depth = types[kInput].shape().back();
  if (types[kInput].rank() < 2 || types[kWeights].rank() < 2 || types[kInputZero].size() > 1 ||
      types[kWeightZero].size() > 1 || depth > kMaxExactDepth)
    return false;
  PlanBuilder& builder = lowering.builder();
  const View a = CenteredFloats(lowering, node, kInput, kInputZero);
  const View b = CenteredFloats(lowering, node, kWeights, kWeightZero);
  const Format format = Format::RowMajor(DType::kFloat32, lowering.ShapeOf(node.output()));
  View total;
  for (int64_t first = 0; first < depth && builder.status().ok(); first += kPiece) {
    const int64_t count = std::min(kPiece, depth - first);
    const View left = a.Sliced(format.rank() - 1, first, count);
    const View right = b.Sliced(format.rank() - 2, first, count);
    const View product = builder.Allocate(format);
    builder.Add(MatMulSpec{left.format, right.format, format}, {left, right}, {product},
                Product(format.shape) * count);
    const View sums = builder.AddPortable(CastTo(DType::kInt32), {product})[0];
    total = total.defined() ? builder.AddPortable("Add", {total, sums})[0] : sums;
  }
  if (builder.status().ok()) lowering.Define(node.output(), total);
  return true;
}

}  // namespace

bool LowerConvInteger(Lowering& lowering, const Node& node) {
  IntegerLayer layer(lowering, node);
  if (!layer.SuitsKernels()) return false;
  layer.LowerConvolution();
  return true;
}

bool LowerMatMulInteger(Lowering& lowering, const Node& node) {
  IntegerLayer layer(lowering, node);
  if (!layer.SuitsKernels()) return LowerInExactFloats(lowering, node);
  layer.LowerProduct();
  return true;
}

// In the layout that its input has, so that a chain of layers stays channels-last.
bool LowerDynamicQuantize(Lowering& lowering, const Node& node) {
  const View input = lowering.Plain(node.input(0));
  const Shape order = input.format.Order();
  std::vector<View> outputs =
      lowering.builder().AddPortable(node.op, {input.Transposed(order)}, node.outputs.size());
  if (!lowering.builder().status().ok()) return true;
  outputs[0] = outputs[0].Transposed(InversePermutation(order));
  for (size_t i = 0; i < outputs.size(); ++i) lowering.Define(node.outputs[i], outputs[i]);
  return true;
}

}  // namespace octet::internal
