#include "toolkit/evaluate/loaded_model.h"

#include "engine/packing.h"
#include "engine/simplify.h"
#include "graph/onnx/import.h"
#include "kernels/portable/random.h"

namespace octet::internal {

absl::StatusOr<Graph> LoadGraph(const std::string& path) {
  OCTET_ASSIGN_OR_RETURN(Graph graph, ImportModelFile(path));
  OCTET_RETURN_IF_ERROR(WithContext(Simplify(graph), path));
  return graph;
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
