#include "toolkit/data/sources/call_dataset.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "absl/strings/match.h"
#include "engine/api/boundary.h"
#include "graph/base/files.h"
#include "graph/onnx/import.h"
#include "toolkit/data/inputs.h"
#include "toolkit/data/numpy/reader.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLabelsFile = "output_0.pb";

std::string InputFile(const fs::path& folder, size_t index) {
  return folder / absl::StrCat("input_", index, ".pb");
}

struct Call {
  std::string source;
  std::vector<Array> arrays;
};

class CallDataset final : public Dataset {
 public:
  CallDataset(std::span<const Port> inputs, int64_t count,
              std::function<absl::StatusOr<Call>(int64_t)> open)
      : inputs_(inputs.begin(), inputs.end()), count_(count), open_(std::move(open)) {}

  int64_t batch_count() const override { return count_; }
  int64_t sample_count() const override { return count_; }

  absl::StatusOr<Batch> Read(int64_t index) const override {
    OCTET_REQUIRE(index >= 0 && index < count_, "the data has no call ", index);
    const std::scoped_lock lock(mutex_);
    OCTET_ASSIGN_OR_RETURN(Call call, open_(index));
    OCTET_ASSIGN_OR_RETURN(const MatchedArrays matched,
                           WithContext(MatchArrays(inputs_, std::move(call.arrays)), call.source));
    OCTET_ASSIGN_OR_RETURN(Batch batch, WithContext(MakeCall(inputs_, matched), call.source));
    batch.first_sample = index;
    batch.source = std::move(call.source);
    return batch;
  }

 private:
  std::vector<Port> inputs_;
  int64_t count_;
  std::function<absl::StatusOr<Call>(int64_t)> open_;
  mutable std::mutex mutex_;
};

absl::StatusOr<Array> OpenTensorFile(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  OCTET_ASSIGN_OR_RETURN(NamedTensor named, WithContext(ImportTensor(bytes), path));
  return ArrayOf(std::move(named.name), std::move(named.tensor));
}

absl::StatusOr<std::vector<Array>> OpenTestSet(const fs::path& folder,
                                               std::span<const Port> inputs) {
  std::vector<Array> arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    OCTET_ASSIGN_OR_RETURN(Array array, OpenTensorFile(InputFile(folder, i)));
    if (std::ranges::find(inputs, array.name, &Port::name) == inputs.end())
      array.name = inputs[i].name;
    arrays.push_back(std::move(array));
  }
  if (std::error_code error; fs::exists(folder / kLabelsFile, error)) {
    OCTET_ASSIGN_OR_RETURN(arrays.emplace_back(), OpenTensorFile(folder / kLabelsFile));
    arrays.back().name = kLabelsName;
  }
  return arrays;
}

}  // namespace

absl::StatusOr<std::vector<Array>> OpenArrays(const std::string& path,
                                              std::span<const Port> inputs) {
  if (std::error_code error; fs::is_directory(path, error)) return OpenTestSet(path, inputs);
  if (!absl::EndsWithIgnoreCase(path, ".pb")) return OpenNumpyFile(path);
  OCTET_ASSIGN_OR_RETURN(Array array, OpenTensorFile(path));
  return std::vector{std::move(array)};
}

std::vector<std::string> FilesOfCall(const std::string& path, std::span<const Port> inputs) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<std::string> files;
  files.reserve(inputs.size() + 1);
  for (size_t i = 0; i < inputs.size(); ++i) files.push_back(InputFile(path, i));
  if (const fs::path labels = fs::path(path) / kLabelsFile; fs::exists(labels, error))
    files.push_back(labels);
  return files;
}

std::unique_ptr<Dataset> MakeFileDataset(std::span<const Port> inputs,
                                         std::vector<std::string> paths) {
  const int64_t count = std::ssize(paths);
  auto open = [paths = std::move(paths), ports = std::vector(inputs.begin(), inputs.end())](
                  int64_t index) -> absl::StatusOr<Call> {
    OCTET_ASSIGN_OR_RETURN(std::vector<Array> arrays, OpenArrays(paths[index], ports));
    return Call{paths[index], std::move(arrays)};
  };
  return std::make_unique<CallDataset>(inputs, count, std::move(open));
}

std::unique_ptr<Dataset> MakeCallbackDataset(std::span<const Port> inputs, int64_t calls,
                                             decltype(Data::read) read) {
  auto open = [read = std::move(read)](int64_t index) -> absl::StatusOr<Call> {
    Call call{absl::StrCat("call ", index, " of the data")};
    const auto tensors = read(index);
    if (!tensors) return WithContext(ToStatus(tensors.error()), call.source);
    for (const auto& [name, tensor] : *tensors) {
      OCTET_RETURN_IF_ERROR(WithContext(CheckShape(tensor.dtype(), tensor.shape()), call.source));
      OCTET_REQUIRE(SizeOf(tensor.dtype()) > 0 && (HasData(tensor) || tensor.size() == 0),
                    call.source, ": '", name, "' has no type or no data");
      // The caller may reuse its buffers for the next call.
      call.arrays.push_back(ArrayOf(name, Clone(tensor)));
    }
    return call;
  };
  return std::make_unique<CallDataset>(inputs, calls, std::move(open));
}

}  // namespace octet::internal
