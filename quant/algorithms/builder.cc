#include "quant/algorithms/builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/base/cpu.h"
#include "kernels/parallel.h"
#include "quant/algorithms/balance.h"
#include "quant/algorithms/freeze.h"

namespace octet::internal {
namespace {

void ReportInput(const QuantizedValue& value, const Quantizer& quantizer,
                 const TensorPlan& settings, const TensorStatistics& statistics,
                 LayerReport& report) {
  const std::vector<float> multipliers = Quantizer::For(value, quantizer.multipliers);
  const std::vector<float> shifts = Quantizer::For(value, quantizer.shifts);
  report.input = value.name;
  report.activation_bits = settings.bits;
  report.channels_scaled = !multipliers.empty();
  report.method = report.channels_scaled && settings.method == RangeMethod::kEntropy
                      ? RangeMethod::kMse
                      : settings.method;
  double signal = 0;
  double noise = 0;
  for (size_t c = 0; c < statistics.channels.size(); ++c) {
    const double multiplier = multipliers.empty() ? 1 : multipliers[c];
    const int32_t zero_point =
        quantizer.zero_points.empty() ? quantizer.zero_point : quantizer.zero_points[c];
    const auto value_of = [&](int32_t level) {
      return (static_cast<double>(level - zero_point) * quantizer.scale -
              (shifts.empty() ? 0 : shifts[c])) /
             multiplier;
    };
    const Range range{value_of(quantizer.low), value_of(quantizer.high)};
    report.low = std::min<float>(report.low, range.low);
    report.high = std::max<float>(report.high, range.high);
    const Distribution values(statistics.channels[c]);
    signal += values.mass() * values.mean_square();
    noise += values.mass() * values.Error(range, quantizer.scale / multiplier);
  }
  if (signal > 0 && noise > 0) report.input_sqnr_db = 10 * std::log10(signal / noise);
}

class CalibratedParameters : public Parameters {
 public:
  CalibratedParameters(const FloatModel& model, const QuantPlan& plan, const Moments& moments,
                       RangeCache& ranges, std::map<std::string, LayerReport>* reports)
      : model_(model), plan_(plan), moments_(moments), ranges_(ranges), reports_(reports) {}

  Quantizer QuantizerFor(const Site& site) override {
    Quantizer quantizer = ChooseQuantizer(site, plan_, ranges_);
    for (const QuantizedValue& value : site.values) {
      for (const Read& read : value.reads) {
        if (reports_ != nullptr && read.kind == Read::kLayer)
          ReportInput(value, quantizer, site.settings, *model_.StatisticsOf(value.name),
                      (*reports_)[read.layer->name()]);
      }
    }
    return quantizer;
  }

  absl::StatusOr<FrozenLayer> Freeze(const Layer& layer, const LayerScaling& scaling) override {
    const auto moments = moments_.find(layer.name());
    FreezeResult result = FreezeLayer(layer, model_, plan_, scaling,
                                      moments == moments_.end() ? nullptr : moments->second.get());
    if (reports_ != nullptr && std::isfinite(result.weight_sqnr_db))
      (*reports_)[layer.name()].weight_sqnr_db = result.weight_sqnr_db;
    return std::move(result.frozen);
  }

 private:
  const FloatModel& model_;
  const QuantPlan& plan_;
  const Moments& moments_;
  RangeCache& ranges_;
  std::map<std::string, LayerReport>* reports_;
};

void ReportPlan(const Layer& layer, const LayerPlan& plan, LayerReport& report) {
  report.name = layer.name();
  report.type = layer.node().op.type;
  for (const Node* node : layer.group.nodes) {
    if (node != &layer.node()) report.merged.push_back(node->name);
    report.merged.insert(report.merged.end(), node->origins.begin(), node->origins.end());
  }
  report.precision = plan.precision;
  report.reason = plan.reason;
  report.multiply_adds = layer.multiply_adds;
  if (!plan.is_int8()) return;
  report.weight_bits = plan.weight.bits;
  report.safe_group =
      plan.weight.scheme == Scheme::kSymmetric ? plan.safe_group : std::min(plan.safe_group, 2);
}

}  // namespace

absl::StatusOr<Graph> ModelBuilder::Build(const QuantPlan& plan,
                                          std::map<std::string, LayerReport>* reports) {
  const ThreadScope threads(threads_ > 0 ? threads_ : AvailableCpus());
  CalibratedParameters parameters(model_, plan, moments_, ranges_, reports);
  OCTET_ASSIGN_OR_RETURN(Graph graph, InsertQuantizers(model_, plan, parameters));
  return graph;
}

absl::StatusOr<Graph> ModelBuilder::Build(const QuantPlan& plan) { return Build(plan, nullptr); }

absl::StatusOr<QuantizedModel> ModelBuilder::BuildWithReport(const QuantPlan& plan) {
  std::map<std::string, LayerReport> reports;
  QuantizedModel result;
  OCTET_ASSIGN_OR_RETURN(result.graph, Build(plan, &reports));
  for (const Layer* layer : model_.layers())
    ReportPlan(*layer, plan.Of(*layer),
               result.report.layers.emplace_back(std::move(reports[layer->name()])));
  result.report.int8_mac_share = Int8Share(model_, plan);
  result.report.samples = model_.statistics().samples;
  result.report.warnings = DescribeAnomalies(model_.statistics(), model_.graph());
  return result;
}

}  // namespace octet::internal
