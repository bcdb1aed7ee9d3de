#include "toolkit/train/qat.h"

#include <algorithm>

#include "quant/algorithms/balance.h"
#include "quant/algorithms/freeze.h"
#include "quant/team/team.h"
#include "toolkit/quantize/quantizer.h"

namespace octet::internal {

// Gives insertion the calibrated numbers, and makes a fake quantizer from each.
class Qat::Recorder : public Parameters {
 public:
  Recorder(Qat& qat, const Calibration& calibration, bool stretches)
      : qat_(qat),
        stretches_(stretches),
        calibration_(calibration),
        ranges_(*calibration.model),
        names_(NamesOf(qat.graph_, qat.variables_)) {
    for (const Node& node : qat.graph_.nodes) nodes_[node.name] = &node;
  }

  Quantizer QuantizerFor(const Site& site) override {
    Site trainable = site;
    trainable.can_vary_zero_point = false;  // A fake quantizer of activations has one.
    Quantizer quantizer = ChooseQuantizer(trainable, calibration_.plan, ranges_);
    ActivationQuantizer& fake = qat_.activations_
                                    .try_emplace(site.values.front().name, site, quantizer,
                                                 qat_.options_.observer, names_, qat_.variables_)
                                    .first->second;
    Learn(fake.fake());
    for (const QuantizedValue& value : site.values) quantizers_[value.name] = &fake;
    qat_.least_bits_ = std::min(qat_.least_bits_, site.settings.bits);
    return quantizer;
  }

  absl::StatusOr<FrozenLayer> Freeze(const Layer& layer, const LayerScaling& scaling) override {
    const auto moments = calibration_.moments.find(layer.name());
    FrozenLayer frozen =
        FreezeLayer(layer, *calibration_.model, calibration_.plan, scaling,
                    moments == calibration_.moments.end() ? nullptr : moments->second.get())
            .frozen;
    Variable* weight = qat_.variables_.Find(
        nodes_.at(layer.name())->input(layer.kind == Layer::kEmbedding ? 0 : 1));
    if (weight == nullptr) return qat_.untrained_[layer.name()] = frozen;
    const LayerPlan& plan = calibration_.plan.Of(layer);
    const auto folded = qat_.norms_.find(layer.name());
    const Node* norm = folded == qat_.norms_.end() ? nullptr : &folded->second;
    WeightQuantizer& quantizer =
        qat_.weights_
            .try_emplace(layer.name(), layer, plan, scaling, frozen.weights[0], norm, *weight,
                         names_, qat_.variables_)
            .first->second;
    Learn(quantizer.fake());
    qat_.least_bits_ = std::min(qat_.least_bits_, plan.weight.bits);
    if (StartsAsCalibrated() && plan.is_static() && weight->learned && weight->readers == 1) {
      OCTET_RETURN_IF_ERROR(quantizer.MoveTo(frozen.weights[0].levels));
      weight->ApplyMask();
      if (layer.kind != Layer::kEmbedding) TakeBiasCorrection(layer, scaling, frozen, norm);
      if (qat_.options_.method == QatMethod::kObserver) OCTET_RETURN_IF_ERROR(quantizer.HoldGrid());
      if (stretches_) quantizer.LearnStretch(names_, qat_.variables_);
    }
    // The bias after a MatMul stays float, as all do for TensorRT.
    if (scaling.input_scale > 0 && !layer.node().Is("MatMul") &&
        calibration_.plan.target != Target::kTensorRt) {
      const auto fixed = qat_.corrections_.find(layer.name());
      qat_.biases_.emplace_back(
          layer, scaling, *nodes_.at(layer.name()), norm, *quantizers_.at(layer.input()), quantizer,
          fixed == qat_.corrections_.end() ? nullptr : &fixed->second, names_, qat_.variables_);
    }
    return frozen;
  }

 private:
  void Learn(FakeQuantizer& quantizer) const {
    if (qat_.options_.method == QatMethod::kLsq) quantizer.Learn(qat_.options_.learn_zero_points);
  }

  // With calibration's scales, its rounding and biases are the best start too.
  bool StartsAsCalibrated() const {
    const QatOptions& options = qat_.options_;
    return !options.scales_from_first_batch && Clock{}.HasReached(options.start);
  }

  void TakeBiasCorrection(const Layer& layer, const LayerScaling& scaling,
                          const FrozenLayer& frozen, const Node* norm) {
    const std::vector<float> correction = BiasCorrection(layer, scaling, frozen);
    if (std::ranges::any_of(correction, [](float value) { return value != 0; }) &&
        !AbsorbCorrection(correction, layer, norm, qat_.variables_))
      qat_.corrections_.try_emplace(layer.name(), correction, layer);
  }

  Qat& qat_;
  bool stretches_;
  const Calibration& calibration_;
  RangeCache ranges_;
  NamePool names_;
  std::map<std::string, const Node*> nodes_;
  std::map<std::string, const ActivationQuantizer*> quantizers_;  // By value.
};

// Gives insertion the trained numbers.
class Qat::Writer : public Parameters {
 public:
  Writer(const Qat& qat, const FloatModel& model, Snapshot snapshot)
      : qat_(qat), model_(model), snapshot_(snapshot) {}

  Quantizer QuantizerFor(const Site& site) override {
    return qat_.activations_.at(site.values.front().name).Trained(snapshot_);
  }

  absl::StatusOr<FrozenLayer> Freeze(const Layer& layer, const LayerScaling& scaling) override {
    const auto found = qat_.weights_.find(layer.name());
    if (found == qat_.weights_.end()) return qat_.untrained_.at(layer.name());
    const FrozenTensor grid = found->second.TrainedGrid(snapshot_);
    FrozenLayer frozen = FreezeLayer(layer, model_, qat_.plan_, scaling, nullptr, &grid).frozen;
    if (const auto fixed = qat_.corrections_.find(layer.name()); fixed != qat_.corrections_.end())
      fixed->second.AddTo(frozen, scaling);
    return frozen;
  }

 private:
  const Qat& qat_;
  const FloatModel& model_;
  Snapshot snapshot_;
};

bool PolishesCalibration(const TrainOptions& options) {
  return options.loss == Loss::kDistill && options.qat.method == QatMethod::kLsq &&
         !options.qat.scales_from_first_batch && Clock{}.HasReached(options.qat.start) &&
         !options.optimizer.learning_rate && options.optimizer.kind != OptimizerKind::kSgd;
}

QuantizeOptions WithPreset(const QatOptions& options) {
  QuantizeOptions resolved = options.quantize;
  if (options.preset == QatPreset::kNone) return resolved;
  const bool fbgemm = options.preset == QatPreset::kFbgemm;
  NodeRule rule{
      .weight = {.granularity = fbgemm ? Granularity::kPerChannel : Granularity::kPerTensor}};
  if (fbgemm && resolved.activation_bits == 8) rule.activation.bits = 7;
  resolved.rules.insert(resolved.rules.begin(), rule);
  return resolved;
}

absl::StatusOr<std::unique_ptr<Qat>> Qat::Create(const Graph& graph, Variables& variables,
                                                 const Dataset& data, const TrainOptions& options) {
  std::unique_ptr<Qat> qat(new Qat(graph, variables, options.qat));
  qat->norms_ = FindLayerNorms(graph, variables);
  QuantizeOptions quantize = WithPreset(options.qat);
  quantize.threads = options.threads;
  quantize.progress = options.progress;
  OCTET_ASSIGN_OR_RETURN(
      const Calibration calibration,
      CalibrateAsAsked(FoldedWithVariables(graph, qat->norms_, variables, Snapshot::kLatest), &data,
                       quantize));
  Recorder recorder(*qat, calibration, PolishesCalibration(options));
  OCTET_RETURN_IF_ERROR(InsertQuantizers(*calibration.model, calibration.plan, recorder).status());
  OCTET_REQUIRE(!qat->weights_.empty(),
                "no layer can be quantized, so there is nothing for QAT to train; `octet "
                "calibrate` gives the reason for each layer");
  qat->statistics_ = calibration.model->statistics();
  qat->plan_ = calibration.plan;
  qat->plan_.algorithms = {};  // Training takes their place.
  return qat;
}

std::vector<FakeQuantizer*> Qat::AllQuantizers() {
  std::vector<FakeQuantizer*> all;
  all.reserve(activations_.size());
  for (auto& [name, activation] : activations_) all.push_back(&activation.fake());
  for (auto& [name, weight] : weights_) all.push_back(&weight.fake());
  return all;
}

Graph Qat::FakeQuantized() const {
  Graph graph = graph_;
  NamePool names = NamesOf(graph, variables_);
  graph.nodes.clear();
  GraphBuilder builder(graph, names);
  std::map<std::pair<std::string, size_t>,
           std::pair<const ActivationQuantizer*, const ActivationQuantizer::Value*>>
      reads;
  for (const auto& [name, activation] : activations_) {
    for (const ActivationQuantizer::Value& value : activation.values()) {
      for (const auto& reader : value.readers) reads[reader] = {&activation, &value};
    }
  }
  std::map<std::string, std::string> quantized;
  for (Node node : graph_.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto read = reads.find({node.name, i});
      if (read == reads.end()) continue;
      std::string& result = quantized[node.inputs[i]];
      if (result.empty()) result = read->second.first->Append(*read->second.second, builder);
      node.inputs[i] = result;
    }
    if (const auto found = weights_.find(node.name); found != weights_.end())
      node.inputs[found->second.input()] = found->second.Append(builder);
    if (const auto bias = std::ranges::find(biases_, node.name, &BiasQuantizer::node);
        bias != biases_.end())
      bias->AddTo(node, builder);
    if (const auto fixed = corrections_.find(node.name); fixed != corrections_.end()) {
      fixed->second.Append(std::move(node), builder);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  return graph;
}

bool Qat::IsObserving(const Clock& clock) const {
  return options_.method == QatMethod::kObserver && clock.HasReached(options_.enable_observers) &&
         !clock.HasReached(options_.disable_observers);
}

bool Qat::NeedsFirstBatch(const Clock& clock) const {
  return options_.method == QatMethod::kLsq && options_.scales_from_first_batch &&
         *started_.data<uint8_t>() == 0 && clock.HasReached(options_.start);
}

void Qat::BeforeStep(const Clock& clock) {
  for (auto& [name, weight] : weights_) weight.Refresh();
  const bool update = IsObserving(clock) && options_.observer_period > 0 &&
                      clock.step % options_.observer_period == 0;
  for (auto& [name, activation] : activations_) {
    activation.TakeMeasured();  // What a step that failed has left.
    if (!update) continue;
    activation.fake().observer().Update();
    activation.fake().FollowObserver();
  }
}

absl::Status Qat::RoundBiases() {
  for (BiasQuantizer& bias : biases_) OCTET_RETURN_IF_ERROR(bias.Refresh(graph_));
  return absl::OkStatus();
}

std::set<std::string> Qat::MeasuredValues() const {
  std::set<std::string> names;
  for (const auto& [name, activation] : activations_) {
    for (const ActivationQuantizer::Value& value : activation.values()) {
      if (value.is_measured) names.insert(value.name);
    }
  }
  return names;
}

absl::Status Qat::Measure(const Tap& tap) {
  const bool with_sums =
      options_.method == QatMethod::kLsq || options_.observer == ObserverKind::kUpdateable;
  for (auto& [name, activation] : activations_) {
    const auto value =
        std::ranges::find(activation.values(), tap.name, &ActivationQuantizer::Value::name);
    if (value != activation.values().end()) return activation.Measure(*value, tap, with_sums);
  }
  return absl::OkStatus();
}

absl::Status Qat::MergeMeasured() {
  std::vector<Summary> own;
  own.reserve(activations_.size());
  for (auto& [name, activation] : activations_) own.push_back(activation.TakeMeasured());
  const Tensor numbers(DType::kFloat64, {std::ssize(own), sizeof(Summary) / sizeof(double)},
                       own.data());
  OCTET_ASSIGN_OR_RETURN(const std::vector<Parcel> all, Team::Current().Exchange({numbers}));
  for (const Parcel& parcel : all) {
    for (const Summary* next = parcel[0].data<Summary>(); auto& [name, activation] : activations_)
      activation.measured().Merge(*next++);
  }
  return absl::OkStatus();
}

absl::Status Qat::StartFromMeasured() {
  for (auto& [name, activation] : activations_)
    activation.fake().StartLsq({activation.TakeMeasured()});
  for (auto& [name, weight] : weights_) {
    OCTET_ASSIGN_OR_RETURN(const std::vector<Summary> summaries,
                           weight.Measure(/*with_sums=*/true, /*room_for_bound=*/false));
    weight.fake().StartLsq(summaries);
    OCTET_RETURN_IF_ERROR(weight.KeepBound());
  }
  *started_.data<uint8_t>() = 1;
  return absl::OkStatus();
}

absl::Status Qat::AfterStep(const Clock& clock) {
  const bool observing = IsObserving(clock);
  for (auto& [name, activation] : activations_) {
    if (const Summary seen = activation.TakeMeasured(); observing && seen.count > 0) {
      activation.fake().observer().Observe({seen});
      activation.fake().FollowObserver();
    }
    activation.fake().KeepValid();
  }
  for (auto& [name, weight] : weights_) {
    weight.ApplyStretch();
    weight.Refresh();
    if (observing) OCTET_RETURN_IF_ERROR(weight.Observe());
    weight.fake().KeepValid();
    if (clock.HasReached(options_.start)) OCTET_RETURN_IF_ERROR(weight.KeepBound());
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> Qat::Export(Snapshot snapshot) const {
  const FloatModel model(FoldedWithVariables(graph_, norms_, variables_, snapshot), statistics_);
  for (const Layer* layer : model.layers()) {
    OCTET_REQUIRE(!weights_.contains(layer->name()) || layer->obstacle.empty(),
                  Describe(layer->node()), " can no longer be quantized: ", layer->obstacle);
  }
  Writer writer(*this, model, snapshot);
  return InsertQuantizers(model, plan_, writer);
}

void Qat::AddState(Checkpoint& state) {
  state["lsq started"] = started_;
  for (FakeQuantizer* quantizer : AllQuantizers())
    state["observer " + quantizer->scale().name] = quantizer->observer().state();
}

}  // namespace octet::internal
