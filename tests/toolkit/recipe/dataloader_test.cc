#include "toolkit/recipe/dataloader.h"

#include "tests/support/scratch_folder.h"
#include "toolkit/recipe/recipe.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kImage[] = "tests/toolkit/data/files/fixtures/images/plain.png";

Port Image(int64_t channels = 3) { return {"image", DType::kFloat32, Shape{-1, channels, -1, -1}}; }

class Loader : public testing::Test {
 protected:
  Loader() {
    for (const char* name : {"images/a/1.png", "images/b/2.png", "images/b/3.png"})
      folder_.Write(name, Must(ReadFile(kImage)));
  }

  // Paths start at the recipe's folder.
  Data Read(const std::string& keys, const std::string& more = "") {
    return Must(ReadRecipe(folder_.Write(
                    "r.yaml", "evaluation: {accuracy: {dataloader: {" + keys + "}}}\n" + more)))
        .eval_data;
  }
  absl::StatusOr<OpenedData> Open(const std::string& keys,
                                  const std::vector<Port>& inputs = {Image()}) {
    return OpenData(Read(keys), inputs);
  }
  Batch First(const std::string& keys, const std::vector<Port>& inputs = {Image()}) {
    return Must(Must(Open(keys, inputs)).dataset->Read(0));
  }

  ScratchFolder folder_;
};

TEST_F(Loader, TransformsBecomeStepsInOrder) {
  const std::pair<std::string, std::string> cases[] = {
      {"{Rescale: , Resize: {size: 8}, CenterCrop: {size: [4, 6]}, Normalize: {mean: [1], std: "
       "[2]}, Transpose: {perm: [2, 0, 1]}, Cast: , ToArray: }",
       "divide 255; resize 8 8 bilinear; crop 4 6; subtract 1; divide 2"},
      {"[{ToTensor: }, {Resize: {size: 4, interpolation: nearest}}, {Resize: {size: 2}}]",
       "divide 255; resize 4 4 nearest; resize 2 2 bilinear"},
      {"{ResizeWithAspectRatio: {height: 224, width: 224}}", "cover 256 256 bilinear"},
      {"{ResizeCropImagenet: {height: 7, width: 7, mean_value: [0.5]}}",
       "cover 256 256 bilinear; crop 7 7; divide 255; subtract 0.5; divide 0.229 0.224 0.225"},
      {"{ResizeCropImagenet: {height: 7, width: 7, mean_value: 123.68 116.78 103.94}}",
       "cover 256 256 bilinear; crop 7 7; subtract 123.68 116.78 103.94"},
      {"{BilinearImagenet: {height: 5, width: 6}}",
       "crop-share 0.875; resize 5 6 bilinear; divide 127.5; subtract 1"},
      {"{RandomResizedCrop: {size: 4}, RandomCrop: {size: 2}, RandomHorizontalFlip: , "
       "RandomVerticalFlip: }",
       "random-resized-crop 4 4 0.08 1 0.75 1.3333334 bilinear; random-crop 2 2; random-flip-x; "
       "random-flip-y"}};
  for (const auto& [transforms, record] : cases) {
    const OpenedData opened =
        Must(Open("dataset: {ImageFolder: {root: images}}, transform: " + transforms));
    EXPECT_EQ(opened.preprocess_record, "v1; " + record);
    EXPECT_TRUE(Identical(Must(opened.dataset->Read(0)).inputs[0],
                          Must(opened.dataset->Read(0)).inputs[0]));
  }
  const Data torch = Read("dataset: {path: images}, transform: {Resize: {size: 8}}",
                          "model: {framework: pytorch}");
  EXPECT_EQ(Must(OpenData(torch, std::vector{Image()})).preprocess_record,
            "v1; cover 8 8 bilinear");
}

TEST(RandomSteps, MovePixelsAndBoxesAlike) {
  std::set<double> corners;
  for (uint8_t first = 0; first < 40; ++first) {
    Picture picture{Tensor::Uninitialized(DType::kUint8, {4, 4, 1})};
    std::iota(picture.pixels.data<uint8_t>(), picture.pixels.data<uint8_t>() + 16, first);
    Must(ApplyTransforms(Must(ParseRecord("v1; random-flip-x; random-flip-y; random-crop 1 1")),
                         picture));
    const int origin = *picture.pixels.data<uint8_t>() - first;
    const int row = origin / 4;
    EXPECT_EQ((origin % 4 + 0.5) * picture.scale_x + picture.shift_x, 0.5);
    EXPECT_EQ((row + 0.5) * picture.scale_y + picture.shift_y, 0.5);
    corners.insert(picture.scale_x + 2 * picture.scale_y);
  }
  EXPECT_EQ(corners.size(), 4);
  EXPECT_EQ(ToRecord(WithoutRandomness(Must(ParseRecord("v1; random-flip-x; random-crop 1 2")))),
            "v1; crop 1 2");
}

TEST_F(Loader, ListsShiftLabelsAndDropTheLastBatch) {
  folder_.Write("list.txt", "a/1.png 5\nb/2.png 6\nb/3.png 7\n");
  const OpenedData opened =
      Must(Open("dataset: {ImagenetRaw: {data_path: images, image_list: list.txt}}, batch_size: 2, "
                "last_batch: discard, transform: {LabelShift: 1}"));
  EXPECT_EQ(opened.dataset->sample_count(), 2);
  EXPECT_EQ(opened.dataset->batch_count(), 1);
  EXPECT_THAT(ToInts(Must(opened.dataset->Read(0)).labels), ElementsAre(4, 5));
}

TEST_F(Loader, CocoImagesAreFilteredByTheirBoxes) {
  folder_.Write("images/boxes.json", R"({"categories": [{"id": 3}],
    "images": [{"id": 1, "file_name": "2.png", "width": 8, "height": 8}, {"id": 2, "file_name": "3.png", "width": 8, "height": 8}],
    "annotations": [{"image_id": 2, "category_id": 3, "bbox": [2, 2, 4, 4]}]})");
  const Batch batch = First(
      "dataset: {COCORaw: {root: images, img_dir: b, anno_dir: boxes.json}}, filter: "
      "{LabelBalance: {size: 1}}, transform: {Resize: {size: 4}}");
  EXPECT_THAT(ToFloats(batch.labels), testing::Pointwise(testing::FloatEq(), {0, 1, 1, 3, 3, 0}));
}

TEST_F(Loader, ReadsAndShufflesMnist) {
  std::string values(20, 0);
  std::iota(values.begin(), values.end(), 0);
  const std::string images = std::string("\0\0\x08\x03\0\0\0\x14\0\0\0\x01\0\0\0\x01", 16) + values;
  folder_.Write("mnist/t10k-images-idx3-ubyte", images);
  folder_.Write("mnist/t10k-labels-idx1-ubyte", std::string("\0\0\x08\x01\0\0\0\x14", 8) + values);
  const std::string keys = "dataset: {FashionMNIST: {root: mnist}}, batch_size: 20, shuffle: true";
  const Batch batch = First(keys, {Image(1)});
  EXPECT_EQ(ToInts(batch.inputs[0]), ToInts(batch.labels));
  EXPECT_FALSE(std::ranges::is_sorted(ToInts(batch.labels)));
  EXPECT_THAT(ToInts(batch.labels), testing::UnorderedElementsAreArray(values));
  folder_.Write("mnist/t10k-images-idx3-ubyte", images.substr(0, 20));
  EXPECT_THAT(Open(keys, {Image(1)}), FailsWith("is cut short"));
}

TEST_F(Loader, ReadsBothFormsOfCifar) {
  const std::string pixels = std::string(1024, 1) + std::string(1024, 2) + std::string(1024, 3);
  folder_.Write("binary/test_batch.bin", "\x07" + pixels);
  folder_.Write(
      "python/cifar-10-batches-py/test_batch",
      absl::StrCat("\x80\x02}q\x01(U\x04", "datacnumpy\nndarray\nK\x01T",
                   std::string("\0\x0c\0\0", 4), pixels, "U\x06labels]q\x02(K\x07", "eu."));
  for (const std::string root : {"binary", "python"}) {
    const Batch batch = First("dataset: {CIFAR10: {root: " + root + "}}");
    EXPECT_THAT(ToInts(batch.labels), ElementsAre(7));
    EXPECT_THAT(ToInts(batch.inputs[0]), testing::ElementsAreArray(pixels));
  }
}

TEST_F(Loader, PairsEachContentWithEachStyle) {
  Port style = Image();
  style.name = "style";
  const OpenedData opened =
      Must(Open("dataset: {style_transfer: {content_folder: images, style_folder: images/b, "
                "resize_shape: '6,6'}}",
                {Image(), style}));
  EXPECT_EQ(opened.dataset->sample_count(), 6);
  const Batch batch = Must(opened.dataset->Read(5));
  EXPECT_EQ(batch.inputs[1].shape(), (Shape{1, 3, 6, 6}));
  EXPECT_THAT(ToFloats(batch.inputs[0]), Each(testing::Le(1)));
}

TEST_F(Loader, DummySettingsAreOneOrOnePerInput) {
  const std::vector<Port> inputs = {{"x", DType::kFloat32, Shape{-1, 2}},
                                    {"ids", DType::kInt64, Shape{-1, 3}}};
  const Batch batch = First(
      "batch_size: 5, dataset: {dummy: {shape: [[5, 2], [5, 3]], low: [0, 4], high: 6, dtype: "
      "'float32, int64'}}",
      inputs);
  EXPECT_THAT(ToFloats(batch.inputs[0]),
              AllOf(testing::SizeIs(10), Each(AllOf(testing::Ge(0), testing::Lt(6)))));
  EXPECT_THAT(ToInts(batch.inputs[1]), AllOf(Contains(4), Contains(5), Each(testing::AnyOf(4, 5))));
  EXPECT_THAT(Open("dataset: {dummy: {shape: '5,2', low: [1, 2, 3]}}", inputs),
              FailsWith("`low` has 3 values"));
}

TEST_F(Loader, WhatIsLackingFailsByNameOnlyWhenNeeded) {
  Data data = Read("dataset: {ImageRecord: {root: x}}, transform: {ResizeWithRatio: {min_dim: 3}}");
  const std::vector inputs = {Image()};
  EXPECT_THAT(OpenData(data, inputs),
              FailsWith("r.yaml: line 1: ImageRecord: Octet lacks this dataset"));
  data.path = folder_.Path("images");
  EXPECT_THAT(OpenData(data, inputs),
              FailsWith("r.yaml: line 1: ResizeWithRatio: Octet lacks this transform"));
  data.preprocessing.preset = "unit";
  EXPECT_EQ(Must(OpenData(data, inputs)).preprocess_record, "v1; divide 255");

  const std::vector<float> pixels = {1, 2, 3};
  const Data arrays{.arrays = {{"image", TensorView(pixels.data(), {1, 3, 1, 1})}},
                    .loader = data.loader};
  EXPECT_THAT(Must(OpenData(arrays, inputs)).notes,
              ElementsAre(HasSubstr("transform is not used")));
}

}  // namespace
}  // namespace octet::internal
