#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "engine/api/boundary.h"
#include "octet/evaluate.h"
#include "quant/comparison/fidelity.h"
#include "quant/samples/progress.h"
#include "quant/team/team.h"
#include "toolkit/api/file_job.h"
#include "toolkit/api/output_path.h"
#include "toolkit/data/numpy/writer.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/evaluate/clipping.h"

namespace octet {
namespace internal {
namespace {

constexpr int64_t kOneCallBytes = 1 << 20;

bool IsNpy(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".npy"); }

// The outputs of equal calls as one array, without a second copy of them all.
absl::StatusOr<Array> JoinedArray(const std::string& name, std::vector<Tensor> parts) {
  if (parts.size() == 1) return ArrayOf(name, parts[0]);
  std::vector<int64_t> starts = {0};
  for (Tensor& part : parts) {
    if (part.rank() == 0) part = part.Reshaped({1});
    const absl::Status joinable =
        JoinRows({{SliceRows(parts[0], 0, 0), SliceRows(part, 0, 0)}}).status();
    OCTET_REQUIRE(joinable.ok(), "output '", name, "' is ", Describe(parts[0]),
                  " for one call and ", Describe(part),
                  " for another, so it cannot form one array; give inputs of one size, or write a "
                  "folder from a folder of .npz");
    starts.push_back(starts.back() + part.shape()[0]);
  }
  Array array{name, parts[0].dtype(), parts[0].shape()};
  array.shape[0] = starts.back();
  array.read_rows = [parts = std::move(parts), starts](int64_t first, int64_t count) {
    std::vector<Tensor> pieces = {SliceRows(parts[0], 0, 0)};
    for (size_t i = std::ranges::upper_bound(starts, first) - starts.begin() - 1;
         i < parts.size() && starts[i] < first + count; ++i) {
      const int64_t begin = std::max(first, starts[i]);
      pieces.push_back(
          SliceRows(parts[i], begin - starts[i], std::min(first + count, starts[i + 1]) - begin));
    }
    return JoinRows(pieces);
  };
  return array;
}

class OutputSaver {
 public:
  OutputSaver(FileJob& job, LoadedModel model, const std::string& path, const SaveOptions& options)
      : job_(job), model_(std::move(model)), path_(path), options_(options) {}

  absl::StatusOr<SavedOutputs> Save(Data data) && {
    const Graph& graph = model_.graph();
    OCTET_REQUIRE(!IsNpy(path_) || graph.outputs.size() == 1, path_, ": cannot hold the model's ",
                  graph.outputs.size(), " outputs; name an .npz file");
    if (graph.inputs.empty() && !HasSamples(data))
      data = {.read = [](int64_t) { return Result(std::map<std::string, Tensor>()); }, .calls = 1};
    OCTET_ASSIGN_OR_RETURN(OpenedData opened, job_.Open(data, graph));
    OCTET_RETURN_IF_ERROR(CheckAreNoInputs({path_}, job_.inputs()));
    if (data.batch == 0 && !data.read && !opened.file_per_call &&
        opened.preprocess_record.empty()) {
      OCTET_ASSIGN_OR_RETURN(const bool one_call, SuitsOneCall(*opened.dataset));
      if (one_call) {
        data.batch = opened.dataset->sample_count();
        OCTET_ASSIGN_OR_RETURN(opened, OpenData(data, graph.inputs, graph.metadata));
      }
    }
    const Dataset& dataset = *opened.dataset;
    saved_ = {.samples = dataset.sample_count(), .warnings = opened.notes};
    OCTET_ASSIGN_OR_RETURN(const auto clipping, FindClipping(graph, dataset, options_.threads));
    saved_.warnings.insert(saved_.warnings.end(), clipping.begin(), clipping.end());
    const bool to_folder =
        opened.file_per_call && !IsNpy(path_) && !absl::EndsWithIgnoreCase(path_, ".npz");
    OCTET_RETURN_IF_ERROR(to_folder ? SaveFolder(dataset) : SaveFile(dataset));
    return std::move(saved_);
  }

 private:
  // Whether arrays are better run whole: they are small, or the outputs do not follow the first
  // axis, which then is no batch.
  absl::StatusOr<bool> SuitsOneCall(const Dataset& dataset) const {
    if (dataset.batch_count() == 1) return false;
    OCTET_ASSIGN_OR_RETURN(const Batch batch, dataset.Read(0));
    int64_t bytes = 0;
    for (const Tensor& input : batch.inputs) bytes += static_cast<int64_t>(input.bytes());
    if (bytes <= kOneCallBytes / dataset.batch_count()) return true;
    const auto outputs = model_.Run(batch.inputs);
    return !outputs.ok() || std::ranges::any_of(*outputs, [&](const Tensor& output) {
      return output.rank() == 0 || output.shape()[0] != batch.samples + batch.padding;
    });
  }

  absl::StatusOr<std::vector<Tensor>> Run(const Dataset& dataset, int64_t index,
                                          std::string& source) const {
    OCTET_ASSIGN_OR_RETURN(const Batch batch, dataset.Read(index));
    source = batch.source;
    OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                           WithContext(model_.Run(batch.inputs), source));
    for (Tensor& output : outputs) output = WithoutPadding(output, batch);
    OCTET_RETURN_IF_ERROR(
        ReportProgress(options_.progress, "running", index + 1, dataset.batch_count()));
    return outputs;
  }

  // `calls` holds each call's outputs.
  absl::Status Write(const std::string& path, const std::vector<std::vector<Tensor>>& calls) {
    std::vector<Array> arrays;
    for (size_t i = 0; i < model_.graph().outputs.size(); ++i) {
      std::vector<Tensor> parts(calls.size());
      std::ranges::transform(calls, parts.begin(), [i](const auto& outputs) { return outputs[i]; });
      OCTET_ASSIGN_OR_RETURN(
          arrays.emplace_back(),
          WithContext(JoinedArray(model_.graph().outputs[i].name, std::move(parts)), path));
      if (saved_.files == 0)
        saved_.arrays.push_back({arrays[i].name, arrays[i].dtype, arrays[i].shape});
    }
    ++saved_.files;
    return IsNpy(path) ? WriteNpy(path, arrays[0]) : WriteNpz(path, arrays);
  }

  absl::Status SaveFile(const Dataset& dataset) {
    OCTET_RETURN_IF_ERROR(CheckOutputFile(path_, {}));
    std::vector<std::vector<Tensor>> calls;
    std::string source;
    for (int64_t index = 0; index < dataset.batch_count(); ++index) {
      OCTET_ASSIGN_OR_RETURN(calls.emplace_back(), Run(dataset, index, source));
    }
    return Write(path_, calls);
  }

  absl::Status SaveFolder(const Dataset& dataset) {
    OCTET_ASSIGN_OR_RETURN(const auto folder, StagedFolder::Create(path_));
    std::set<std::string> names;
    for (int64_t index = 0; index < dataset.batch_count(); ++index) {
      std::string source;
      OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, Run(dataset, index, source));
      std::filesystem::path place = std::filesystem::absolute(source).lexically_normal();
      if (!place.has_filename()) place = place.parent_path();
      const std::string name = place.stem().string() + ".npz";
      OCTET_REQUIRE(names.insert(name).second, source, ": its outputs would share the name ", name,
                    " with another call's; rename it");
      const absl::Status status = Write(folder->PathOf(name), {outputs});
      if (status.ok()) continue;
      return {status.code(),
              absl::StrReplaceAll(status.message(),
                                  {{folder->PathOf(name), absl::StrCat(path_, "/", name)}})};
    }
    return folder->Commit(job_.inputs());
  }

  FileJob& job_;
  LoadedModel model_;
  const std::string& path_;
  const SaveOptions& options_;
  SavedOutputs saved_;
};

absl::StatusOr<SavedOutputs> SaveOutputsOfFile(const std::string& model_path, const Data& data,
                                               const std::string& output_path,
                                               const SaveOptions& options) {
  FileJob job;
  OCTET_RETURN_IF_ERROR(job.Start({model_path}));
  OCTET_ASSIGN_OR_RETURN(LoadedModel model, job.Load(options.threads, options.backend));
  return OutputSaver(job, std::move(model), output_path, options).Save(data);
}

}  // namespace
}  // namespace internal

Result<SavedOutputs> SaveOutputs(const std::string& model_path, const Data& data,
                                 const std::string& output_path, const SaveOptions& options) {
  const internal::TeamScope alone;
  return internal::AtBoundary(
      [&] { return internal::SaveOutputsOfFile(model_path, data, output_path, options); });
}

}  // namespace octet
