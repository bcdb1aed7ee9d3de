// What the commands that write files share.
#ifndef OCTET_TOOLKIT_API_FILE_JOB_H_
#define OCTET_TOOLKIT_API_FILE_JOB_H_

#include <map>
#include <string>
#include <vector>

#include "octet/quantize.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/evaluate/loaded_model.h"

namespace octet::internal {

// Loads the model, opens the data, records the metadata and writes the result. It thus learns of
// every file that is read, and refuses each step after which an output would replace one. In a
// team, the leader alone looks at the outputs and writes them.
class FileJob {
 public:
  // Any of them but the first may be empty.
  struct Paths {
    std::string model;
    std::vector<std::string> inputs;   // Other files and folders, as far as they are known.
    std::vector<std::string> outputs;  // Other than the model.
  };

  // Checks that the outputs differ and can be written, and clears what killed runs left there.
  absl::Status Start(Paths paths);

  // Checks a place for the resulting model and its external data, now and at each later step.
  absl::Status PlanModel(const std::string& path);

  absl::StatusOr<Graph> Import();                                  // As the file has it.
  absl::StatusOr<Graph> Load();                                    // Simplified.
  absl::StatusOr<LoadedModel> Load(int threads, Backend backend);  // Ready to run.
  absl::StatusOr<OpenedData> Open(const Data& data, const Graph& graph);

  void Record(const std::string& key, std::string value) { metadata_[key] = std::move(value); }
  // That the result is made from this data.
  void Record(const OpenedData& opened);

  // Writes the graph with what was recorded, to the place that was planned last.
  absl::Status Write(Graph graph) const;

  // For text that goes into a report: the folders of absolute paths are left out.
  std::vector<std::string> WithoutFolders(std::vector<std::string> texts) const;

  const std::string& model_path() const { return paths_.model; }
  const std::string& output_path() const { return output_path_; }
  const std::vector<std::string>& inputs() const { return paths_.inputs; }

 private:
  std::vector<std::string> Outputs() const;
  absl::Status AddInputs(const std::vector<std::string>& paths);

  Paths paths_;
  std::string output_path_;
  std::map<std::string, std::string> metadata_;
};

// What calibration reads, the recipe included, and must never overwrite.
std::vector<std::string> InputPaths(const std::string& model_path, const Data& data,
                                    const QuantizeOptions& options);

// `data`, but without a recipe's dataset if the approach needs none.
Data DataToCalibrate(Data data, const QuantizeOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_API_FILE_JOB_H_
