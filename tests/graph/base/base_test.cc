#include <filesystem>

#include "graph/base/files.h"
#include "graph/base/rounding.h"
#include "graph/base/tensor.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

TEST(Rounding, GoesHalfToEvenThenSaturates) {
  EXPECT_EQ(RoundAndSaturate(0.5F, 1, 0, 255), 1);
  EXPECT_EQ(RoundAndSaturate(1.5F, 1, 0, 255), 3);
  EXPECT_EQ(RoundAndSaturate(-2.5F, 0, -128, 127), -2);
  EXPECT_EQ(RoundAndSaturate(1e30F, 0, 0, 255), 255);
  EXPECT_EQ(RoundAndSaturate(NAN, 7, 0, 255), 0);
}

TEST(Rounding, BFloat16GoesToNearestEven) {
  EXPECT_EQ(BFloat16ToFloat(FloatToBFloat16(257)), 256);
  EXPECT_EQ(BFloat16ToFloat(FloatToBFloat16(259)), 260);
  EXPECT_TRUE(std::isnan(BFloat16ToFloat(FloatToBFloat16(NAN))));
}

TEST(Shapes, RefuseOverflowAlsoWhenEmpty) {
  EXPECT_THAT(CheckShape(DType::kFloat32, {int64_t{1} << 40, int64_t{1} << 40}),
              FailsWith("limit"));
  EXPECT_THAT(CheckShape(DType::kFloat32, {0, int64_t{1} << 62}), FailsWith("limit"));
  EXPECT_THAT(CheckShape(DType::kFloat32, {2, -1}), FailsWith("negative"));
  EXPECT_EQ(Must(Broadcast({3, 1}, {0})), (Shape{3, 0}));
}

TEST(Files, AppearOnlyAtCommit) {
  const std::string folder = testing::TempDir() + "/atomic";
  std::filesystem::create_directory(folder);
  const std::string path = folder + "/out";
  Must(WriteFile(path, "old"));
  Must(Must(AtomicFile::Create(path))->Append("abandoned"));
  EXPECT_EQ(Must(ReadFile(path)), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST(Files, NameTheCause) {
  const std::string path = testing::TempDir() + "/pointer.onnx";
  Must(WriteFile(path, "version https://git-lfs.github.com/spec/v1\n"));
  EXPECT_THAT(ReadFile(path), FailsWith("git lfs pull"));
  EXPECT_THAT(ReadFile(testing::TempDir()), FailsWith("folder"));
  EXPECT_THAT(WriteFile("/dev/full", "x"), FailsWith("free some space"));
}

}  // namespace
}  // namespace octet::internal
