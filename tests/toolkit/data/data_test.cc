#include <numeric>

#include "quant/comparison/fidelity.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"
#include "toolkit/data/array_dataset.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;

Port Input(std::string name, Shape shape, DType dtype = DType::kFloat32) {
  return {std::move(name), dtype, std::move(shape)};
}

Array Counting(std::string name, const Shape& shape) {
  std::vector<float> values(Product(shape));
  std::iota(values.begin(), values.end(), 0);
  return ArrayOf(std::move(name), MakeTensor(shape, values));
}

auto Open(const std::vector<Port>& inputs, std::vector<Array> arrays, BatchOptions options = {}) {
  return MakeArrayDataset(inputs, std::move(arrays), options, "d.npz");
}

TEST(ArrayDataset, RegroupsToAFixedBatchAndMarksThePadding) {
  const auto data =
      Must(Open({Input("x", {4, 1})}, {Counting("a", {10, 1}), Counting("labels", {10})}));
  ASSERT_EQ(data->batch_count(), 3);
  const Batch last = Must(data->Read(2));
  EXPECT_EQ(last.first_sample, 8);
  EXPECT_EQ(last.padding, 2);
  EXPECT_THAT(ToFloats(last.inputs[0]), ElementsAre(8, 9, 9, 9));
  EXPECT_THAT(ToFloats(last.labels), ElementsAre(8, 9));
  EXPECT_THAT(ToFloats(WithoutPadding(last.inputs[0], last)), ElementsAre(8, 9));
}

TEST(ArrayDataset, UsesExactlyTheSamplesAskedFor) {
  const auto data = Must(Open({Input("x", {-1, 1})}, {Counting("x", {10, 1})}, {7, 3}));
  EXPECT_EQ(data->sample_count(), 7);
  EXPECT_THAT(ToFloats(Must(data->Read(2)).inputs[0]), ElementsAre(6));
  EXPECT_THAT(data->Read(3), FailsWith("no batch 3"));
}

TEST(ArrayDataset, TakesScalarsAndInputsWhoseFirstAxisIsNotTheBatch) {
  const std::vector<Port> inputs = {Input("x", {-1, 3}), Input("state", {2, -1, 1}),
                                    Input("rate", {})};
  const auto whole = Must(
      Open(inputs, {Counting("x", {5, 3}), Counting("state", {2, 5, 1}), Counting("rate", {})}));
  EXPECT_EQ(whole->batch_count(), 1);
  EXPECT_THAT(Must(whole->Read(0)).inputs[0].shape(), ElementsAre(5, 3));

  const auto stacked = Must(
      Open(inputs, {Counting("x", {5, 3}), Counting("state", {5, 2, 1, 1}), Counting("rate", {})}));
  ASSERT_EQ(stacked->batch_count(), 5);
  const Batch batch = Must(stacked->Read(4));
  EXPECT_TRUE(AllClose(batch.inputs[1], MakeTensor<float>({2, 1, 1}, {8, 9})));
  EXPECT_EQ(batch.inputs[2].rank(), 0);
}

TEST(ArrayDataset, NamesTheFileAndTheFault) {
  const Port x = Input("x", {1, 3, 8, 8});
  EXPECT_THAT(
      Open({x}, {Counting("x", {2, 8, 8, 3})}),
      AllOf(FailsWith("d.npz"), FailsWith("[2,8,8,3]"), FailsWith("[1,3,8,8]"), FailsWith("NHWC")));
  EXPECT_THAT(Open({x}, {Counting("x", {0, 3, 8, 8})}), FailsWith("no samples"));
  EXPECT_THAT(Open({x}, {Counting("a", {1}), Counting("b", {1})}),
              FailsWith("no array for input 'x'"));
  EXPECT_THAT(Open({x}, {Counting("x", {2, 3, 8, 8}), Counting("labels", {3})}),
              FailsWith("3 labels"));
  EXPECT_THAT(Open({Input("a", {1}), Input("b", {1})}, {Counting("a", {4}), Counting("b", {3})}),
              FailsWith("has 3 samples, but another has 4"));
}

TEST(Inputs, ConvertOnlyWhereValuesSurvive) {
  const Port bytes = Input("x", {-1}, DType::kUint8);
  EXPECT_THAT(ToInts(Must(ConvertForInput(bytes, MakeVector<double>({0, 255})))),
              ElementsAre(0, 255));
  EXPECT_THAT(ConvertForInput(bytes, MakeVector<float>({0.5})), FailsWith("0.5"));
  EXPECT_THAT(ConvertForInput(bytes, MakeVector<int64_t>({256})), FailsWith("256"));
  EXPECT_THAT(ToFloats(Must(ConvertForInput(Input("x", {1}), MakeVector<double>({0.1})))),
              ElementsAre(0.1F));
  EXPECT_THAT(ConvertForInput(Input("x", {1}), MakeVector<double>({1e300})),
              FailsWith("cannot hold"));
}

TEST(Inputs, RefuseDataThatIsAllNanButNotSomeNan) {
  const std::vector<Port> inputs = {Input("x", {1})};
  const auto check = [&](const std::vector<float>& values) {
    return CheckHasNumbers(*Must(MakeTensorDataset(inputs, {{MakeVector(values)}})), inputs, "d");
  };
  EXPECT_THAT(check({NAN, NAN}), FailsWith("is NaN"));
  EXPECT_TRUE(check({NAN, 1}).ok());
}

TEST(Fidelity, SumsOverEverythingAdded) {
  Fidelity fidelity;
  fidelity.Add(MakeVector<float>({3, NAN}), MakeVector<float>({3, 1}));
  EXPECT_EQ(fidelity.sqnr_db(), INFINITY);
  fidelity.Add(MakeVector<float>({4}), MakeVector<float>({4.5}));
  EXPECT_NEAR(fidelity.sqnr_db(), 20, 1e-9);
  EXPECT_NEAR(fidelity.cosine(), 27 / (5 * std::sqrt(29.25)), 1e-9);
  fidelity.Add(MakeVector<float>({1}), MakeVector<float>({NAN}));
  EXPECT_EQ(fidelity.sqnr_db(), -INFINITY);
  EXPECT_EQ(fidelity.cosine(), 0);
}

}  // namespace
}  // namespace octet::internal
