// Seeded shapes that are large enough to be split into runs and among threads.
#include <algorithm>
#include <random>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/evaluate.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

// Four axes, of which one is long.
Shape RandomShape(std::mt19937& random) {
  Shape shape(4);
  for (int64_t& extent : shape) extent = 1 + random() % 4;
  shape[random() % 4] = 1000 + random() % 300;
  return shape;
}

Shape WithSomeOnes(std::mt19937& random, Shape shape) {
  for (int64_t& extent : shape) extent = random() % 2 == 0 ? 1 : extent;
  return shape;
}

// The element of a tensor of shape `small` that broadcasts to element `index` of `large`.
int64_t BroadcastSource(int64_t index, const Shape& large, const Shape& small) {
  int64_t source = 0;
  for (int64_t axis = 3, stride = 1; axis >= 0; stride *= small[axis], index /= large[axis--])
    source += index % large[axis] % small[axis] * stride;
  return source;
}

TEST(TensorOps, BroadcastLikeAPlainLoop) {
  std::mt19937 random(1);
  const ThreadScope threads(2);
  for (int trial = 0; trial < 20; ++trial) {
    const Shape shape = RandomShape(random);
    const Tensor a = RandomTensor(random, trial % 2 == 0 ? shape : WithSomeOnes(random, shape));
    const Tensor b = RandomTensor(random, WithSomeOnes(random, shape));
    Tensor expected(DType::kFloat32, Must(Broadcast(a.shape(), b.shape())));
    for (int64_t i = 0, count = expected.size(); i < count; ++i) {
      expected.data<float>()[i] = a.data<float>()[BroadcastSource(i, expected.shape(), a.shape())] -
                                  b.data<float>()[BroadcastSource(i, expected.shape(), b.shape())];
    }
    EXPECT_TRUE(Identical(Must(Apply("Sub", {a, b})), expected)) << Describe(a) << Describe(b);
    EXPECT_TRUE(Identical(Must(Apply("Where", {Must(Apply("Less", {a, b})), b, a})),
                          Must(Apply("Max", {a, b}))));
  }
}

TEST(TensorOps, ReduceLikeAPlainLoop) {
  std::mt19937 random(2);
  const ThreadScope threads(2);
  for (int trial = 0; trial < 20; ++trial) {
    const Tensor x = RandomTensor(random, RandomShape(random));
    Tensor sums(DType::kFloat64, WithSomeOnes(random, x.shape()));
    for (int64_t i = 0, count = x.size(); i < count; ++i)
      sums.data<double>()[BroadcastSource(i, x.shape(), sums.shape())] += x.data<float>()[i];
    Shape axes;
    for (int axis = 0; axis < 4; ++axis) {
      if (sums.shape()[axis] == 1) axes.push_back(axis);
    }
    const Operator sum("ReduceSum", {{"noop_with_empty_axes", int64_t{1}}});
    EXPECT_TRUE(AllClose(Must(Apply(sum, {x, MakeVector(axes)})), Cast(sums, DType::kFloat32)));
  }
}

TEST(TensorOps, TransposeAndGatherAreUndoneByTheirInverses) {
  std::mt19937 random(3);
  const ThreadScope threads(2);
  for (DType dtype : {DType::kUint8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    const Tensor x = RandomTensor(random, RandomShape(random), 0, 255, dtype);
    Shape order = {0, 1, 2, 3};
    std::ranges::shuffle(order, random);
    const Tensor moved = Must(Apply({"Transpose", {{"perm", order}}}, {x}));
    EXPECT_TRUE(
        Identical(Must(Apply({"Transpose", {{"perm", InversePermutation(order)}}}, {moved})), x));

    const Tensor axis = MakeVector<int64_t>({order[0]});
    const Tensor back = MakeScalar<int64_t>(-1);
    const Tensor end = MakeScalar(-1 - x.shape()[order[0]]);
    const Tensor reversed = Must(Apply("Slice", {x, back, end, axis, back}));
    const Tensor indices = Must(Apply("Range", {back, end, back}));
    EXPECT_TRUE(Identical(Must(Apply({"Gather", {{"axis", order[0]}}}, {reversed, indices})), x));
  }
}

TEST(TensorOps, VectorizedFunctionsMatchFloat64AtEveryPosition) {
  std::mt19937 random(4);
  const Tensor x = RandomTensor(random, {1003}, -20, 20);
  for (const char* type :
       {"Abs", "Cos", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Neg",
        "Reciprocal", "Relu", "Sigmoid", "Sin", "Sqrt", "Swish", "Tanh"}) {
    const Tensor y = Must(Apply(type, {x}));
    const Tensor exact = Must(Apply(type, {Cast(x, DType::kFloat64)}));
    EXPECT_TRUE(AllClose(y, Cast(exact, DType::kFloat32), 1e-6, 1e-6)) << type;
    const Tensor alone = Must(Apply(type, {MakeScalar(x.data<float>()[5])}));
    EXPECT_TRUE(AllClose(alone, MakeScalar(y.data<float>()[5]), 0, 0)) << type;
  }
}

}  // namespace
}  // namespace octet::internal
