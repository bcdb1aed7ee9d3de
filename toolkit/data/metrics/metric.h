// Scores that are summed batch by batch.
#ifndef OCTET_TOOLKIT_DATA_METRICS_METRIC_H_
#define OCTET_TOOLKIT_DATA_METRICS_METRIC_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"
#include "octet/evaluate.h"

namespace octet::internal {

// One batch, without its padding.
struct ScoredBatch {
  Tensor output;
  Tensor target;                // The labels, or a reference model's output.
  Shape input_shape;            // Of the first input; a box decoder takes the image's size from it.
  std::vector<Tensor> outputs;  // All of the model's, for the metrics that read several.
  // A text model's inputs, as far as it has them.
  Tensor token_ids;
  Tensor token_types;
  Tensor attention_mask;
};

class Metric {
 public:
  virtual ~Metric() = default;
  virtual absl::Status Add(const ScoredBatch& scored) = 0;
  // Over everything added; NaN if that was nothing that counts.
  virtual double Value() const = 0;
  // Whether answers that ignore the input could have scored as well on these targets.
  virtual bool IsAtChance() const { return false; }
};

// Whether a score that can reach 1 is out of reach of chance, which gives that mean and deviation.
bool BeatsChance(double score, double mean, double deviation);

enum class Against { kLabels, kReference, kEither, kNothing };

struct MetricKind {
  std::string_view name;
  Against against;
  bool higher_is_better;
  // Whether labels can be the target of this output.
  bool (*suits)(const Tensor& output, const Tensor& labels);
  std::unique_ptr<Metric> (*make)(const EvaluateOptions& options);

  bool counts_classes() const;
  bool reads_boxes() const;
};

// Takes the names of EvaluateOptions::metrics in any case, and usual other spellings.
absl::StatusOr<const MetricKind*> FindMetric(std::string_view name);

// What the metric compares this output with; never kEither. It is kLabels also if it needs labels
// and these, which may be undefined, do not suit.
Against ChooseTarget(const MetricKind& kind, const Tensor& output, const Tensor& labels,
                     ModelAsLabels model_as_labels);

// The metrics that such labels, which may be undefined, call for.
std::vector<std::string> DefaultMetrics(const Tensor& output, const Tensor& labels,
                                        bool has_reference);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_METRICS_METRIC_H_
