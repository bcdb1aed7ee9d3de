#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

TEST_F(Cli, WrongUsageExitsWithTwo) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "name a command"},
      {"frobnicate", "frobnicate"},
      {"run model.onnx --data test.npz", "--output"},
      {"calibrate model.onnx", "--data"},
      {"calibrate model.onnx --data test.npz --method best", "minmax"},
      {"calibrate model.onnx --data test.npz --weight-bits 9", "2 to 8"},
      {"calibrate model.onnx --data test.npz --samples 1.5", "whole number"},
      {"eval model.onnx --data test.npz --metric top2", "top1"},
      {"eval model.onnx --data test.npz --preprocess guess", "imagenet"},
      {"bench model.onnx --shape image=1xNx28", "--shape"},
      {"bench model.onnx --threads -1", "--threads"},
      {"inspect model.onnx --colour", "--colour"},
  };
  for (const auto& [arguments, part] : cases)
    EXPECT_TRUE(Failed(Octet(arguments), 2, {part})) << arguments;
}

TEST_F(Cli, BadModelsAreNamedAndLeaveTheOutputAlone) {
  folder_.Write("cut.onnx", Bytes("model.onnx").substr(0, 100'000));
  folder_.Write("pointer.onnx",
                "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
  folder_.Write("empty.onnx", "");
  folder_.Write("out", "older");
  for (const std::string model : {"cut.onnx", "pointer.onnx", "empty.onnx", "missing.onnx"}) {
    for (const char* command :
         {"calibrate --data test.npz -o out", "run --data test.npz -o out", "eval --data test.npz",
          "convert --precision bf16 -o out", "bench", "inspect --json"}) {
      EXPECT_TRUE(Failed(Octet(absl::StrCat(command, " ", model)), 1,
                         {model, model == "pointer.onnx" ? "Git LFS" : ""}))
          << command;
    }
  }
  EXPECT_EQ(Bytes("out"), "older");
}

TEST_F(Cli, BadDataIsNamedAndLeavesTheOutputAlone) {
  std::string damaged = Bytes("calibration.npz");
  folder_.Write("cut.npz", damaged.substr(0, damaged.size() / 2));
  damaged[damaged.size() / 2] ^= 0x55;
  folder_.Write("damaged.npz", damaged);
  folder_.Write("empty.npy", "");
  folder_.Write("pointer.npz", "version https://git-lfs.github.com/spec/v1\n");
  folder_.Write("strays/notes.txt", "nothing");
  Save("none.npz", {{"image", Images(0)}});
  Save("nan.npz", {{"image", Images(4, NAN)}});
  Save("nhwc.npz", {{"image", Images(4).Reshaped({4, 28, 28, 1})}});
  Save("names.npz", {{"a", Images(1)}, {"b", Images(1)}});
  Save("huge.npz", {{"image", MakeTensor({1, 1, 28, 28}, std::vector(784, 1e300))}});
  folder_.Write("out", "older");
  const std::vector<std::vector<std::string>> cases = {
      {"cut.npz", "cut short"},
      {"damaged.npz", "damaged or"},
      {"empty.npy", "is empty"},
      {"pointer.npz", "Git LFS"},
      {"missing.npz", "No such file"},
      {"strays", "no images"},
      {"none.npz", "no samples"},
      {"nan.npz", "NaN"},
      {"nhwc.npz", "[4,28,28,1]", ",1,28,28]", "NHWC"},
      {"names.npz", "'image'", "'a', 'b'"},
      {"huge.npz", "float64", "float32"}};
  for (const std::vector<std::string>& parts : cases) {
    for (const char* command : {"calibrate -o out", "run -o out", "eval"}) {
      EXPECT_TRUE(Failed(Octet(absl::StrCat(command, " model.onnx --data ", parts[0])), 1, parts))
          << command;
    }
  }
  EXPECT_TRUE(Failed(Octet("calibrate model.onnx --data test.npz --eval-data nan.npz -o out"), 1,
                     {"nan.npz"}));
  EXPECT_EQ(Bytes("out"), "older");
}

TEST_F(Cli, ADamagedImageIsNamed) {
  const std::string jpeg = Bytes("fixtures/images/plain.jpg");
  folder_.Write("photos/a.jpg", jpeg);
  folder_.Write("photos/b.jpg", jpeg.substr(0, jpeg.size() - 60));
  EXPECT_TRUE(Failed(Octet("calibrate model.onnx --data photos --preprocess unit"), 1,
                     {"photos/b.jpg", "damaged"}));
  EXPECT_FALSE(Listing().contains("model.int8.onnx"));
}

TEST_F(Cli, MetricsSayWhatTheyLack) {
  Save("d.npz", {{"image", Images(2)}});
  EXPECT_TRUE(Failed(Octet("eval model.onnx --data d.npz"), 1, {"d.npz", "no labels"}));
  EXPECT_TRUE(
      Failed(Octet("eval model.onnx model.onnx --data d.npz --metric top1"), 1, {"needs labels"}));
  EXPECT_TRUE(Failed(Octet("eval model.onnx --data test.npz --metric sqnr"), 1, {"a second"}));
}

TEST_F(Cli, AFullDiskLeavesTheOutputAlone) {
  folder_.Write("out", "older");
  const std::set<std::string> before = Listing();
  for (const std::string command : {"calibrate --effort fast --samples 8", "run --samples 200"}) {
    EXPECT_TRUE(Failed(Octet(command + " model.onnx --data test.npz -o out", "ulimit -f 4;"), 1,
                       {"out: cannot write"}));
  }
  EXPECT_EQ(Bytes("out"), "older");
  EXPECT_EQ(Listing(), before);
}

TEST_F(Cli, InputsAreNeverOverwritten) {
  const std::string model = Bytes("model.onnx");
  std::filesystem::create_symlink("model.onnx", folder_.Path("link.onnx"));
  Save("calls/a.npz", {{"image", Images(1)}});
  for (const char* arguments :
       {"calibrate model.onnx --data test.npz -o ./model.onnx",
        "calibrate model.onnx --data test.npz --save-stats test.npz",
        "convert model.onnx --precision fp32 -o link.onnx",
        "run model.onnx --data test.npz -o test.npz", "run model.onnx --data calls -o calls/",
        "run model.onnx --data calls -o calls/a.npz"}) {
    EXPECT_TRUE(Failed(Octet(arguments), 1, {"never overwritten"})) << arguments;
  }
  EXPECT_TRUE(Bytes("model.onnx") == model);
}

TEST_F(Cli, AnUnwritableOutputShowsBeforeTheWork) {
  EXPECT_TRUE(Failed(Octet("calibrate model.onnx --data missing.npz -o nowhere/m.onnx"), 1,
                     {"nowhere/m.onnx: cannot write"}));
}

TEST_F(Cli, AFailedWriteToStandardOutputIsAFailure) {
  EXPECT_TRUE(Failed(Octet("inspect model.onnx >&-"), 1, {"standard output"}));
}

}  // namespace
}  // namespace octet::internal
