// From the public description of data to a data set for one model.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_OPEN_H_
#define OCTET_TOOLKIT_DATA_SOURCES_OPEN_H_

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "octet/data.h"
#include "quant/samples/dataset.h"
#include "toolkit/data/images/transforms.h"
#include "toolkit/data/sources/class_labels.h"

namespace octet::internal {

struct OpenedData {
  std::unique_ptr<Dataset> dataset;
  std::string preprocess_record;   // For images: what to store under kPreprocessKey.
  bool file_per_call = false;      // The data is a folder of array files or test sets.
  ClassLabels classes;             // What its labels stand for, until they are settled.
  ClassNames class_names;          // From Data::classes.
  std::vector<std::string> notes;  // What the user should know, such as files that were left out.
  // Every file that the data consists of, also those that a limit on samples leaves out: images,
  // arrays, lists, labels and class names. The same data gives the same order.
  std::vector<std::string> files;
};

// Whether any of the path, the arrays and the callback is set.
bool HasOwnSamples(const Data& data);
// The files and folders that it reads.
std::vector<std::string> PathsOf(const Data& data);

// From the settings if any are given, and otherwise from the model's record, less its randomness.
absl::StatusOr<Transforms> ChooseTransforms(const Preprocessing& settings, const Port& input,
                                            const std::map<std::string, std::string>& metadata);

// Asked only if the data turns out to be images.
using TransformChooser = std::function<absl::StatusOr<Transforms>(const Port& input)>;

// OpenData without regard to the loader.
absl::StatusOr<OpenedData> OpenOwnSamples(const Data& data, std::span<const Port> inputs,
                                          const std::map<std::string, std::string>& metadata,
                                          const TransformChooser& choose_transforms);

// Refuses data that is empty, all NaN or unfit for the inputs, as far as its first samples show.
// `metadata` is the model's, for its record of preprocessing. Arrays in memory must outlive the
// result.
absl::StatusOr<OpenedData> OpenData(const Data& data, std::span<const Port> inputs,
                                    const std::map<std::string, std::string>& metadata = {});

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_OPEN_H_
