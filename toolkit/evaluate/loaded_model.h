// Model files, made ready to run.
#ifndef OCTET_TOOLKIT_EVALUATE_LOADED_MODEL_H_
#define OCTET_TOOLKIT_EVALUATE_LOADED_MODEL_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/session.h"
#include "octet/model.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

// Imports and simplifies. Errors name the file.
absl::StatusOr<Graph> LoadGraph(const std::string& path);

// The same for a file that only the team's leader need have. Each rank reads external data itself.
absl::StatusOr<Graph> LoadLeadersGraph(const std::string& path);
// Refuses a rank whose graph is not the leader's.
absl::Status RequireSameModel(const std::string& path, const Graph& graph);

struct LoadedModel {
  std::string path;
  std::shared_ptr<Session> session;

  const Graph& graph() const { return session->graph(); }
  // Errors name the file.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                          const RunOptions& options = {}) const;
  // The same, with the random draws that every model gets for this batch.
  absl::StatusOr<std::vector<Tensor>> RunAlike(const Batch& batch,
                                               std::span<const Tensor> inputs) const;
};

// `graph` has been simplified. Errors name the file.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, Graph graph, int threads,
                                      Backend backend);

absl::StatusOr<std::vector<LoadedModel>> LoadModels(const std::vector<std::string>& paths,
                                                    int threads, Backend backend);

// The metadata of all the models; an earlier one's value wins.
std::map<std::string, std::string> JoinMetadata(std::span<const LoadedModel> models);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_LOADED_MODEL_H_
