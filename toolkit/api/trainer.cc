#include <algorithm>
#include <filesystem>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "engine/api/boundary.h"
#include "engine/simplify.h"
#include "graph/base/files.h"
#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "graph/passes/qoperator.h"
#include "octet/train.h"
#include "toolkit/api/ranks.h"
#include "toolkit/api/training_labels.h"
#include "toolkit/api/validator.h"
#include "toolkit/data/sources/class_names.h"
#include "toolkit/recipe/rules.h"
#include "toolkit/report/training_page.h"
#include "toolkit/train/options.h"
#include "toolkit/train/record.h"
#include "toolkit/train/training.h"

namespace octet {
namespace internal {
namespace {

absl::StatusOr<Graph> Rewritten(Graph graph, const decltype(ModelHook::apply)& rewrite) {
  if (!rewrite) return graph;
  OCTET_ASSIGN_OR_RETURN(const std::string before, ExportModel(graph));
  const Result<std::string> after = rewrite(before);
  if (!after) return ToStatus(after.error());
  return WithContext(ImportModel(*after), "the result of a model hook");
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

  TrainOptions options;
  std::string model_path;
  internal::FileJob job;
  internal::OpenedData opened;
  internal::ClassNames class_names;
  std::unique_ptr<internal::Validator> validator;
  std::unique_ptr<internal::Training> training;
  std::vector<TrainHook> hooks;
  bool stepping = false;
  bool writes = true;  // Not on the ranks after the first.
};

absl::Status Trainer::State::Open(const Data& data) {
  using internal::Graph;
  using internal::WithContext;
  OCTET_RETURN_IF_ERROR(internal::CheckTraining(options));
  std::vector<std::string> inputs = internal::InputPaths(model_path, data, options.qat.quantize);
  // Only the next checkpoint may replace the last.
  if (std::error_code error;
      !std::filesystem::equivalent(options.resume, options.checkpoint, error))
    inputs.push_back(options.resume);
  OCTET_RETURN_IF_ERROR(
      job.Start({model_path,
                 std::move(inputs),
                 {options.checkpoint, options.report_path, options.qat.quantize.save_statistics}}));
  OCTET_ASSIGN_OR_RETURN(Graph graph, job.Import());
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
  OCTET_ASSIGN_OR_RETURN(opened, job.Open(calls, graph));
  job.Record(opened);
  OCTET_ASSIGN_OR_RETURN(class_names,
                         internal::SettleTrainingLabels(original, calls, opened, options));
  OCTET_ASSIGN_OR_RETURN(validator,
                         internal::Validator::Create(job, original, data, class_names, options));
  if (!class_names.names.empty())
    job.Record(internal::kClassNamesKey, internal::ToClassRecord(class_names.names));
  if (validator != nullptr)
    warnings.insert(warnings.end(), validator->data().notes.begin(), validator->data().notes.end());
  internal::Training::Callbacks callbacks{
      .notify = [this](TrainEvent event) { return Notify(event); }};
  if (validator != nullptr) {
    callbacks.hash_validation = [this] { return validator->Hash(); };
    callbacks.validate = [this](Graph model) -> absl::StatusOr<internal::Training::Validation> {
      OCTET_ASSIGN_OR_RETURN(model, Unhooked(std::move(model)));
      return validator->Score(std::move(model));
    };
  }
  OCTET_ASSIGN_OR_RETURN(
      training, WithContext(internal::Training::Create(
                                std::move(graph),
                                {*opened.dataset, data.batch, !opened.preprocess_record.empty()},
                                options, std::move(callbacks)),
                            model_path));
  warnings.insert(warnings.end(), opened.notes.begin(), opened.notes.end());
  for (const std::string& warning : warnings) training->Warn(warning);
  return absl::OkStatus();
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
  return internal::InTeam(options.distributed, options.threads,
                          [this] { return internal::WithContext(training->Step(), model_path); });
}

Trainer::Trainer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

Result<Trainer> Trainer::Create(const std::string& model_path, const Data& data,
                                const TrainOptions& options) {
  TrainOptions own = options;
  return internal::ResultOfTeam(own.distributed, own.threads, [&]() -> absl::StatusOr<Trainer> {
    auto state = std::make_unique<State>();
    state->model_path = model_path;
    state->options = own;
    state->writes = internal::Team::Current().leads();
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

Result<void> Trainer::CheckOutput(const std::string& path) const {
  if (!state_->writes) return {};
  const internal::TeamScope alone;
  return internal::AtBoundary([&] { return state_->job.PlanModel(path); });
}

Result<void> Trainer::Save(const std::string& path) const {
  if (!state_->writes) return {};
  const internal::TeamScope alone;
  return internal::AtBoundary([&]() -> absl::Status {
    const TrainOptions& options = state_->options;
    internal::FileJob& job = state_->job;
    OCTET_RETURN_IF_ERROR(job.PlanModel(path));
    OCTET_ASSIGN_OR_RETURN(internal::Graph graph, state_->training->Export());
    OCTET_ASSIGN_OR_RETURN(graph, state_->Unhooked(std::move(graph)));
    if (options.qat.quantize.format == ModelFormat::kQOperator) internal::ConvertToQLinear(graph);
    graph.metadata[internal::kTrainingKey] = internal::TrainingRecord(options, report());
    for (const auto& [key, value] : options.metadata) job.Record(key, value);
    OCTET_RETURN_IF_ERROR(job.Write(std::move(graph)));
    if (options.report_path.empty()) return absl::OkStatus();
    TrainReport shown = report();
    shown.warnings = job.WithoutFolders(std::move(shown.warnings));
    return internal::WriteFile(options.report_path,
                               internal::TrainingPage(state_->model_path, path, shown));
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
