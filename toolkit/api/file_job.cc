#include "toolkit/api/file_job.h"

#include "absl/strings/str_replace.h"
#include "engine/simplify.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "quant/team/team.h"
#include "toolkit/api/output_path.h"
#include "toolkit/data/sources/shared.h"

namespace octet::internal {
namespace {

std::string ExternalDataOf(const std::string& path) { return path + ".data"; }

}  // namespace

absl::Status FileJob::Start(Paths paths) {
  paths_ = std::move(paths);
  paths_.inputs.push_back(paths_.model);
  std::erase(paths_.inputs, "");
  std::erase(paths_.outputs, "");
  if (!Team::Current().leads()) return absl::OkStatus();
  for (const std::string& output : paths_.outputs)
    OCTET_RETURN_IF_ERROR(CheckOutputFile(output, paths_.inputs));
  return CheckOutputsDiffer(paths_.outputs);
}

absl::Status FileJob::PlanModel(const std::string& path) {
  if (!Team::Current().leads()) {
    output_path_ = path;
    return absl::OkStatus();
  }
  OCTET_RETURN_IF_ERROR(CheckOutputFile(path, paths_.inputs));
  OCTET_RETURN_IF_ERROR(WithContext(CheckAreNoInputs({ExternalDataOf(path)}, paths_.inputs),
                                    absl::StrCat(path, ": the place for its external data")));
  output_path_ = path;
  return CheckOutputsDiffer(Outputs());
}

std::vector<std::string> FileJob::Outputs() const {
  std::vector<std::string> outputs = paths_.outputs;
  if (!output_path_.empty())
    outputs.insert(outputs.begin(), {output_path_, ExternalDataOf(output_path_)});
  return outputs;
}

absl::Status FileJob::AddInputs(const std::vector<std::string>& paths) {
  paths_.inputs.insert(paths_.inputs.end(), paths.begin(), paths.end());
  return CheckAreNoInputs(Outputs(), paths);
}

absl::StatusOr<Graph> FileJob::Import() {
  std::vector<std::string> external_files;
  OCTET_ASSIGN_OR_RETURN(Graph graph, ImportModelFile(paths_.model, &external_files));
  OCTET_RETURN_IF_ERROR(AddInputs(external_files));
  OCTET_RETURN_IF_ERROR(RequireSameModel(paths_.model, graph));
  return graph;
}

absl::StatusOr<Graph> FileJob::Load() {
  OCTET_ASSIGN_OR_RETURN(Graph graph, Import());
  OCTET_RETURN_IF_ERROR(WithContext(Simplify(graph), paths_.model));
  return graph;
}

absl::StatusOr<LoadedModel> FileJob::Load(int threads, Backend backend) {
  OCTET_ASSIGN_OR_RETURN(Graph graph, Load());
  return LoadModel(paths_.model, std::move(graph), threads, backend);
}

absl::StatusOr<OpenedData> FileJob::Open(const Data& data, const Graph& graph) {
  OCTET_RETURN_IF_ERROR(AddInputs(PathsOf(data)));
  OCTET_ASSIGN_OR_RETURN(OpenedData opened, OpenSharedData(data, graph.inputs, graph.metadata));
  OCTET_RETURN_IF_ERROR(AddInputs(opened.files));
  return opened;
}

void FileJob::Record(const OpenedData& opened) {
  if (!opened.preprocess_record.empty()) Record(kPreprocessKey, opened.preprocess_record);
}

absl::Status FileJob::Write(Graph graph) const {
  for (const auto& [key, value] : metadata_) graph.metadata[key] = value;
  return Team::Current().OnLeader([&] { return ExportModelFile(graph, output_path_); });
}

std::vector<std::string> FileJob::WithoutFolders(std::vector<std::string> texts) const {
  std::map<std::string, std::string> folders;
  for (const std::vector<std::string>& paths : {paths_.inputs, Outputs()}) {
    for (std::string_view path : paths) {
      while (path.ends_with('/')) path.remove_suffix(1);
      if (path.starts_with('/'))
        folders.emplace(path.rfind('/') > 0 ? path.substr(0, path.rfind('/') + 1) : path,
                        path.rfind('/') > 0 ? "" : path.substr(1));
    }
  }
  for (std::string& text : texts) text = absl::StrReplaceAll(text, folders);
  return texts;
}

std::vector<std::string> InputPaths(const std::string& model_path, const Data& data,
                                    const QuantizeOptions& options) {
  std::vector<std::string> paths = PathsOf(data);
  paths.push_back(model_path);
  paths.insert(paths.end(), options.statistics_files.begin(), options.statistics_files.end());
  if (options.recipe_rules) paths.push_back(options.recipe_rules->file);
  return paths;
}

Data DataToCalibrate(Data data, const QuantizeOptions& options) {
  if (options.approach == Approach::kDynamic && !HasOwnSamples(data)) return {};
  return data;
}

}  // namespace octet::internal
