// Everything that is learned from the data, once. Any number of plans can then be built from it.
#ifndef OCTET_QUANT_ALGORITHMS_CALIBRATION_H_
#define OCTET_QUANT_ALGORITHMS_CALIBRATION_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "quant/algorithms/builder.h"
#include "quant/algorithms/judge.h"

namespace octet::internal {

struct Calibration {
  std::unique_ptr<const FloatModel> model;  // With the statistics that the plan builds on.
  Moments moments;                          // Empty without data, or with Effort::kFast.
  QuantPlan plan;                           // The settings resolved, and improved by trials.
  // On samples that the moments do not know, if there are enough. It reads the data set.
  std::optional<Judge> judge;
  double trial_sqnr_db = 0;  // What the judge made of the plan, if there were trials.
  std::map<std::string, double> layer_sqnr_db;  // For the layers that were tried alone.

  // Those of all samples, if the model went back to the ranges that the trials had judged.
  std::optional<Statistics> unused_statistics;

  const Statistics& all_statistics() const {
    return unused_statistics ? *unused_statistics : model->statistics();
  }

  // Where calibration left no judge, makes one on so many samples of `data`.
  absl::Status EnsureJudge(const Dataset& data, int64_t samples, const Workspace& workspace);
};

// `graph` has been simplified. `earlier` is merged with the statistics of `data`, which may be null
// then, or with Approach::kDynamic. A model that is quantized already is refused.
absl::StatusOr<Calibration> Calibrate(const Graph& graph, const Dataset* data,
                                      const QuantSettings& settings,
                                      const Workspace& workspace = {},
                                      std::optional<Statistics> earlier = {});

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_CALIBRATION_H_
