// Convolution and pooling against naive loops.
#include <algorithm>
#include <random>

#include "graph/ops/conv.h"
#include "graph/ops/pool.h"
#include "kernels/parallel.h"
#include "kernels/portable/evaluate.h"
#include "kernels/portable/layer_support.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

int64_t Pick(std::mt19937& random, int low, int high) { return low + random() % (high - low + 1); }

struct Case {
  Operator op;
  Shape input;
  Shape kernel;
};

Case RandomCase(std::mt19937& random, const char* type, int64_t channels) {
  Case test{type, {Pick(random, 1, 2), channels}};
  Shape strides;
  Shape dilations;
  Shape pads;
  for (int64_t i = Pick(random, 1, 3); i > 0; --i) {
    test.input.push_back(Pick(random, 5, 6));
    test.kernel.push_back(Pick(random, 2, 3));
    strides.push_back(Pick(random, 1, 3));
    dilations.push_back(Pick(random, 1, 2));
    pads.insert(pads.end(), {Pick(random, 0, 1), Pick(random, 0, 1)});
  }
  test.op.Set("strides", strides).Set("dilations", dilations).Set("pads", pads);
  test.op.Set("kernel_shape", test.kernel);
  return test;
}

Shape WeightShape(int64_t filters, int64_t channels, Shape kernel) {
  kernel.insert(kernel.begin(), {filters, channels});
  return kernel;
}

// For one output position, each tap's offset into the input plane; -1 in the padding.
Shape NaiveTaps(const Window& window, const Shape& position) {
  Shape offsets;
  Shape tap(window.rank());
  do {
    int64_t offset = 0;
    bool inside = true;
    for (int i = 0; i < window.rank(); ++i) {
      const int64_t at =
          position[i] * window.strides[i] - window.pads_begin[i] + tap[i] * window.dilations[i];
      inside &= at >= 0 && at < window.input[i];
      offset = offset * window.input[i] + at;
    }
    offsets.push_back(inside ? offset : -1);
  } while (Advance(tap, window.kernel));
  return offsets;
}

Tensor NaiveConv(const Operator& op, const Tensor& x, const Tensor& w) {
  const Window window = Must(ParseConvWindow(op, std::vector{x, w}));
  const int64_t filters = w.shape()[0];
  const int64_t channels = w.shape()[1];
  const int64_t plane = Product(window.input);
  Tensor y(DType::kFloat32, WeightShape(x.shape()[0], filters, window.output));
  Shape position(window.rank());
  for (int64_t i = 0; i < Product(window.output); ++i, Advance(position, window.output)) {
    const Shape taps = NaiveTaps(window, position);
    for (int64_t row = 0; row < Product(y.shape(), 0, 2); ++row) {
      const int64_t first = row / (filters / op.Int("group")) * channels;
      const float* weight = w.data<float>() + row % filters * Product(w.shape(), 1);
      float& sum = y.data<float>()[row * Product(window.output) + i];
      for (int64_t c = first; c < first + channels; ++c) {
        for (int64_t tap : taps)
          sum += *weight++ * (tap < 0 ? 0 : x.data<float>()[c * plane + tap]);
      }
    }
  }
  return y;
}

double Dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.data<float>(), a.data<float>() + a.size(), b.data<float>(), 0.0);
}

TEST(Conv, MatchesNaiveLoopsInFloatAndInteger) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t groups = Pick(random, 1, 3);
    Case test = RandomCase(random, "Conv", 2 * groups);
    test.op.Set("group", groups);
    const Tensor x = RandomTensor(random, test.input, 0, 255, DType::kUint8);
    const Tensor w =
        RandomTensor(random, WeightShape(3 * groups, 2, test.kernel), -128, 127, DType::kInt8);
    Tensor centered = Cast(x, DType::kFloat32);
    for (float& value : centered.values<float>()) value -= 7;
    const Tensor expected = NaiveConv(test.op, centered, Cast(w, DType::kFloat32));
    EXPECT_TRUE(
        AllClose(Must(Apply(test.op, {centered, Cast(w, DType::kFloat32)})), expected, 0, 0));
    test.op.type = "ConvInteger";
    EXPECT_TRUE(AllClose(Must(Apply(test.op, {x, w, MakeScalar<uint8_t>(7)})),
                         Cast(expected, DType::kInt32), 0, 0));
  }
}

TEST(Conv, SpansTilesAndIgnoresTheThreadCount) {
  std::mt19937 random(2);
  const Operator op = Operator("Conv").Set("group", 2).Set("pads", Shape{1, 1, 1, 1});
  const Tensor x = RandomTensor(random, {2, 4, 37, 41});
  const Tensor w = RandomTensor(random, {4, 2, 3, 3});
  const Tensor serial = Must(Apply(op, {x, w}));
  EXPECT_TRUE(AllClose(serial, NaiveConv(op, x, w)));
  const ThreadScope threads(3);
  EXPECT_TRUE(Identical(Must(Apply(op, {x, w})), serial));
}

TEST(ConvTranspose, IsTheAdjointOfConv) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t groups = Pick(random, 1, 2);
    Case test = RandomCase(random, "ConvTranspose", 3 * groups);
    test.op.Set("group", groups);
    const Tensor x = RandomTensor(random, test.input);
    const Tensor w = RandomTensor(random, WeightShape(3 * groups, 2, test.kernel));
    const Tensor y = Must(Apply(test.op, {x, w}));
    const Tensor probe = RandomTensor(random, y.shape());
    test.op.type = "Conv";
    EXPECT_NEAR(Dot(y, probe), Dot(x, Must(Apply(test.op, {probe, w}))), 1e-3);
  }
}

TEST(Pool, MatchesNaiveLoops) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 30; ++trial) {
    Case test = RandomCase(random, "MaxPool", Pick(random, 1, 20));
    test.op.Set("ceil_mode", trial % 2);
    const Tensor x = RandomTensor(random, test.input);
    const std::vector<Tensor> maxima = Must(Evaluate(test.op, std::vector{x}, 2));
    test.op.type = "AveragePool";
    const Tensor means = Must(Apply(test.op, {x}));
    const Window window = Must(ParsePoolWindow(test.op, x.shape()));
    Shape position(window.rank());
    for (int64_t i = 0; i < means.size(); ++i, Advance(position, window.output)) {
      const float* plane = x.data<float>() + i / Product(window.output) * Product(window.input);
      std::vector<float> seen;
      for (int64_t tap : NaiveTaps(window, position)) {
        if (tap >= 0) seen.push_back(plane[tap]);
      }
      ASSERT_EQ(maxima[0].data<float>()[i], std::ranges::max(seen));
      ASSERT_EQ(x.data<float>()[maxima[1].data<int64_t>()[i]], std::ranges::max(seen));
      ASSERT_NEAR(means.data<float>()[i], std::reduce(seen.begin(), seen.end()) / seen.size(),
                  1e-6);
    }
  }
}

}  // namespace
}  // namespace octet::internal
