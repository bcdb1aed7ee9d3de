#include "toolkit/data/sources/small_images.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "graph/base/files.h"
#include "toolkit/data/numpy/reader.h"
#include "zlib.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostIdxBytes = 1 << 30;
constexpr int64_t kCifarSide = 32;
constexpr size_t kCifarImageBytes = 3 * kCifarSide * kCifarSide;

// Empty if there is none.
std::string FirstFile(const std::vector<fs::path>& folders, const std::vector<std::string>& names) {
  for (const fs::path& folder : folders) {
    for (const std::string& name : names) {
      if (std::error_code error; fs::is_regular_file(folder / name, error)) return folder / name;
    }
  }
  return "";
}

absl::StatusOr<Tensor> ReadIdx(const std::string& path, int rank) {
  const auto close = [](gzFile file) { gzclose(file); };
  const std::unique_ptr<gzFile_s, decltype(close)> file(gzopen(path.c_str(), "rb"), close);
  uint8_t word[4] = {};
  const auto read_word = [&] { return gzread(file.get(), word, sizeof word) == sizeof word; };
  constexpr uint8_t kUnsignedBytes = 8;
  OCTET_REQUIRE(file && read_word() && word[2] == kUnsignedBytes && word[3] == rank, path,
                ": cannot be read as an IDX file; download it again");
  Shape shape;
  int64_t bytes = 1;
  for (int axis = 0; axis < rank; ++axis) {
    OCTET_REQUIRE(read_word(), path, ": is cut short; download it again");
    shape.push_back(int64_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3]);
    bytes *= shape.back();
    OCTET_REQUIRE(bytes > 0 && bytes <= kMostIdxBytes, path,
                  ": is empty or over 1 GiB; download it again");
  }
  Tensor values = Tensor::Uninitialized(DType::kUint8, shape);
  OCTET_REQUIRE(gzread(file.get(), values.data(), bytes) == bytes, path,
                ": is cut short; download it again");
  return values;
}

absl::StatusOr<Tensor> ReadArray(const std::string& path, const std::string& name) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<Array> arrays, OpenNumpyFile(path));
  const auto found = std::ranges::find(arrays, name, &Array::name);
  OCTET_REQUIRE(found != arrays.end(), path, ": has no array '", name, "'; download it again");
  return WithContext(found->ReadAll(), path);
}

struct CifarBatches {
  std::string pixels;
  std::vector<int64_t> labels;
};

// Walks the opcodes of protocols 2 to 4. The pixels are the longest string, and the labels the
// integers between the key "labels" and the next string.
absl::Status ScanPickle(std::string_view bytes, CifarBatches& batches) {
  bool is_whole = true;
  const auto take = [&](uint64_t count) {
    is_whole = is_whole && count <= bytes.size();
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  const auto take_number = [&](size_t size) {
    uint64_t number = 0;
    std::ranges::copy(take(size), reinterpret_cast<char*>(&number));
    return number;
  };
  std::string_view longest;
  std::string_view latest;
  while (!bytes.empty()) {
    const char opcode = take(1)[0];
    const auto is_any = [opcode](std::string_view opcodes) {
      return opcodes.find(opcode) != std::string_view::npos;
    };
    if (is_any("UC\x8cTXB")) {
      latest = take(take_number(is_any("TXB") ? 4 : 1));
      if (latest.size() > longest.size()) longest = latest;
    } else if (is_any("KMJ")) {
      const uint64_t number = take_number(opcode == 'K' ? 1 : (opcode == 'M' ? 2 : 4));
      if (latest == "labels") batches.labels.push_back(static_cast<int64_t>(number));
    } else if (opcode == 'c') {
      for (int line = 0; line < 2; ++line) take(bytes.find('\n') + 1);
    } else if (is_any("\x80qhrj\x95")) {
      take(opcode == '\x95' ? 8 : (is_any("rj") ? 4 : 1));
    }
  }
  batches.pixels += longest;
  OCTET_REQUIRE(is_whole, "is cut short; download it again");
  return absl::OkStatus();
}

absl::Status ReadCifarBatch(const std::string& path, CifarBatches& batches) {
  OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  const std::string_view bytes = file->bytes();
  if (path.ends_with(".bin")) {
    for (size_t start = 0; start < bytes.size(); start += 1 + kCifarImageBytes) {
      batches.labels.push_back(static_cast<uint8_t>(bytes[start]));
      batches.pixels += bytes.substr(start + 1, kCifarImageBytes);
    }
  } else {
    OCTET_RETURN_IF_ERROR(WithContext(ScanPickle(bytes, batches), path));
  }
  OCTET_REQUIRE(
      !batches.labels.empty() && batches.pixels.size() == batches.labels.size() * kCifarImageBytes,
      path, ": is no batch of CIFAR-10; download it again");
  return absl::OkStatus();
}

}  // namespace

Tensor SmallImages::Rgb(int64_t index) const {
  const Shape& shape = pixels.shape();
  const int64_t area = shape[2] * shape[3];
  const uint8_t* planes = pixels.data<uint8_t>() + index * shape[1] * area;
  Tensor rgb = Tensor::Uninitialized(DType::kUint8, {shape[2], shape[3], 3});
  for (int64_t i = 0; i < 3 * area; ++i)
    rgb.data<uint8_t>()[i] = planes[i % 3 % shape[1] * area + i / 3];
  return rgb;
}

absl::StatusOr<SmallImages> ReadMnist(const std::string& root, std::string_view name, bool train) {
  const std::vector<fs::path> folders = {root, fs::path(root) / name / "raw"};
  const std::string images = absl::StrCat(train ? "train" : "t10k", "-images-idx3-ubyte");
  const std::string labels = absl::StrCat(train ? "train" : "t10k", "-labels-idx1-ubyte");
  const std::string images_path = FirstFile(folders, {images, images + ".gz"});
  const std::string labels_path = FirstFile(folders, {labels, labels + ".gz"});
  SmallImages result;
  if (!images_path.empty() && !labels_path.empty()) {
    OCTET_ASSIGN_OR_RETURN(result.pixels, ReadIdx(images_path, 3));
    OCTET_ASSIGN_OR_RETURN(result.labels, ReadIdx(labels_path, 1));
    result.files = {images_path, labels_path};
  } else {
    const std::string archive = name == "MNIST" ? FirstFile(folders, {"mnist.npz"}) : "";
    OCTET_REQUIRE(!archive.empty(), root, ": lacks ", images, ".gz or ", labels,
                  ".gz; Octet downloads nothing, so put them there");
    OCTET_ASSIGN_OR_RETURN(result.pixels, ReadArray(archive, train ? "x_train" : "x_test"));
    OCTET_ASSIGN_OR_RETURN(result.labels, ReadArray(archive, train ? "y_train" : "y_test"));
    result.files = {archive};
  }
  const Shape shape = result.pixels.shape();
  OCTET_REQUIRE(result.pixels.dtype() == DType::kUint8 && shape.size() == 3 &&
                    result.pixels.size() > 0 && result.labels.shape() == Shape{shape[0]},
                root, ": images of ", Describe(result.pixels), " and labels of ",
                Describe(result.labels), " are not ", name, "; download it again");
  return SmallImages{result.pixels.Reshaped({shape[0], 1, shape[1], shape[2]}),
                     Cast(result.labels, DType::kInt64), std::move(result.files)};
}

absl::StatusOr<SmallImages> ReadCifar10(const std::string& root, bool train) {
  const std::vector<fs::path> folders = {root, fs::path(root) / "cifar-10-batches-py",
                                         fs::path(root) / "cifar-10-batches-bin"};
  constexpr int kTrainingBatches = 5;
  CifarBatches batches;
  std::vector<std::string> files;
  for (int batch = 1; batch <= (train ? kTrainingBatches : 1); ++batch) {
    const std::string name = train ? absl::StrCat("data_batch_", batch) : "test_batch";
    const std::string path = FirstFile(folders, {name, name + ".bin"});
    OCTET_REQUIRE(!path.empty(), root, ": lacks cifar-10-batches-py/", name,
                  "; Octet downloads nothing, so unpack CIFAR-10 there");
    OCTET_RETURN_IF_ERROR(ReadCifarBatch(path, batches));
    files.push_back(path);
  }
  Tensor pixels =
      Tensor::Uninitialized(DType::kUint8, {std::ssize(batches.labels), 3, kCifarSide, kCifarSide});
  std::ranges::copy(batches.pixels, pixels.data<char>());
  return SmallImages{std::move(pixels), MakeVector(batches.labels), std::move(files)};
}

}  // namespace octet::internal
