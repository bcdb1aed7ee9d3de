// What the commands may replace, and what they leave in their outputs.
#include <unistd.h>

#include "graph/base/partial_files.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

using testing::HasSubstr;

class Files : public Cli {
 protected:
  // The example as `name`, with its weights in "big.onnx.data".
  void SaveWithExternalData(const std::string& name) {
    Must(ExportModelFile(Must(ImportModelFile(folder_.Path("model.onnx"))),
                         folder_.Path("big.onnx"), /*max_inline_bytes=*/0));
    fs::rename(folder_.Path("big.onnx"), folder_.Path(name));
  }

  void ExpectRefused(const std::string& arguments, const std::string& victim) {
    const std::string before = Bytes(victim);
    EXPECT_TRUE(Failed(Octet(arguments), 1, {"never overwritten"})) << arguments;
    EXPECT_TRUE(Bytes(victim) == before) << arguments;
  }
};

TEST_F(Files, NoOutputReplacesExternalWeightsOrAListedImage) {
  SaveWithExternalData("m.onnx");
  folder_.Write("a.png", Bytes("fixtures/images/plain.png"));
  folder_.Write("b.png", Bytes("a.png"));
  folder_.Write("list.txt", "a.png\nb.png\n");
  fs::create_symlink("big.onnx.data", folder_.Path("soft"));
  fs::create_hard_link(folder_.Path("b.png"), folder_.Path("hard"));
  const std::string data = " m.onnx --data list.txt --preprocess unit --samples 1 ";
  for (const auto& [command, flag] :
       std::vector<std::pair<std::string, std::string>>{{"calibrate", "-o "},
                                                        {"calibrate", "--report "},
                                                        {"calibrate", "--save-stats "},
                                                        {"tune", "-o "},
                                                        {"tune", "--state "},
                                                        {"train", "-o "},
                                                        {"train", "--checkpoint "},
                                                        {"train", "--report "},
                                                        {"run", "-o "}}) {
    ExpectRefused(absl::StrCat(command, data, flag, "soft"), "big.onnx.data");
    ExpectRefused(absl::StrCat(command, data, flag, "hard"), "b.png");
  }
  ExpectRefused("convert m.onnx --precision bf16 -o big.onnx.data", "big.onnx.data");
  for (const std::string& command : {"calibrate" + data, "tune" + data, "train" + data,
                                     std::string("convert m.onnx --precision bf16 ")})
    ExpectRefused(command + "-o big.onnx", "big.onnx.data");
  EXPECT_TRUE(Failed(Octet("calibrate" + data + "-o x --report x.data"), 1, {"two outputs"}));
}

TEST_F(Files, NoOutputReplacesEvaluationDataACheckpointOrALinkedCall) {
  const std::string data = " model.onnx --data calibration.npz --samples 8 ";
  for (const char* command : {"calibrate", "tune", "train"})
    ExpectRefused(command + data + "--eval-data test.npz --report test.npz", "test.npz");
  Ok("train" + data + "--steps 1 --checkpoint state");
  ExpectRefused("train" + data + "--steps 1 --resume state --report state", "state");

  Save("out/a.npz", {{"image", Images(1)}});
  fs::create_directory(folder_.Path("calls"));
  fs::create_symlink("../out/a.npz", folder_.Path("calls/a.npz"));
  ExpectRefused("run model.onnx --data calls -o out", "out/a.npz");
}

TEST_F(Files, SizesCountExternalData) {
  SaveWithExternalData("m.onnx");
  const size_t bytes = Bytes("m.onnx").size() + Bytes("big.onnx.data").size();
  EXPECT_EQ(Ok("inspect m.onnx --json").Number("/bytes"), bytes);
  EXPECT_EQ(Ok("calibrate m.onnx --data test.npz --samples 4 --effort fast --json")
                .Number("/float_bytes"),
            bytes);
}

TEST_F(Files, NoAbsolutePathGoesIntoAModelAReportOrStatistics) {
  Tensor spoilt = Images(1);
  spoilt.data<float>()[0] = NAN;
  Save("private/calls/a.npz", {{"image", Images(1)}});
  folder_.Write("private/calls/notes.md", "skipped, with a warning");
  const std::string here = folder_.Path("private/");
  folder_.Write("private/r.yaml",
                absl::StrCat("quantization: {effort: fast, calibration: {dataloader: {dataset: "
                             "{path: '",
                             here, "calls'}}}}"));
  const std::string model = " " + folder_.Path("model.onnx");
  Ok(absl::StrCat("train", model, " --steps 1 --data ", here, "calls -o ", here, "a --report b"));
  Ok(absl::StrCat("tune", model, " --recipe ", here, "r.yaml --max-drop 99% -o c --report d"));
  Save("private/calls/b.npz", {{"image", spoilt}});
  Ok(absl::StrCat("calibrate", model, " --recipe ", here, "r.yaml -o e --report f --save-stats g"));
  for (const char* name : {"private/a", "b", "c", "d", "e", "f", "g"})
    EXPECT_TRUE(Bytes(name).find(testing::TempDir()) == std::string::npos) << name;
  EXPECT_THAT(Bytes("f"), HasSubstr("notes.md"));
  Ok("calibrate model.onnx --recipe e -o again");
  EXPECT_TRUE(Bytes("again") == Bytes("e"));
}

TEST_F(Files, ALaterRunRemovesThePartialFilesOfKilledOnesOnly) {
  folder_.Write(".octet-1-0.partial", "killed");
  folder_.Write(".octet-1-1.partial/a.npz", "killed");
  folder_.Write(".octet-notes.partial", "the user's");
  const Partial live = CreatePartialFile(folder_.Path(), 0600);
  std::set<std::string> expected = Listing();
  std::erase_if(expected, [](const std::string& name) { return name.starts_with(".octet-1-"); });
  expected.insert({"half.onnx", fs::path(live.path).filename()});
  Ok("convert model.onnx --precision bf16 -o half.onnx");
  EXPECT_EQ(Listing(), expected);
  close(live.descriptor);
}

}  // namespace
}  // namespace octet::internal
