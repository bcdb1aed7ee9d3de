// From a plan to a quantized graph.
#ifndef OCTET_QUANT_ALGORITHMS_BUILDER_H_
#define OCTET_QUANT_ALGORITHMS_BUILDER_H_

#include <map>
#include <string>

#include "quant/algorithms/moments.h"
#include "quant/algorithms/ranges.h"
#include "quant/qdq/plan.h"

namespace octet::internal {

struct QuantizedModel {
  Graph graph;
  QuantizeReport report;
};

// Fills in what is true of the layer in any precision.
void ReportLayer(const Layer& layer, LayerReport& report);

// A result depends on the plan alone; the builder only keeps what later plans can use again. The
// model and the moments must outlive it. Not for several threads at once.
class ModelBuilder {
 public:
  // Layers without moments get their weights rounded to nearest.
  ModelBuilder(const FloatModel& model, const Moments& moments, int threads)
      : model_(model), moments_(moments), threads_(threads), ranges_(model) {}

  const FloatModel& model() const { return model_; }

  // Ready for a Session or for export.
  absl::StatusOr<Graph> Build(const QuantPlan& plan);
  absl::StatusOr<QuantizedModel> BuildWithReport(const QuantPlan& plan);

 private:
  absl::StatusOr<Graph> Build(const QuantPlan& plan, std::map<std::string, LayerReport>* reports);

  const FloatModel& model_;
  const Moments& moments_;
  int threads_;
  RangeCache ranges_;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_ALGORITHMS_BUILDER_H_
