#include "toolkit/evaluate/loaded_model.h"

#include <filesystem>

#include "engine/packing.h"
#include "engine/simplify.h"
#include "graph/base/files.h"
#include "graph/onnx/import.h"
#include "kernels/portable/random.h"
#include "quant/calibration/statistics.h"
#include "quant/team/team.h"

namespace octet::internal {

absl::StatusOr<Graph> LoadGraph(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(Graph graph, ImportModelFile(path));
  OCTET_RETURN_IF_ERROR(WithContext(Simplify(graph), path));
  return graph;
}

absl::StatusOr<Graph> LoadLeadersGraph(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(const Parcel file,
                         Team::Current().From(0, [&]() -> absl::StatusOr<Parcel> {
                           OCTET_ASSIGN_OR_RETURN(const auto mapped, MappedFile::Open(path));
                           return Parcel{TextTensor(mapped->bytes())};
                         }));
  OCTET_ASSIGN_OR_RETURN(Graph graph,
                         WithContext(ImportModel({file[0].data<char>(), file[0].bytes()},
                                                 std::filesystem::absolute(path).parent_path()),
                                     path));
  OCTET_RETURN_IF_ERROR(WithContext(Simplify(graph), path));
  return graph;
}

absl::Status RequireSameModel(const std::string& path, const Graph& graph) {
  Team& team = Team::Current();
  if (team.size() == 1) return absl::OkStatus();
  return WithContext(team.RequireSame("another model", ModelFingerprint(graph)), path);
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::Run(std::span<const Tensor> inputs,
                                                     const RunOptions& options) const {
  return WithContext(session->Run(inputs, options), path);
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::RunAlike(const Batch& batch,
                                                          std::span<const Tensor> inputs) const {
  RestartRandomDraws(batch.first_sample);
  return WithContext(Run(inputs), batch.source);
}

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, Graph graph, int threads,
                                      Backend backend) {
  const SessionOptions options{.threads = threads, .prefer_onednn = backend == Backend::kOneDnn};
  OCTET_ASSIGN_OR_RETURN(auto session,
                         WithContext(Session::Create(std::move(graph), options), path));
  return LoadedModel{path, std::move(session)};
}

absl::StatusOr<std::vector<LoadedModel>> LoadModels(const std::vector<std::string>& paths,
                                                    int threads, Backend backend) {
  OCTET_REQUIRE(!paths.empty(), "name at least one model");
  std::vector<LoadedModel> models;
  for (const std::string& path : paths) {
    OCTET_ASSIGN_OR_RETURN(Graph graph, LoadGraph(path));
    OCTET_RETURN_IF_ERROR(RequireSameModel(path, graph));
    PackWeights(graph, {.prefer_onednn = backend == Backend::kOneDnn});
    OCTET_ASSIGN_OR_RETURN(models.emplace_back(),
                           LoadModel(path, std::move(graph), threads, backend));
  }
  return models;
}

std::map<std::string, std::string> JoinMetadata(std::span<const LoadedModel> models) {
  std::map<std::string, std::string> metadata;
  for (const LoadedModel& model : models)
    metadata.insert(model.graph().metadata.begin(), model.graph().metadata.end());
  return metadata;
}

}  // namespace octet::internal
