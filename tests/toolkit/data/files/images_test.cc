#include "tests/support/tensors.h"
#include "tests/toolkit/data/files/fixtures.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/data/numpy/reader.h"

namespace octet::internal {
namespace {

using testing::ElementsAre;

TEST(Images, DecodeAsInPillow) {
  const std::vector<Array> expected = Must(OpenNumpyFile(Fixture("decoded.npz")));
  ASSERT_EQ(expected.size(), 30);
  for (const Array& array : expected) {
    EXPECT_TRUE(AllClose(Must(DecodeImage(FixtureBytes("images/" + array.name))),
                         Must(array.ReadAll()), 0, 0))
        << array.name;
  }
}

TEST(Images, TransformAsInPillow) {
  const Tensor photo = Must(DecodeImage(FixtureBytes("images/plain.png")));
  const std::vector<Array> expected = Must(OpenNumpyFile(Fixture("transformed.npz")));
  ASSERT_EQ(expected.size(), 17);
  for (const Array& array : expected) {
    Picture picture{photo};
    Must(ApplyTransforms(Must(ParseRecord(array.name)), picture));
    EXPECT_TRUE(AllClose(picture.pixels, Must(array.ReadAll()), 0, 1e-6)) << array.name;
  }
}

TEST(Images, NearestPicksThePixelsThatPillowDoes) {
  for (const Array& array : Must(OpenNumpyFile(Fixture("nearest.npz")))) {
    std::vector<int64_t> columns;
    std::vector<int64_t> picked;
    for (int64_t before = 1; before <= 40; ++before) {
      columns.push_back(before - 1);
      const Tensor row = Cast(MakeTensor({1, before, 1}, columns), array.dtype);
      for (int64_t after = 1; after <= 40; ++after)
        std::ranges::copy(ToInts(Must(ResizeImage(row, 1, after, ResizeFilter::kNearest))),
                          std::back_inserter(picked));
    }
    EXPECT_TRUE(picked == ToInts(Must(array.ReadAll()))) << array.name;
  }
}

TEST(Images, SixteenBitsKeepTheirCountsOrScaleByTheirOwnWhite) {
  const auto prepared = [](const std::string& record) {
    Picture picture{MakeTensor<uint16_t>({1, 2, 3}, {300, 300, 300, 65535, 65535, 65535})};
    Must(ApplyTransforms(Must(ParseRecord("v1; grey; " + record)), picture));
    return ToFloats(picture.pixels);
  };
  EXPECT_THAT(prepared("pad 1 3 114; subtract 100"), ElementsAre(200, 65435, 14));
  EXPECT_THAT(prepared("resize 1 1 bilinear"), ElementsAre(32918));
  EXPECT_THAT(prepared("pad 1 3 51; divide 255"), ElementsAre(300 / 65535.0F, 1, 0.2F));
}

TEST(Images, RefuseTruncationAndSurviveDamage) {
  std::mt19937 random(1);
  for (const char* name :
       {"turned6.jpg", "progressive.JPG", "turned.png", "lossy.webp", "palette.bmp"}) {
    const std::string bytes = FixtureBytes(std::string("images/") + name);
    for (size_t size = 0; size + 40 < bytes.size(); size += 11) {
      EXPECT_FALSE(DecodeImage(bytes.substr(0, size)).ok()) << name << " cut to " << size;
    }
    for (int trial = 0; trial < 100; ++trial) {
      std::string damaged = bytes;
      damaged[random() % damaged.size()] ^= static_cast<char>(1 << random() % 8);
      const auto image = DecodeImage(damaged);
      EXPECT_TRUE(!image.ok() || image->shape()[2] == 3) << name;
    }
  }
}

TEST(Images, AHarmlessJpegWarningHidesNoDamage) {
  std::string bytes = FixtureBytes("images/plain.jpg");
  const Tensor expected = Must(DecodeImage(bytes));
  bytes.insert(bytes.find("\xff\xdb"), "stray");
  EXPECT_TRUE(Identical(Must(DecodeImage(bytes)), expected));
  EXPECT_THAT(DecodeImage(bytes.substr(0, bytes.size() - 30)), FailsWith("Premature end"));
}

TEST(Images, RefuseSizesOverTheLimit) {
  std::string bytes = FixtureBytes("images/plain.bmp");
  bytes[21] = bytes[25] = 0x7f;
  EXPECT_THAT(DecodeImage(bytes), FailsWith("over the limit"));
}

absl::StatusOr<std::string> RecordFor(const Preprocessing& settings, Shape shape,
                                      DType dtype = DType::kFloat32) {
  OCTET_ASSIGN_OR_RETURN(const Transforms steps,
                         ResolvePreprocessing(settings, {"x", dtype, std::move(shape)}));
  EXPECT_EQ(ToRecord(Must(ParseRecord(ToRecord(steps)))), ToRecord(steps));
  return ToRecord(steps);
}

TEST(Preprocessing, TakesSizeAndLayoutFromTheModel) {
  const std::string imagenet =
      "v1; cover 256 256 bilinear; crop 224 224; divide 255; subtract 0.485 0.456 0.406; divide "
      "0.229 0.224 0.225";
  EXPECT_EQ(Must(RecordFor({"imagenet"}, {1, 3, 224, 224})), imagenet);
  EXPECT_EQ(Must(RecordFor({"imagenet"}, {-1, 3, -1, -1})), imagenet);
  EXPECT_EQ(Must(RecordFor({"signed"}, {1, 48, 192, 3})),
            "v1; resize 48 192 bilinear; divide 255; subtract 0.5; divide 0.5");
  EXPECT_EQ(Must(RecordFor({"unit"}, {-1, 1, -1, -1})), "v1; grey; divide 255");
  EXPECT_EQ(Must(RecordFor({.preset = "raw",
                            .resize = {32, 64},
                            .interpolation = "bicubic",
                            .mean = {127},
                            .std = {128}},
                           {1, 3, -1, -1})),
            "v1; resize 32 64 bicubic; subtract 127; divide 128");
  EXPECT_EQ(Must(RecordFor({.preset = "raw", .resize = {256}}, {1, 224, 224, 3}, DType::kUint8)),
            "v1; cover 256 256 bilinear; crop 224 224");
  EXPECT_EQ(Must(RecordFor({.preset = "raw", .letterbox = Letterbox::kTopLeft, .bgr = true},
                           {1, 3, 416, 416})),
            "v1; fit 416 416 bilinear; pad 416 416 114; bgr");
}

TEST(Preprocessing, IsNeverGuessed) {
  const Shape shape = {1, 3, 8, 8};
  EXPECT_THAT(RecordFor({}, shape), FailsWith("--preprocess"));
  EXPECT_THAT(RecordFor({.bgr = true}, shape), FailsWith("--preprocess"));
  EXPECT_THAT(RecordFor({.preset = "unit", .mean = {127}}, shape), FailsWith("--preprocess raw"));
  EXPECT_THAT(RecordFor({"unit"}, shape, DType::kUint8), FailsWith("--preprocess raw"));
  EXPECT_THAT(RecordFor({"imagenet"}, {1, 1, 8, 8}), FailsWith("has 1 channels"));
  EXPECT_THAT(RecordFor({"unit"}, {1, 128}), FailsWith("not an image"));
  EXPECT_THAT(RecordFor({.preset = "raw", .letterbox = Letterbox::kCenter}, {1, 3, -1, -1}),
              FailsWith("--resize"));
}

TEST(Preprocessing, RefusesBadRecords) {
  EXPECT_THAT(ParseRecord("v2; bgr"), FailsWith("version"));
  EXPECT_THAT(ParseRecord("v1; blur 3"), FailsWith("no preprocessing step 'blur'"));
  for (const char* step :
       {"crop 8", "crop 0 8", "resize 1e9 8", "divide 0", "subtract nan", "bgr 1"}) {
    EXPECT_THAT(ParseRecord(absl::StrCat("v1; ", step)), FailsWith("not valid")) << step;
  }
}

TEST(Preprocessing, OrdersPixelsAsTheModelDoes) {
  const Tensor pixels = MakeTensor<uint8_t>({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  const auto arranged = [&](Shape shape) {
    return ToModelLayout(pixels, Must(LayoutOf({"x", DType::kUint8, std::move(shape)})));
  };
  EXPECT_TRUE(
      Identical(arranged({-1, 3, 1, 2}), MakeTensor<uint8_t>({1, 3, 1, 2}, {1, 4, 2, 5, 3, 6})));
  EXPECT_TRUE(Identical(arranged({-1, -1, -1, 3}), pixels.Reshaped({1, 1, 2, 3})));
  EXPECT_THAT(arranged({3, -1, -1}).shape(), ElementsAre(3, 1, 2));
}

}  // namespace
}  // namespace octet::internal
