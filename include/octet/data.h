// The samples that the toolkit calibrates and evaluates with. docs/data.md lists the file formats.
//
//   octet::Data photos{.path = "calib.txt", .preprocessing = {.preset = "imagenet"}};
//   octet::Data pixels{.arrays = {{"image", octet::TensorView(values, {100, 3, 224, 224})}}};
#ifndef OCTET_DATA_H_
#define OCTET_DATA_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octet/model.h"
#include "octet/progress.h"
#include "octet/result.h"
#include "octet/setting.h"
#include "octet/tensor.h"

namespace octet {

// In pixels. With a width of 0, the height stands for the short side, or for a square.
struct ImageSize {
  int height = 0;
  int width = 0;
  bool operator==(const ImageSize&) const = default;
};

// Where an image that keeps its ratio lies on the padded canvas.
enum class Letterbox { kNone, kTopLeft, kCenter };

// How image files become the model's input. Size and layout come from the model. If nothing is
// set, the record in the model's metadata is used; without one, images are refused.
struct Preprocessing {
  // "imagenet": the central 87.5%, with ImageNet's mean and deviation. "unit" (0..1), "signed"
  // (-1..1) and "raw" (0..255) stretch the whole image. Or a record, as `octet inspect` prints it.
  std::string preset;
  ImageSize resize;
  ImageSize crop;  // The centre, after resizing.
  Letterbox letterbox = Letterbox::kNone;
  int pad_value = 114;
  std::string interpolation = "bilinear";  // Or "bicubic" or "nearest".
  bool bgr = false;
  // They replace the preset's. One value, or one per channel in the model's order; in 0..255 for
  // "raw", otherwise in 0..1.
  std::vector<float> mean;
  std::vector<float> std;
  bool operator==(const Preprocessing&) const = default;
};

// Decodes and preprocesses one image file for a model's input, as a batch of one.
OCTET_API Result<Tensor> PrepareImage(std::string_view file_bytes, const TensorInfo& input,
                                      const Preprocessing& preprocessing);

// A recipe's dataloader (<octet/recipe.h>). The results are errors for steps that Octet lacks,
// which matter only if they are not replaced.
struct DataLoader {
  std::string file;  // The recipe.
  Setting section;
  Result<std::string> transforms = std::string();  // As a record of preprocessing; empty for none.
  Result<int64_t> label_shift = 0;                 // It is subtracted from each class.
  uint64_t seed = 0;
};

// Set one of `path`, `arrays` and `read`. Arrays are matched to the model's inputs by name, and
// one named "labels" holds the labels.
struct Data {
  // An .npy or .npz file, a folder of those, of ONNX test data or of images, or a list of images.
  std::string path;
  Preprocessing preprocessing;
  // Boxes for the images: a COCO JSON file, or a folder of YOLO text files.
  std::string labels;

  // The first axis counts samples. They are read in place, until the toolkit's function returns.
  std::vector<Input> arrays;

  // Returns the arrays of call `index`, below `calls`, exactly as the model takes them. It may be
  // asked for an index again, and must then give the same values. Calls never overlap.
  std::function<Result<std::map<std::string, Tensor>>(int64_t index)> read;
  int64_t calls = 0;

  // How many samples, or calls, to use; 0 for all. Labelled images are spread over their classes.
  int64_t samples = 0;
  int64_t batch = 0;  // Samples per call, unless the model fixes that; 0 leaves the choice open.

  // `path`, `arrays` or `read` replace its dataset, and `preprocessing` its transforms.
  std::optional<DataLoader> loader;

  // A file with the model's class names, one a line, in the order of its outputs. It numbers the
  // labels that are names: folders, words in a list, and COCO's categories.
  std::string classes;
};

// Whether it has a path, arrays, a callback, or a loader with a dataset.
OCTET_API bool HasSamples(const Data& data);
// Its path, or else the name of its loader's dataset; otherwise empty.
OCTET_API std::string DataName(const Data& data);

}  // namespace octet

#endif  // OCTET_DATA_H_
