// Random chains of layout changes, quantizers and kernels give what they give node by node.
#include <algorithm>
#include <random>

#include "graph/ir/builder.h"
#include "kernels/format.h"
#include "tests/engine/harness.h"

namespace octet::internal {
namespace {

// All numbers are small multiples of powers of two, so every order of summing gives the same bits.
class RandomGraph {
 public:
  explicit RandomGraph(int seed) : random_(seed), builder_(graph_, names_) {
    const Shape shape = {Pick(1, 2), 4 * Pick(1, 2), 2 * Pick(1, 3), 2 * Pick(1, 3)};
    graph_.inputs = {{names_.Take("x"), DType::kFloat32, shape}};
    shapes_["x"] = shape;
    values_ = {Quantized("x")};
    for (int i = 0; i < 12; ++i) values_.push_back(Grow(Recent()));
    graph_.outputs = {{values_.back(), DType::kFloat32}};
  }

  const Graph& graph() const { return graph_; }

 private:
  int64_t Pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  std::string Recent() {
    return values_[std::max<int64_t>(std::ssize(values_) - Pick(1, 4) / 2 - Pick(0, 1), 1) - 1];
  }
  std::string Ints(const Shape& values) { return builder_.Constant("ints", MakeVector(values)); }

  std::string Add(const Operator& op, const std::vector<std::string>& inputs) {
    std::vector<Tensor> types;
    for (const std::string& input : inputs) {
      const Tensor* constant = graph_.Constant(input);
      types.push_back(constant != nullptr ? *constant
                      : input.empty()     ? Tensor()
                                          : Placeholder(DType::kFloat32, shapes_[input]));
    }
    std::string output = builder_.Add(op, inputs);
    shapes_[output] = Must(InferOutputs(op, types, 1))[0].shape();
    return output;
  }

  std::string Quantized(const std::string& value) {
    const int64_t channels = shapes_[value][1];
    const bool per_channel = Pick(0, 5) == 0;
    Tensor scale =
        RandomTensor(random_, per_channel ? Shape{channels} : Shape{}, 1, 2, DType::kInt32);
    scale = Cast(scale, DType::kFloat32);
    for (float& each : scale.values<float>()) each /= 8;
    const bool is_signed = Pick(0, 3) == 0;
    const Tensor zero_point =
        RandomTensor(random_, scale.shape(), is_signed ? 0 : 128, is_signed ? 0 : 128,
                     is_signed ? DType::kInt8 : DType::kUint8);
    const std::string scale_name = builder_.Constant("scale", scale);
    const std::string zero_name = builder_.Constant("zero", zero_point);
    std::string output = builder_.Add(
        "DequantizeLinear",
        {builder_.Add("QuantizeLinear", {value, scale_name, zero_name}), scale_name, zero_name});
    shapes_[output] = shapes_[value];
    return output;
  }

  std::string Convolved(const std::string& value) {
    const int64_t channels = shapes_[value][1];
    const bool depthwise = Pick(0, 2) == 0;
    const int64_t side = Pick(0, 1) * 2 + 1;
    const Shape shape = {depthwise || Pick(0, 1) == 0 ? channels : Pick(1, 9),
                         depthwise ? 1 : channels, side, side};
    const std::string weights =
        builder_.Add("DequantizeLinear",
                     {builder_.Constant("w", RandomTensor(random_, shape, -2, 2, DType::kInt8)),
                      builder_.Constant("ws", MakeScalar(0.25F))});
    shapes_[weights] = shape;
    return Add(
        {"Conv", {{"pads", Shape(4, side / 2)}, {"group", depthwise ? channels : int64_t{1}}}},
        {value, weights});
  }

  std::string OfSameShape(const std::string& value) {
    std::vector<std::string> candidates;
    std::ranges::copy_if(values_, std::back_inserter(candidates), [&](const std::string& other) {
      return shapes_[other] == shapes_[value];
    });
    return candidates.empty() ? value : candidates[Pick(0, std::ssize(candidates) - 1)];
  }

  std::string Grow(const std::string& value) {
    const Shape shape = shapes_[value];
    const int64_t axis = Pick(0, 1) == 0 ? 1 : Pick(0, 3);
    Shape order = RowMajorOrder(4);
    std::swap(order[axis], order[Pick(0, 3)]);
    const int64_t step = Pick(0, 2) == 0 ? -1 : Pick(1, 2);
    Shape pads(8, 0);
    pads[Pick(0, 7)] = 1;
    switch (Pick(0, 14)) {
      case 0:
        return Add({"Transpose", {{"perm", order}}}, {value});
      case 1:
        return Add("Reshape", {value, Ints(Permute(shape, order))});
      case 2:
        return Add("Slice", {value, Ints({Pick(0, shape[axis] - 1)}), Ints({step * 1000}),
                             Ints({axis}), Ints({step})});
      case 3:
        return Add({"Concat", {{"axis", axis}}}, {value, OfSameShape(value)});
      case 4:
        return Quantized(
            Add({"Concat", {{"axis", int64_t{1}}}}, {OfSameShape(value), Quantized(value)}));
      case 5:
        return Add("Pad", {value, Ints(pads)});
      case 6:
        return Add({"MaxPool", {{"kernel_shape", Shape{2, 2}}, {"pads", Shape{1, 0, 0, 1}}}},
                   {value});
      case 7:
        return Add("Relu", {Add("Sub", {value, OfSameShape(value)})});
      case 8:
        return Add("Max", {value, OfSameShape(value)});
      case 9:
        return Add("Resize", {value, "", "", Ints({shape[0], shape[1], shape[2] * 2, shape[3]})});
      case 10:
        return shape[1] % 4 == 0 ? Add({"DepthToSpace",
                                        {{"blocksize", int64_t{2}},
                                         {"mode", std::string(step < 0 ? "CRD" : "DCR")}}},
                                       {value})
                                 : value;
      case 11:
        return Quantized(value);
      case 12:
        return Quantized(Convolved(value));
      default: {
        const std::string layer = Convolved(Quantized(value));
        return Quantized(Add("Relu", {Add("Add", {layer, OfSameShape(layer)})}));
      }
    }
  }

  std::mt19937 random_;
  Graph graph_;
  NamePool names_;
  GraphBuilder builder_;
  std::vector<std::string> values_;
  std::map<std::string, Shape> shapes_;
};

TEST(RandomGraphs, MatchTheReferenceExactly) {
  for (int seed = 0; seed < 300; ++seed) {
    const Outcome outcome = RunBothWays(RandomGraph(seed).graph(), {.threads = 1 + seed % 2});
    ASSERT_TRUE(AllClose(outcome.actual, outcome.expected, 0, 0))
        << "seed " << seed << ": " << outcome.Steps();
  }
}

}  // namespace
}  // namespace octet::internal
