#include <algorithm>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "engine/api/boundary.h"
#include "engine/simplify.h"
#include "graph/base/files.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/qoperator.h"
#include "octet/train.h"
#include "quant/api/evaluation/output_path.h"
#include "quant/api/training/curves.h"
#include "quant/api/training/inputs.h"
#include "quant/api/training/labels.h"
#include "quant/api/training/validator.h"
#include "quant/data/metrics/metric.h"
#include "quant/data/sources/class_names.h"
#include "quant/recipe/rules.h"
#include "quant/train/options.h"
#include "quant/train/training.h"

namespace octet {
namespace internal {
namespace {

constexpr char kTrainingKey[] = "octet.training";

absl::StatusOr<Graph> Rewritten(Graph graph, const decltype(ModelHook::apply)& rewrite) {
  if (!rewrite) return graph;
  OCTET_ASSIGN_OR_RETURN(const std::string before, ExportModel(graph));
  const Result<std::string> after = rewrite(before);
  if (!after) return ToStatus(after.error());
  return WithContext(ImportModel(*after), "the result of a model hook");
}

std::string DescribeRun(const TrainOptions& options, const TrainReport& report) {
  const QatOptions& qat = options.qat;
  return absl::StrFormat(
      R"({"version":1,"steps":%d,"batch":%d,"samples":%d,"seed":%d,"loss":"%s","optimizer":"%s",)"
      R"("qat":"%s","preset":"%s","target":"%s","weight_bits":%d,"activation_bits":%d,"pruned":%v,"ema":%v})",
      report.losses.size(), report.batch, report.samples, options.seed,
      NameIn(kLosses, report.loss), NameIn(kOptimizers, options.optimizer.kind),
      NameIn(kQatMethods, qat.method), NameIn(kQatPresets, qat.preset),
      NameIn(kTargets, qat.quantize.target), qat.quantize.weight_bits, qat.quantize.activation_bits,
      !options.pruning.empty(), options.export_ema);
}

// A copy of the caller's memory, which must have the variable's shape.
absl::StatusOr<Tensor> CopyFor(const Variable& variable, const TensorView& view, DType dtype) {
  OCTET_REQUIRE(
      view.shape == variable.value.shape() && SizeOf(view.dtype) > 0 && view.data != nullptr, "'",
      variable.name, "' takes values of shape ", ToString(variable.value.shape()), ", not ",
      ToString(view.shape));
  return Clone(Cast(Tensor(view.dtype, view.shape, const_cast<void*>(view.data)), dtype));
}

}  // namespace
}  // namespace internal

struct Trainer::State {
  absl::Status Open(const Data& data);
  absl::Status Notify(TrainEvent event) const;
  absl::StatusOr<internal::Graph> Unhooked(internal::Graph graph) const;
  absl::StatusOr<internal::Variable*> Find(const std::string& name) const;
  absl::Status Step();
  absl::Status ScoreStart();
  void WarnIfWorseThanStart() const;

  TrainOptions options;
  std::string model_path;
  std::vector<std::string> input_paths;
  internal::OpenedData opened;
  internal::ClassNames class_names;
  std::unique_ptr<internal::Validator> validator;
  std::unique_ptr<internal::Training> training;
  std::vector<TrainHook> hooks;
  Metrics start_metrics;  // Empty unless the run is meant to improve them.
  bool stepping = false;
};

absl::Status Trainer::State::Open(const Data& data) {
  using internal::Graph;
  using internal::WithContext;
  OCTET_RETURN_IF_ERROR(internal::CheckTrainOptions(options));
  input_paths = internal::TrainingInputs(model_path, data, options);
  for (const std::string& path :
       {options.checkpoint, options.report_path, options.qat.quantize.save_statistics}) {
    if (!path.empty()) OCTET_RETURN_IF_ERROR(internal::CheckOutputFile(path, input_paths));
  }
  OCTET_ASSIGN_OR_RETURN(Graph graph, internal::ImportModelFile(model_path));
  const Graph original = graph;
  // Before the hooks, which must find their own nodes again.
  OCTET_RETURN_IF_ERROR(
      WithContext(internal::Simplify(graph, {.fold_batch_norm = false}), model_path));
  for (const ModelHook& hook : options.model_hooks) {
    OCTET_ASSIGN_OR_RETURN(graph, internal::Rewritten(std::move(graph), hook.apply));
  }

  std::vector<std::string> warnings;
  if (options.qat.method != QatMethod::kNone)
    OCTET_RETURN_IF_ERROR(
        internal::ExpandRecipeRules(model_path, graph, options.qat.quantize, warnings));

  Data calls = data;
  calls.batch = 0;  // The sampler shuffles the smallest calls, and joins them.
  OCTET_REQUIRE(data.batch >= 0, "the batch size must be 0 or more");
  OCTET_ASSIGN_OR_RETURN(opened, internal::OpenData(calls, graph.inputs, graph.metadata));
  OCTET_ASSIGN_OR_RETURN(class_names,
                         internal::SettleTrainingLabels(original, calls, opened, options));
  OCTET_ASSIGN_OR_RETURN(validator,
                         internal::Validator::Create(original, data, class_names, options));
  if (validator != nullptr)
    warnings.insert(warnings.end(), validator->data().notes.begin(), validator->data().notes.end());
  internal::Training::Callbacks callbacks{
      .notify = [this](TrainEvent event) { return Notify(event); }};
  if (validator != nullptr) {
    callbacks.validate = [this](Graph model) -> absl::StatusOr<Metrics> {
      OCTET_ASSIGN_OR_RETURN(model, Unhooked(std::move(model)));
      return validator->Score(std::move(model));
    };
  }
  OCTET_ASSIGN_OR_RETURN(
      training, WithContext(internal::Training::Create(std::move(graph), *opened.dataset,
                                                       data.batch, options, std::move(callbacks)),
                            model_path));
  warnings.insert(warnings.end(), opened.notes.begin(), opened.notes.end());
  for (const std::string& warning : warnings) training->Warn(warning);
  return WithContext(ScoreStart(), model_path);
}

absl::Status Trainer::State::ScoreStart() {
  // Pruning is meant to cost accuracy, and a caller's own metrics have no known direction.
  if (validator == nullptr || options.validation.evaluate || !options.pruning.empty() ||
      !options.resume.empty())
    return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(internal::Graph model, training->Export());
  OCTET_ASSIGN_OR_RETURN(model, Unhooked(std::move(model)));
  OCTET_ASSIGN_OR_RETURN(start_metrics, validator->Score(std::move(model)));
  return absl::OkStatus();
}

void Trainer::State::WarnIfWorseThanStart() const {
  const bool quantized = options.qat.method != QatMethod::kNone;
  const std::string prefix = absl::StrCat(options.export_ema      ? "ema."
                                          : options.ema_decay > 0 ? "default."
                                                                  : "",
                                          quantized ? "qat." : "");
  const Metrics& last = training->report().epochs.back().metrics;
  for (const auto& [name, before] : start_metrics) {
    const auto kind = internal::FindMetric(name);
    const auto after = last.find(prefix + name);
    if (!kind.ok() || after == last.end()) continue;
    if (!((*kind)->higher_is_better ? after->second < before : after->second > before)) continue;
    training->Warn(absl::StrFormat(
        "training made %s worse: %.4g, where %s %.4g; try a lower --lr or more samples%s", name,
        after->second, quantized ? "calibration alone gave" : "the given model has", before,
        quantized ? ", or use `octet calibrate`" : ""));
    return;
  }
}

absl::Status Trainer::State::Notify(TrainEvent event) const {
  // A hook may change the list.
  for (const TrainHook& hook : std::vector(hooks)) {
    const Result<void> result = hook.notify ? hook.notify(event) : Result<void>();
    if (!result) return internal::ToStatus(result.error());
  }
  return absl::OkStatus();
}

absl::StatusOr<internal::Graph> Trainer::State::Unhooked(internal::Graph graph) const {
  for (const ModelHook& hook : std::views::reverse(options.model_hooks)) {
    OCTET_ASSIGN_OR_RETURN(graph, internal::Rewritten(std::move(graph), hook.undo));
  }
  return graph;
}

absl::StatusOr<internal::Variable*> Trainer::State::Find(const std::string& name) const {
  internal::Variable* variable = training->variables().Find(name);
  OCTET_REQUIRE(variable != nullptr && variable->role != internal::Variable::kDerived,
                "there is no weight named '", name, "'; WeightNames lists them");
  return variable;
}

absl::Status Trainer::State::Step() {
  OCTET_REQUIRE(!stepping, "a hook may not call Run or Step");
  stepping = true;
  const absl::Cleanup leave = [this] { stepping = false; };
  OCTET_RETURN_IF_ERROR(internal::WithContext(training->Step(), model_path));
  if (training->done()) WarnIfWorseThanStart();
  return absl::OkStatus();
}

Trainer::Trainer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

Result<Trainer> Trainer::Create(const std::string& model_path, const Data& data,
                                const TrainOptions& options) {
  return internal::AtBoundary([&]() -> absl::StatusOr<Trainer> {
    auto state = std::make_unique<State>();
    state->model_path = model_path;
    state->options = options;
    OCTET_RETURN_IF_ERROR(state->Open(data));
    return Trainer(std::move(state));
  });
}

Result<void> Trainer::Run() {
  return internal::AtBoundary([&] {
    while (!done()) OCTET_RETURN_IF_ERROR(state_->Step());
    return absl::OkStatus();
  });
}

Result<void> Trainer::Step() {
  return internal::AtBoundary([&] { return state_->Step(); });
}

bool Trainer::done() const { return state_->training->done(); }
const TrainReport& Trainer::report() const { return state_->training->report(); }
std::vector<TrainHook>& Trainer::hooks() { return state_->hooks; }

Result<void> Trainer::Save(const std::string& path) const {
  return internal::AtBoundary([&]() -> absl::Status {
    const TrainOptions& options = state_->options;
    OCTET_RETURN_IF_ERROR(internal::CheckOutputFiles(
        {path, options.checkpoint, options.report_path}, state_->input_paths));
    OCTET_ASSIGN_OR_RETURN(internal::Graph graph, state_->training->Export());
    OCTET_ASSIGN_OR_RETURN(graph, state_->Unhooked(std::move(graph)));
    if (options.qat.quantize.format == ModelFormat::kQOperator) internal::ConvertToQLinear(graph);
    graph.metadata[internal::kTrainingKey] = internal::DescribeRun(options, report());
    if (!state_->opened.preprocess_record.empty())
      graph.metadata[internal::kPreprocessKey] = state_->opened.preprocess_record;
    if (!state_->class_names.names.empty())
      graph.metadata[internal::kClassNamesKey] = internal::ToClassRecord(state_->class_names.names);
    for (const auto& [key, value] : options.metadata) graph.metadata[key] = value;
    OCTET_RETURN_IF_ERROR(internal::ExportModelFile(graph, path));
    if (options.report_path.empty()) return absl::OkStatus();
    return internal::WriteFile(options.report_path,
                               internal::TrainingPage(state_->model_path, path, report()));
  });
}

std::vector<std::string> Trainer::WeightNames() const {
  std::vector<std::string> names;
  for (const internal::Variable& variable : state_->training->variables()) {
    if (variable.role != internal::Variable::kDerived) names.push_back(variable.name);
  }
  return names;
}

Result<Tensor> Trainer::Weight(const std::string& name) const {
  return internal::AtBoundary([&]() -> absl::StatusOr<Tensor> {
    OCTET_ASSIGN_OR_RETURN(const internal::Variable* variable, state_->Find(name));
    return internal::Clone(variable->value);
  });
}

Result<void> Trainer::SetWeight(const std::string& name, const TensorView& value) {
  return internal::AtBoundary([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(internal::Variable * variable, state_->Find(name));
    OCTET_ASSIGN_OR_RETURN(variable->value, internal::CopyFor(*variable, value, DType::kFloat32));
    variable->ApplyMask();
    return absl::OkStatus();
  });
}

Result<Tensor> Trainer::Gradient(const std::string& name) const {
  return internal::AtBoundary([&]() -> absl::StatusOr<Tensor> {
    OCTET_ASSIGN_OR_RETURN(const internal::Variable* variable, state_->Find(name));
    OCTET_REQUIRE(variable->gradient.defined(), "'", name,
                  "' has no gradient: it is not learned, or no step has used it yet");
    return internal::Clone(variable->gradient);
  });
}

Result<void> Trainer::SetGradient(const std::string& name, const TensorView& value) {
  return internal::AtBoundary([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(internal::Variable * variable, state_->Find(name));
    OCTET_REQUIRE(variable->learned, "'", name, "' is not learned, so it takes no gradient");
    OCTET_ASSIGN_OR_RETURN(variable->gradient,
                           internal::CopyFor(*variable, value, DType::kFloat32));
    return absl::OkStatus();
  });
}

Result<void> Trainer::SetMask(const std::string& name, const TensorView& mask) {
  return internal::AtBoundary([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(internal::Variable * variable, state_->Find(name));
    OCTET_ASSIGN_OR_RETURN(variable->mask, internal::CopyFor(*variable, mask, DType::kBool));
    variable->ApplyMask();
    return absl::OkStatus();
  });
}

}  // namespace octet
