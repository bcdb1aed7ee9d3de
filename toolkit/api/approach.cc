#include "toolkit/api/approach.h"

#include <algorithm>
#include <utility>

#include "toolkit/evaluate/verdict.h"
#include "toolkit/quantize/blame.h"
#include "toolkit/quantize/quantizer.h"
#include "toolkit/recipe/record.h"

namespace octet::internal {
namespace {

class Int8Quantizer : public ModelQuantizer {
 public:
  explicit Int8Quantizer(QuantizeOptions options) : options_(std::move(options)) {}

  absl::StatusOr<QuantizedModel> Quantize(Graph graph, const Dataset* data) override {
    OCTET_ASSIGN_OR_RETURN(calibration_, CalibrateAsAsked(graph, data, options_));
    OCTET_RETURN_IF_ERROR(RepeatTuning(options_, calibration_));
    OCTET_ASSIGN_OR_RETURN(QuantizedModel model, FinishModel(calibration_, options_));
    samples_ = model.report.samples;
    return model;
  }

  std::string_view kind() const override { return "int8"; }

  int64_t SamplesToCheck(const QuantizeReport& report) const override {
    return internal::SamplesToCheck(report);
  }

  absl::StatusOr<std::string> Blame(Verdict verdict, const Data& data, double seconds) override {
    constexpr double kLeastShare = 0.05;
    if (verdict == Verdict::kLengthsDiffer) {
      if (std::string blame = BlameForLengths(calibration_); !blame.empty()) return blame;
    }
    OCTET_ASSIGN_OR_RETURN(const std::vector<Sensitivity> layers,
                           TryLayers(data, seconds, kLeastShare));
    return BlameForError(layers);
  }

  absl::Status MeasureLayers(const Data& data, double seconds) override {
    return TryLayers(data, seconds, 0).status();
  }

  const Calibration* calibration() const override { return &calibration_; }

 private:
  absl::StatusOr<std::vector<Sensitivity>> TryLayers(Data data, double seconds,
                                                     double least_share) {
    constexpr int64_t kMostSamples = 4;
    const Graph& graph = calibration_.model->graph();
    data.samples = std::clamp<int64_t>(samples_ / kMostSamples, 1, kMostSamples);
    OCTET_ASSIGN_OR_RETURN(const OpenedData opened, OpenData(data, graph.inputs, graph.metadata));
    return MeasureLayerErrors(calibration_, *opened.dataset, seconds, least_share,
                              {options_.threads, options_.progress});
  }

  const QuantizeOptions options_;
  Calibration calibration_;
  int64_t samples_ = 0;
};

// It keeps nothing of the float model, which may be large.
class WeightOnlyQuantizer : public ModelQuantizer {
 public:
  explicit WeightOnlyQuantizer(QuantizeOptions options) : options_(std::move(options)) {}

  absl::StatusOr<QuantizedModel> Quantize(Graph graph, const Dataset* data) override {
    return QuantizeWeightsAsAsked(std::move(graph), data, options_);
  }

  std::string_view kind() const override { return "weight-only"; }

  // Its report counts the work for one token, not for a sample.
  int64_t SamplesToCheck(const QuantizeReport& report) const override {
    constexpr int64_t kUsualTokens = 128;
    return internal::SamplesToCheck(report, kUsualTokens);
  }

  absl::StatusOr<std::string> Blame(Verdict, const Data&, double) override {
    return "try --weight-bits 8, a smaller --group-size, or more --data";
  }

  absl::Status MeasureLayers(const Data&, double) override { return absl::OkStatus(); }

  const Calibration* calibration() const override { return nullptr; }

 private:
  const QuantizeOptions options_;
};

}  // namespace

std::unique_ptr<ModelQuantizer> ModelQuantizer::For(QuantizeOptions options) {
  if (options.approach == Approach::kWeightOnly)
    return std::make_unique<WeightOnlyQuantizer>(std::move(options));
  return std::make_unique<Int8Quantizer>(std::move(options));
}

}  // namespace octet::internal
