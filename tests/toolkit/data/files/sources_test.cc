#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"
#include "tests/toolkit/data/files/fixtures.h"
#include "toolkit/data/numpy/writer.h"
#include "toolkit/data/sources/class_names.h"
#include "toolkit/data/sources/open.h"

namespace octet::internal {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

class Sources : public testing::Test {
 protected:
  void AddImages(const std::vector<std::string>& names) {
    for (const std::string& name : names) folder_.Write(name, FixtureBytes("images/plain.png"));
  }

  absl::StatusOr<OpenedData> OpenImages(const std::string& path, Data data = {}) {
    data.path = path;
    data.preprocessing.preset = "raw";
    return OpenData(data, image_input_);
  }

  absl::StatusOr<OpenedData> OpenList(const std::string& text) {
    return OpenImages(folder_.Write("list.csv", text));
  }

  static std::vector<float> Labels(const OpenedData& data) {
    std::vector<float> labels;
    for (int64_t i = 0; i < data.dataset->batch_count(); ++i) {
      for (float label : ToFloats(Must(data.dataset->Read(i)).labels)) labels.push_back(label);
    }
    return labels;
  }

  ScratchFolder folder_;
  std::vector<Port> image_input_ = {{"x", DType::kFloat32, Shape{-1, 3, 38, 38}}};
  std::vector<Port> row_input_ = {{"x", DType::kFloat32, Shape{1, -1}}};
};

TEST_F(Sources, ListsMayBeWrittenInManyWays) {
  AddImages({"a.png", "my photos/b, é 2.png"});
  for (const std::string& text :
       {"a.png 7\nmy photos/b, é 2.png 3"s,
        "\xef\xbb\xbf"
        "a.png\t7\r\nmy photos/b, é 2.png\t3\r\n\r\n"s,
        "path,label\ra.png,7\r\"my photos/b, é 2.png\",\"3\"\r,\r"s,
        "sep=;\nMy list 2\nfile;class\na.png ; 7.0;\nmy photos\\b, é 2.png;3;\n"s,
        "# old.png 1\n  ./a.png    7  \n# more\n\"my photos/b, é 2.png\" 3\n"s,
        "7,a.png\n3,\"my photos/b, é 2.png\"\n"s,
        ",label,file,size\n0,7,a.png,19\n1,3,\"my photos/b, é 2.png\",19\n"s,
        folder_.Path("a.png") + ",7\nmy photos/b, é 2.png,3\n"}) {
    SCOPED_TRACE(text);
    EXPECT_THAT(Labels(Must(OpenList(text))), ElementsAre(7, 3));
  }
  EXPECT_THAT(Labels(Must(OpenList("\xff\xfe"
                                   "a\0.\0p\0n\0g\0 \0"
                                   "7\0"s))),
              ElementsAre(7));
  EXPECT_THAT(Labels(Must(OpenList("\xfe\xff\0a\0.\0p\0n\0g\0 \0"
                                   "7"s))),
              ElementsAre(7));
  EXPECT_THAT(Labels(Must(OpenList("a.png dog\na.png cat\n"))), ElementsAre(1, 0));
  EXPECT_THAT(Labels(Must(OpenList("a.png 0.5\na.png 2\n"))), ElementsAre(0.5, 2));
  EXPECT_THAT(Labels(Must(OpenList("a.png\nmy photos/b, é 2.png\n"))), ElementsAre());
}

TEST_F(Sources, JoinedListsMayChangeTheirLayout) {
  AddImages({"a.png", "7 a.png", "no extension"});
  EXPECT_THAT(Labels(Must(OpenList("a.png,1\n# a.png 9\nno extension 2\n3\ta.png\n7 a.png|4\n"))),
              ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Labels(Must(OpenList("7 a.png\na.png\n"))), ElementsAre());
  EXPECT_THAT(Labels(Must(OpenList("a.png;0,5\na.png;2\n"))), ElementsAre(0.5, 2));
}

TEST_F(Sources, SamplesSpreadOverTheClassesOfAList) {
  AddImages({"a.png"});
  for (const char* order : {"001122", "012012", "221100"}) {
    std::string text;
    for (const char label : std::string(order) + order) text += "a.png "s + label + "\n";
    EXPECT_THAT(Labels(Must(OpenImages(folder_.Write("list.txt", text), {.samples = 3}))),
                testing::UnorderedElementsAre(0, 1, 2));
  }
}

TEST_F(Sources, EqualFileNamesAreToldApartByTheirFolders) {
  AddImages({"d/x/1.png", "d/y/1.png", "d/z/1.png"});
  const auto coco = [&](const std::string& first, const std::string& second) {
    const std::string json = absl::StrCat(
        R"({"categories": [{"id": 1}, {"id": 2}], "images": [{"id": 0, "width": 9, "height": 9, "file_name": ")",
        first, R"("}, {"id": 1, "width": 9, "height": 9, "file_name": ")", second,
        R"("}], "annotations": [{"image_id": 0, "category_id": 2, "bbox": [0, 0, 9, 9]},
                                {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}]})");
    return OpenImages(folder_.Path("d"), {.labels = folder_.Write("coco.json", json)});
  };
  const auto expected = ElementsAre(0, 0, 0, 38, 38, 0, 1, 0, 0, 38, 38, 0);
  EXPECT_THAT(Labels(Must(coco("z/1.png", "./x/1.png"))), expected);
  EXPECT_THAT(Labels(Must(coco(R"(C:\\old\\z\\1.png)", "/old/x/1.png"))), expected);
  EXPECT_THAT(coco("1.png", "2.png"), FailsWith("could be"));
  EXPECT_THAT(coco("x/1.png", "x/1.png"), FailsWith("several images"));

  folder_.Write("nested/x/1.txt", "0 0.5 0.5 1 1");
  folder_.Write("nested/y/1.txt", "1 0.5 0.5 1 1");
  EXPECT_THAT(
      Labels(Must(OpenImages(folder_.Path("d"), {.labels = folder_.Path("nested"), .samples = 2}))),
      expected);
  EXPECT_THAT(OpenImages(folder_.Path("d"), {.labels = folder_.Path("nested/x")}),
              FailsWith("could belong to"));
}

TEST_F(Sources, KeypointsAreNoPolygon) {
  AddImages({"images/a.png"});
  const Data data{.path = folder_.Path("images"), .preprocessing = {"raw"}};
  const auto whole_image = ElementsAre(0, 0, 0, 38, 38, 0);
  for (const char* points : {"0.1 0.2 2", "0.1 0.2 2 0.3 0.3 0"}) {
    folder_.Write("labels/a.txt", "0 0.5 0.5 1 1 "s + points);
    EXPECT_THAT(Labels(Must(OpenData(data, image_input_))), whole_image);
  }
  folder_.Write("labels/a.txt", "0 0.5 0.5 1 1 0.1 0.2 0.3 0.3");
  EXPECT_THAT(Labels(Must(OpenData(data, image_input_, {{"kpt_shape", "[2, 2]"}}))), whole_image);
}

TEST_F(Sources, ClassNamesMayBeWrittenInManyWays) {
  const std::vector<LabelClass> classes = {{"hot_dog"}, {"Cat"}};
  const std::pair<const char*, const char*> files[] = {
      {"a.txt", "Cat\nhot_dog"},
      {"a.txt", "\xef\xbb\xbf# My classes\r\ncat\r\n\r\n\"Hot dog\"\r\n"},
      {"a.txt", "n01 cat, house cat\nn02 hot dog, frank"},
      {"a.txt", "cat, hot dog"},
      {"a.csv", "My classes\nname;;\ncat;;\nhot-dog;;\n;;\n"},
      {"a.csv", "id,name\n1,hot dog\n0,cat"},
      {"a.txt", "1: cat\n2: hot dog"},
      {"a.yaml", "path: x\nnames:\n  0: cat\n  1: hot dog"},
      {"a.json", R"({"hot dog": 1, "cat": 0})"},
      {"a.json", R"({"0": ["n01", "cat"], "1": ["n02", "hot_dog"]})"}};
  for (const auto& [name, text] : files) {
    ClassNames read = Must(ReadClassFile(folder_.Write(name, text)));
    TrimToCount(2, read.names);
    EXPECT_THAT(LookUpClasses(classes, read.names), ElementsAre(1, 0)) << text;
  }
  EXPECT_THAT(LookUpClasses(classes, {"cat", "cat", "dog"}),
              ElementsAre(std::nullopt, std::nullopt));
  EXPECT_THAT(ClassNamesIn({{"class_to_idx", "{'1': 0, '10': 1, '2': 2}"}}).names,
              ElementsAre("1", "10", "2"));
  EXPECT_THAT(ReadClassFile(folder_.Write("a.txt", "\n")), FailsWith("names no class"));
  EXPECT_THAT(ReadClassFile(folder_.Write("a.json", "[cat")), FailsWith("a.json: line"));
  EXPECT_THAT(ClassNamesIn({{"names", R"({0: 'nut', 1: "o'ring"})"}}).names,
              ElementsAre("nut", "o'ring"));
}

TEST_F(Sources, ListErrorsNameTheLine) {
  AddImages({"a.png"});
  EXPECT_THAT(OpenList("gone.png 1\na.png 2"),
              AllOf(FailsWith("list.csv: line 1"), FailsWith("gone.png")));
  EXPECT_THAT(OpenList("a.png 1\n\nwhat is this"), FailsWith("line 3"));
  EXPECT_THAT(OpenList("a.png 1\na.png\n"), FailsWith("line 2: has no label"));
  EXPECT_THAT(OpenList("a.png 1\na.png l\n"), FailsWith("line 2: has a name"));
  EXPECT_THAT(OpenList("a.png,1,2\n"), FailsWith("several values"));
  EXPECT_THAT(OpenList("path,label\n"), FailsWith("names no image"));
  EXPECT_THAT(OpenList(""), FailsWith("is empty"));
}

TEST_F(Sources, SubfoldersAreClassesAndStrayFilesAreSkipped) {
  AddImages({"d/10/a.PNG", "d/10/deeper/b", "d/9/c.JPEG", "d/9/d.png"});
  for (const char* stray : {"d/README.txt", "d/9/Thumbs.db", "d/9/._c.JPEG", "d/.cache/e.png"})
    folder_.Write(stray, "BMW");
  std::filesystem::create_directory_symlink("..", folder_.Path("d/9/loop"));
  const OpenedData data = Must(OpenImages(folder_.Path("d")));
  EXPECT_THAT(Labels(data), ElementsAre(10, 10, 9, 9));
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("skipped 2 file")));
  EXPECT_THAT(Labels(Must(OpenImages(folder_.Path("d"), {.samples = 2}))), ElementsAre(10, 9));
  EXPECT_THAT(Labels(Must(OpenImages(folder_.Path("d/9")))), ElementsAre());
}

TEST_F(Sources, ImagesFillAFixedBatchAndUseTheModelsRecord) {
  AddImages({"d/a.png", "d/b.png", "d/c.png"});
  const std::vector<Port> inputs = {{"x", DType::kUint8, Shape{2, 4, 4, 1}}};
  const Data data{.path = folder_.Path("d")};
  EXPECT_THAT(OpenData(data, inputs), FailsWith("never guessed"));
  EXPECT_THAT(OpenData(data, inputs, {{kPreprocessKey, "v1; grey"}}),
              AllOf(FailsWith("[1,13,19,1]"), FailsWith("[2,4,4,1]")));
  const Batch last =
      Must(Must(OpenData(data, inputs, {{kPreprocessKey, "v1; grey; crop 4 4"}})).dataset->Read(1));
  EXPECT_EQ(Describe(last.inputs[0]), "uint8[2,4,4,1]");
  EXPECT_EQ(last.padding, 1);
}

TEST_F(Sources, BoxesFollowTheImageThroughItsPreprocessing) {
  AddImages({"images/val/a.png", "images/val/b.png"});
  // The 19x13 image is doubled, and lies 6 pixels down the canvas.
  Data data{.preprocessing = {.letterbox = Letterbox::kCenter}, .batch = 2};
  const auto boxes = [&] {
    return Must(Must(OpenImages(folder_.Path("images/val"), data)).dataset->Read(0)).labels;
  };
  const Tensor expected =
      MakeTensor<float>({2, 1, 6}, {1, 19, 6, 38, 19, 0, -1, -1, -1, -1, -1, -1});
  for (const char* line : {"1 0.75 0.25 0.5 0.5\r\n", "1 0.5 0 1 0.2 0.7 0.5"}) {
    folder_.Write("labels/val/a.txt", line);
    EXPECT_TRUE(AllClose(boxes(), expected)) << line;
  }
  folder_.Write("labels/val/a.txt", "1 75 25 50 50");
  EXPECT_THAT(OpenImages(folder_.Path("images/val")), FailsWith("a.txt: line 1"));

  data.labels = folder_.Write("coco.json", R"({"categories": [{"id": 90}, {"id": 3}],
    "images": [{"id": 5, "file_name": "val/a.png", "width": 19, "height": 13}, {"id": 6, "file_name": "b.png"}],
    "annotations": [{"image_id": 5, "category_id": 90, "bbox": [9.5, 0, 9.5, 6.5], "segmentation": [[1, 2]]}]})");
  EXPECT_TRUE(AllClose(boxes(), expected));
  data.labels = folder_.Write("coco.json", R"({"images": [)");
  EXPECT_THAT(OpenImages(folder_.Path("images/val"), data),
              FailsWith("coco.json: is not COCO JSON"));
}

TEST_F(Sources, DataListsAllItsFiles) {
  AddImages({"images/a.png", "images/b.png"});
  const std::string boxes = folder_.Write("labels/b.txt", "0 0.5 0.5 1 1");
  const std::string list = folder_.Write("list.txt", "images/a.png\nimages/b.png");
  EXPECT_THAT(Must(OpenImages(list, {.samples = 1})).files,
              ElementsAre(folder_.Path("images/a.png"), folder_.Path("images/b.png"), list, boxes));
  const std::string call = folder_.Write("calls/a.npy", "");
  Must(WriteNpy(call, ArrayOf("", Tensor(DType::kFloat32, {1, 3}))));
  for (const std::string& path : {call, folder_.Path("calls")})
    EXPECT_THAT(Must(OpenData({.path = path}, row_input_)).files, ElementsAre(call));
}

TEST_F(Sources, EachFileOfAFolderIsOneCall) {
  folder_.Write("d/notes.txt", "two calls");
  Must(WriteNpy(folder_.Path("d/a.npy"), ArrayOf("", Tensor(DType::kFloat64, {1, 3}))));
  Must(WriteNpz(folder_.Path("d/b.npz"), {{ArrayOf("x", Tensor(DType::kFloat32, {1, 17}))}}));
  Must(WriteNpy(folder_.Path("d/c.npy"), ArrayOf("", Tensor(DType::kFloat32, {2, 3}))));
  const OpenedData data = Must(OpenData({.path = folder_.Path("d")}, row_input_));
  EXPECT_EQ(Describe(Must(data.dataset->Read(0)).inputs[0]), "float32[1,3]");
  EXPECT_THAT(Must(data.dataset->Read(1)).source, EndsWith("b.npz"));
  EXPECT_THAT(data.dataset->Read(2), AllOf(FailsWith("c.npy"), FailsWith("[2,3]")));
}

TEST_F(Sources, OnnxTestSetsAreCalls) {
  // A TensorProto with dims 1 and 1, type float, and the raw value 2.
  const std::string tensor = "\x08\x01\x08\x01\x10\x01\x4a\x04\0\0\0\x40"s;
  for (const char* name : {"d/set_0/input_0.pb", "d/set_1/input_0.pb", "d/set_1/output_0.pb"})
    folder_.Write(name, tensor);
  EXPECT_THAT(Labels(Must(OpenData({.path = folder_.Path("d")}, row_input_))), ElementsAre(2));
  for (const char* path : {"d/set_0", "d/set_0/input_0.pb"}) {
    const OpenedData data = Must(OpenData({.path = folder_.Path(path)}, row_input_));
    EXPECT_THAT(ToFloats(Must(data.dataset->Read(0)).inputs[0]), ElementsAre(2));
  }
}

TEST_F(Sources, MemoryAndCallbacksServeToo) {
  const float values[] = {1, 2, 3, 4};
  const OpenedData memory =
      Must(OpenData({.arrays = {{"x", TensorView(values, {2, 2})}}}, row_input_));
  EXPECT_THAT(ToFloats(Must(memory.dataset->Read(1)).inputs[0]), ElementsAre(3, 4));

  const auto read = [](int64_t index) -> Result<std::map<std::string, Tensor>> {
    if (index == 2) return Error{ErrorCode::kFile, "the camera is off"};
    return std::map<std::string, Tensor>{{"x", Tensor(DType::kFloat32, {1, index + 1})}};
  };
  const OpenedData calls = Must(OpenData({.read = read, .calls = 3}, row_input_));
  EXPECT_EQ(Must(calls.dataset->Read(1)).inputs[0].size(), 2);
  EXPECT_THAT(calls.dataset->Read(2), FailsWith("the camera is off"));
  EXPECT_THAT(OpenData({.read = read}, row_input_), FailsWith("no samples"));
  EXPECT_THAT(OpenData({}, row_input_), FailsWith("exactly one"));
  EXPECT_THAT(OpenData({.preprocessing = {"unit"}, .read = read, .calls = 1}, row_input_),
              FailsWith("for image files"));
}

}  // namespace
}  // namespace octet::internal
