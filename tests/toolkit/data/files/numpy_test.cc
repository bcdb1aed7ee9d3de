#include <numeric>

#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"
#include "tests/toolkit/data/files/fixtures.h"
#include "toolkit/data/numpy/npy.h"
#include "toolkit/data/numpy/reader.h"
#include "toolkit/data/numpy/writer.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;

TEST(Numpy, ReadsRowsOfEveryLayoutInAnyOrder) {
  for (const char* name :
       {"float64.npy", "float16.npy", "big_endian.npy", "fortran.npy", "version2.npy", "stored.npz",
        "compressed.npz", "compressed_fortran.npz"}) {
    SCOPED_TRACE(name);
    const Array array = Must(OpenNumpyFile(Fixture(name)))[0];
    ASSERT_THAT(array.shape, ElementsAre(4, 3, 2));
    for (int first : {2, 0, 1}) {
      std::vector<float> expected(12);
      std::iota(expected.begin(), expected.end(), 6 * first);
      EXPECT_EQ(ToFloats(Must(array.read_rows(first, 2))), expected);
    }
  }
}

TEST(Numpy, RefusesOtherThanRealNumbersOnlyWhenTheyAreRead) {
  EXPECT_THAT(Must(OpenNumpyFile(Fixture("complex.npy")))[0].ReadAll(), FailsWith("<c8"));
  EXPECT_THAT(Must(OpenNumpyFile(Fixture("objects.npy")))[0].ReadAll(), FailsWith("|O"));
  EXPECT_THAT(Must(OpenNumpyFile(Fixture("stored.npz")))[2].ReadAll(), FailsWith("'names'"));
}

TEST(Numpy, RefusesEveryTruncation) {
  const ScratchFolder folder;
  for (const char* name : {"float64.npy", "compressed.npz"}) {
    const std::string bytes = FixtureBytes(name);
    for (size_t size = 0; size < bytes.size(); size += 7) {
      EXPECT_THAT(OpenNumpyFile(folder.Write(name, bytes.substr(0, size))), FailsWith(name))
          << size;
    }
  }
}

TEST(Numpy, NoticesAChangedValueInAnArchive) {
  std::string bytes = FixtureBytes("stored.npz");
  bytes[bytes.find(kNpyMagic) + 140] ^= 1;
  EXPECT_THAT(OpenNumpyFile(ScratchFolder().Write("d.npz", bytes)),
              AllOf(FailsWith("d.npz"), FailsWith("CRC")));
}

TEST(Numpy, RefusesSizesThatTheFileCannotHold) {
  const ScratchFolder folder;
  const std::string header = Must(NpyHeader(DType::kFloat32, {int64_t{1} << 62, 4}));
  EXPECT_THAT(OpenNumpyFile(folder.Write("d.npy", header)), FailsWith("cut short"));
  std::string archive = FixtureBytes("compressed.npz");
  archive.replace(archive.find("PK\x01\x02") + 24, 4, "\xf0\xff\xff\x7f");
  EXPECT_THAT(OpenNumpyFile(folder.Write("d.npz", archive)), FailsWith("over the limit"));
}

TEST(Numpy, WritesWhatNumpyWrites) {
  const std::string path = ScratchFolder().Path("d.npy");
  Must(WriteNpy(path, Must(OpenNumpyFile(Fixture("float64.npy")))[0]));
  EXPECT_EQ(Must(ReadFile(path)), FixtureBytes("float64.npy"));
}

TEST(Numpy, ReadsBackItsOwnZip64Archive) {
  std::mt19937 random(1);
  const std::vector<Tensor> tensors = {RandomTensor(random, {3, 400'000}), MakeScalar(true),
                                       Tensor(DType::kInt64, {0, 2})};
  const std::string path = ScratchFolder().Path("d.npz");
  Must(WriteNpz(path, {{ArrayOf("a/b:0", tensors[0]), ArrayOf("größe", tensors[1]),
                        ArrayOf("none", tensors[2])}}));
  const std::vector<Array> arrays = Must(OpenNumpyFile(path));
  ASSERT_EQ(arrays.size(), 3);
  EXPECT_EQ(arrays[0].name, "a/b:0");
  EXPECT_EQ(arrays[1].name, "größe");
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Identical(Must(arrays[i].ReadAll()), tensors[i])) << i;
}

}  // namespace
}  // namespace octet::internal
