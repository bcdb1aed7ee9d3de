// Labels mean the model's classes and boxes, or the command says why it cannot tell.
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;
using Names = std::vector<std::string>;

const Names kAnimals = {"ant", "bee", "cat", "dog", "eel"};

// A bitmap of one grey pixel.
std::string Pixel(int value) {
  std::string bytes(58, '\0');
  bytes.replace(0, 2, "BM");
  for (const auto& [offset, byte] : {std::pair{10, 54},
                                     {14, 40},
                                     {18, 1},
                                     {22, 1},
                                     {26, 1},
                                     {28, 24},
                                     {54, value},
                                     {55, value},
                                     {56, value}})
    bytes[offset] = static_cast<char>(byte);
  return bytes;
}

std::string Header(const std::string& metadata) {
  return absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 21])",
                      metadata.empty() ? "" : ", metadata_props: [" + metadata + "]", ">");
}

class Labels : public Cli {
 protected:
  // Its answer is the pixel's value, plus `shift`.
  void SaveClassifier(const std::string& name, int classes, int shift = 0,
                      const std::string& metadata = "") {
    std::vector<double> slopes;
    std::vector<double> offsets;
    for (int i = -shift; i < classes - shift; ++i) {
      slopes.push_back(i);
      offsets.push_back(-i * i / 2.0);
    }
    SaveModel(
        name,
        Header(metadata) +
            absl::StrFormat(
                R"(g (float[N,1,1,1] x) => (float[N,%1$d] y) <float[1,%1$d] w = {%2$s}, float[%1$d] b = {%3$s}> {
          flat = Flatten(x)  y = Gemm(flat, w, b) })",
                classes, absl::StrJoin(slopes, ","), absl::StrJoin(offsets, ",")));
  }

  // Each name's images show its place. An empty name has no folder.
  void SaveFolders(const std::string& root, const Names& names, int images = 3) {
    for (int value = 0; value < std::ssize(names); ++value) {
      for (int i = 0; i < images && !names[value].empty(); ++i)
        folder_.Write(absl::StrCat(root, "/", names[value], "/", i, ".bmp"), Pixel(value));
    }
  }

  static Names Numbers(int first, int count) {
    Names names(count);
    for (std::string& name : names) name = absl::StrCat(first++);
    return names;
  }

  Finished Eval(const std::string& arguments) {
    return Octet("eval --preprocess raw --json " + arguments);
  }
  double Score(const std::string& arguments, const std::string& metric = "top1") {
    return Ok("eval --preprocess raw --json " + arguments).Number("/models/0/metrics/" + metric);
  }

  // A model of 64x64 images whose outputs are constants, each as "name", "shape" and "values".
  void SaveDetector(const std::vector<std::array<std::string, 3>>& outputs,
                    const std::string& metadata = "") {
    Names ports;
    Names constants;
    std::string nodes;
    for (const auto& [name, shape, values] : outputs) {
      ports.push_back(absl::StrCat("float[", shape, "] ", name));
      constants.push_back(absl::StrCat(ports.back(), "_0 = {", values, "}"));
      absl::StrAppend(&nodes, " ", name, " = Identity(", name, "_0)");
    }
    SaveModel("m.onnx", absl::StrCat(Header(metadata), "g (float[1,3,64,64] x) => (",
                                     absl::StrJoin(ports, ","), ") <",
                                     absl::StrJoin(constants, ","), "> {", nodes, " }"));
  }

  // Four images, each with a nut at (0, 8, 16, 40) and a bolt at (32, 0, 64, 16).
  void SaveCoco(const std::string& categories, int nut, int bolt) {
    Names images;
    Names boxes;
    for (int i = 0; i < 4; ++i) {
      folder_.Write(absl::StrCat("d/", i, ".bmp"), Pixel(0));
      images.push_back(absl::StrFormat(
          R"({"id": %1$d, "file_name": "%1$d.bmp", "width": 64, "height": 64})", i));
      boxes.push_back(
          absl::StrFormat(R"({"image_id": %1$d, "category_id": %2$d, "bbox": [0, 8, 16, 32]},
          {"image_id": %1$d, "category_id": %3$d, "bbox": [32, 0, 32, 16]})",
                          i, nut, bolt));
    }
    folder_.Write("coco.json", absl::StrCat(R"({"categories": [)", categories, R"(], "images": [)",
                                            absl::StrJoin(images, ","), R"(], "annotations": [)",
                                            absl::StrJoin(boxes, ","), "]}"));
  }
};

// Of the four cells of stride 32, two find those boxes.
constexpr char kBoxRows[] = "8,48,0,0, 24,8,0,0, 16,32,0,0, 32,16,0,0, ";
constexpr char kClassRows[] = "0.9,0,0,0, 0,0.8,0,0";
constexpr char kOnCoco[] = "m.onnx --data d --labels coco.json --strides 32 ";
constexpr char kTwoCategories[] = R"({"id": 1, "name": "nut"}, {"id": 2, "name": "bolt"})";

TEST_F(Labels, TheFirstModelSettlesTheOrderOfNumberedFoldersForAll) {
  SaveClassifier("m.onnx", 12);
  SaveClassifier("shifted.onnx", 12, 1);
  Names in_text_order = Numbers(0, 12);
  std::ranges::sort(in_text_order);
  SaveFolders("text", in_text_order, 1);
  SaveFolders("numeric", Numbers(0, 12), 1);
  SaveFolders("from_one", Numbers(1, 12), 1);
  const Finished text = Eval("m.onnx shifted.onnx --data text");
  EXPECT_EQ(text.Number("/models/0/metrics/top1"), 1);
  EXPECT_LT(text.Number("/models/1/metrics/top1"), 0.1);
  EXPECT_THAT(text.Text("/warnings/0"), HasSubstr("numbered in text order"));
  EXPECT_EQ(Score("m.onnx --data numeric"), 1);
  EXPECT_EQ(Score("m.onnx --data from_one"), 1);
  EXPECT_EQ(Score("m.onnx --data text --samples 2"), 1);

  SaveClassifier("blind.onnx", 12, 100);
  EXPECT_TRUE(Failed(Eval("blind.onnx --data text"), 1, {"text order", "numbers", "--classes"}));
  Ok("eval blind.onnx m.onnx --data text --preprocess raw --metric cosine");
}

TEST_F(Labels, MissingFoldersAreSettledOrRefused) {
  SaveClassifier("m.onnx", 5);
  for (int missing = 0; missing < 5; ++missing) {
    Names names = kAnimals;
    names[missing] = "";
    SaveFolders(kAnimals[missing], names);
    EXPECT_EQ(Score("m.onnx --data " + kAnimals[missing]), 1);
  }
  SaveFolders("d", {"ant", "", "cat", "", "eel"});
  EXPECT_TRUE(Failed(Eval("m.onnx --data d"), 1, {"d: has 3 classes", "has 5", "--classes"}));
  folder_.Write("d/bee/.keep", "");
  folder_.Write("d/dog/.keep", "");
  EXPECT_EQ(Score("m.onnx --data d"), 1);
}

TEST_F(Labels, NamesComeFromAFileOrTheModel) {
  SaveClassifier("m.onnx", 3);
  SaveClassifier("named.onnx", 3, 0, R"("names": "{0: 'dog', 1: 'cat', 2: 'ant'}")");
  SaveFolders("d", {"dog", "cat", "ant"}, 4);
  folder_.Write("list.txt", "d/dog/0.bmp dog\nd/ant/0.bmp ant");
  folder_.Write("classes.txt", "Dog\nCat\nAnt\n");
  folder_.Write("r.yaml",
                "evaluation: {accuracy: {dataloader: {dataset: {ImageFolder: {root: d}}, classes: "
                "classes.txt}}}");
  EXPECT_TRUE(Failed(Eval("m.onnx --data d"), 1, {"another order", "--classes"}));
  EXPECT_EQ(Score("m.onnx --data d --classes classes.txt"), 1);
  EXPECT_EQ(Score("m.onnx --data list.txt --classes classes.txt"), 1);
  EXPECT_EQ(Score("m.onnx --recipe r.yaml"), 1);
  EXPECT_EQ(Score("named.onnx --data d"), 1);

  folder_.Write("wrong.txt", "cat\ndog\nant\n");
  EXPECT_DOUBLE_EQ(Score("named.onnx --data d --classes wrong.txt"), 1 / 3.0);
  folder_.Write("other.txt", "dog\ncat\nfox\n");
  EXPECT_TRUE(Failed(Eval("m.onnx --data d --classes other.txt"), 1, {"'ant'", "other.txt"}));
  folder_.Write("long.txt", "dog\ncat\nant\nfox\n");
  EXPECT_TRUE(Failed(Eval("m.onnx --data d --classes long.txt"), 1, {"4 lines", "3 classes"}));
}

TEST_F(Labels, OneImageForEachClassCanShowAnotherOrder) {
  SaveClassifier("m.onnx", 7);
  SaveFolders("d", {"mon", "tue", "wed", "thu", "fri", "sat", "sun"}, 1);
  EXPECT_TRUE(Failed(Eval("m.onnx --data d"), 1, {"another order", "--classes"}));
}

TEST_F(Labels, ABackgroundClassIsSettledOnceForAllModels) {
  SaveClassifier("background.onnx", 1001, 1);
  SaveClassifier("plain.onnx", 1001);
  Save("d.npz", {{"x", MakeTensor<float>({3, 1, 1, 1}, {0, 5, 9})},
                 {"labels", MakeVector<int64_t>({0, 5, 9})}});
  const Finished both = Ok("eval background.onnx plain.onnx --data d.npz --json");
  EXPECT_EQ(both.Number("/models/0/metrics/top1"), 1);
  EXPECT_EQ(both.Number("/models/1/metrics/top1"), 0);
  EXPECT_THAT(both.Text("/warnings/0"), HasSubstr("background"));
}

TEST_F(Labels, TheTrainingSetNumbersItsValidationSet) {
  SaveClassifier("m.onnx", 5);
  SaveFolders("train", kAnimals);
  SaveFolders("val", {"", "bee", "", "", "eel"});
  const std::string data = " m.onnx --data train --eval-data val --preprocess raw --json ";
  Ok("train" + data + "--epochs 1 --lr 1e-9 -o trained.onnx");
  EXPECT_EQ(Score("trained.onnx --data val"), 1);
  EXPECT_EQ(Octet("tune" + data + "--max-trials 1").Number("/float_score"), 1);
  EXPECT_EQ(Ok("calibrate" + data).Number("/models/0/metrics/top1"), 1);
}

TEST_F(Labels, TuningRefusesAScoreAtChance) {
  SaveClassifier("blind.onnx", 5, 100);
  SaveFolders("d", kAnimals);
  EXPECT_TRUE(Failed(Octet("tune blind.onnx --data d --preprocess raw -o tuned.onnx"), 1,
                     {"top1 is 0.2", "chance"}));
  EXPECT_FALSE(Listing().contains("tuned.onnx"));
}

TEST_F(Labels, OneOutputIsTwoClassesOrAValue) {
  SaveModel("m.onnx", "g (float[N,1,1,1] x) => (float[N,1] y) { y = Flatten(x) }");
  SaveFolders("two", {"no", "yes"});
  SaveFolders("ages", Numbers(0, 4));
  EXPECT_EQ(Score("m.onnx --data two"), 1);
  EXPECT_EQ(Score("m.onnx --data two --metric roc", "roc"), 1);
  const Finished ages = Eval("m.onnx --data ages");
  EXPECT_EQ(ages.Number("/models/0/metrics/mse"), 0);
  EXPECT_THAT(ages.out, testing::Not(HasSubstr("top1")));
}

TEST_F(Labels, CocoCategoriesFindTheModelsClasses) {
  const std::string head = absl::StrCat(kBoxRows, kClassRows);
  SaveDetector({{"y", "1,6,4", head}});
  SaveCoco(R"({"id": 0, "name": "parts"}, {"id": 1, "name": "nut", "supercategory": "parts"},
              {"id": 2, "name": "bolt", "supercategory": "parts"})",
           1, 2);
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
  // Trained on the ids as they are.
  SaveDetector({{"y", "1,7,4", absl::StrCat(kBoxRows, "0,0,0,0, ", kClassRows)}});
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
  SaveCoco(kTwoCategories, 1, 2);
  EXPECT_EQ(Score(kOnCoco, "map"), 1);

  SaveCoco(R"({"id": 1, "name": "bolt"}, {"id": 2, "name": "nut"})", 2, 1);
  SaveDetector({{"y", "1,6,4", head}});
  EXPECT_TRUE(Failed(Eval(kOnCoco), 1, {"another order", "--classes"}));
  SaveDetector({{"y", "1,6,4", head}}, R"("names": "{0: 'nut', 1: 'bolt'}")");
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
}

TEST_F(Labels, MaskCoefficientsAndKeypointsAreNoClasses) {
  SaveCoco(kTwoCategories, 1, 2);
  const std::string head = absl::StrCat(kBoxRows, kClassRows);
  const std::string in_range = head + ", 1,1,1,1, 1,1,1,1";
  for (const char* metadata : {R"("task": "segment", "names": "{0: 'nut', 1: 'bolt'}")",
                               R"("task": "pose", "kpt_shape": "[1, 2]")"}) {
    SaveDetector({{"y", "1,8,4", in_range}}, metadata);
    EXPECT_EQ(Score(kOnCoco, "map"), 1) << metadata;
  }
  SaveDetector({{"y", "1,8,4", in_range},
                {"prototypes", "1,2,16,16", absl::StrJoin(std::vector<int>(512), ",")}});
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
  SaveDetector({{"y", "1,9,4", head + ", 8,48,0,0, 24,8,0,0, 1,1,1,1"}});
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
}

TEST_F(Labels, ARowForEachCellMayBeInPixels) {
  SaveCoco(kTwoCategories, 1, 2);
  SaveDetector(
      {{"y", "1,4,7", "8,24,16,32,0.9,1,0, 48,8,32,16,0.9,0,1, 0,0,0,0,0,0,0, 0,0,0,0,0,0,0"}});
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
  SaveDetector({{"y", "1,4,6", "8,24,16,32,0.9,0, 48,8,32,16,0,0.9, 0,0,0,0,0,0, 0,0,0,0,0,0"}});
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
}

TEST_F(Labels, BoxesMayComeInSeveralOutputs) {
  SaveCoco(kTwoCategories, 1, 2);
  // The count leaves out the third box, which is wrong.
  SaveDetector({{"a", "1", "2"},
                {"b", "1,3,4", "0.125,0,0.625,0.25, 0,0.5,0.25,1, 0.9,0.9,1,1"},
                {"c", "1,3", "0.8,0.7,0.9"},
                {"d", "1,3", "1,2,1"}});
  folder_.Write("r.yaml", R"(evaluation: {accuracy: {metric: {COCOmAPv2: {output_index_mapping:
      {num_detections: 0, boxes: 1, scores: 2, classes: 3}}}}})");
  const std::string on_coco = kOnCoco;
  const Finished mapped = Eval(on_coco + "--recipe r.yaml");
  EXPECT_EQ(mapped.Number("/models/0/metrics/map_coco"), 1);
  EXPECT_THAT(mapped.Text("/warnings/0"), HasSubstr("yxyx-shares"));
  EXPECT_EQ(Score(on_coco + "--box-outputs 1,2,3,0", "map"), 1);
  EXPECT_TRUE(Failed(Eval(on_coco + "--box-outputs 1,2,7"), 1, {"4 output(s)"}));

  SaveDetector({{"boxes", "2,4", "0,8,16,40, 32,0,64,16"},
                {"labels", "2", "0,1"},
                {"scores", "2", "0.8,0.7"}});
  EXPECT_EQ(Score(kOnCoco, "map"), 1);
}

}  // namespace
}  // namespace octet::internal
