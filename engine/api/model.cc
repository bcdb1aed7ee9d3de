#include "octet/model.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "engine/api/boundary.h"
#include "engine/api/state_impl.h"
#include "engine/api/turn.h"
#include "engine/packing.h"
#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/onnx/import.h"
#include "kernels/onednn/cache.h"
#include "kernels/threads/fork_guard.h"

namespace octet {
namespace {

using internal::AtBoundary;
using internal::Graph;
using internal::Invalid;
using internal::Stream;

std::vector<TensorInfo> InfoOf(const std::vector<internal::Port>& ports) {
  std::vector<TensorInfo> infos;
  infos.reserve(ports.size());
  for (const internal::Port& port : ports) infos.push_back({port.name, port.dtype, port.shape});
  return infos;
}

absl::StatusOr<size_t> FindInput(const std::vector<TensorInfo>& inputs, const std::string& name) {
  const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
  if (found != inputs.end()) return found - inputs.begin();
  const auto append_name = [](std::string* text, const TensorInfo& input) { *text += input.name; };
  return Invalid("the model has no input '", name,
                 "'; its inputs are: ", absl::StrJoin(inputs, ", ", append_name));
}

// Gives the system what oneDNN and the allocator would keep of a model that is gone.
struct MemoryReturner {
  ~MemoryReturner() {
    const internal::ForkGuard guard;
    internal::EmptyOneDnnCache();
    malloc_trim(0);
  }
};

}  // namespace

struct Model::Impl {
  MemoryReturner returner;  // First, so that it ends last.
  std::string source;       // Names the model in messages.
  std::unique_ptr<internal::Session> session;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;

  static absl::StatusOr<Model> Load(absl::StatusOr<Graph> graph, const std::string& source,
                                    const ModelOptions& options) {
    OCTET_RETURN_IF_ERROR(graph.status());
    OCTET_REQUIRE(options.max_cached_plans > 0, "max_cached_plans must be at least 1");
    OCTET_REQUIRE(options.backend == Backend::kAuto || options.backend == Backend::kOneDnn,
                  "there is no back end ", static_cast<int>(options.backend),
                  "; choose auto or onednn");
    OCTET_RETURN_IF_ERROR(internal::WithContext(internal::Simplify(*graph), source));
    auto impl = std::make_shared<Impl>();
    impl->source = source;
    impl->inputs = InfoOf(graph->inputs);
    impl->outputs = InfoOf(graph->outputs);
    internal::SessionOptions settings{.threads = options.threads,
                                      .max_cached_plans = options.max_cached_plans,
                                      .prefer_onednn = options.backend == Backend::kOneDnn,
                                      .winograd = !options.low_memory};
    if (options.log) {
      settings.log = [log = options.log, source](bool warning, std::string_view message) {
        log(warning ? LogLevel::kWarning : LogLevel::kInfo, absl::StrCat(source, ": ", message));
      };
    }
    internal::PackWeights(*graph, settings);
    OCTET_ASSIGN_OR_RETURN(
        impl->session,
        internal::WithContext(internal::Session::Create(*std::move(graph), settings), source));
    return Model(std::move(impl));
  }

  absl::StatusOr<std::vector<Tensor>> RunSession(const std::vector<Tensor>& tensors,
                                                 const internal::RunOptions& options,
                                                 Stream* stream = nullptr) const {
    const internal::Turn turn(session->threads());
    Result<std::vector<Tensor>> results = AtBoundary([&] {
      return stream != nullptr ? stream->Run(tensors, options) : session->Run(tensors, options);
    });
    if (!results) return internal::ToStatus(results.error());
    return *std::move(results);
  }

  absl::StatusOr<std::vector<Tensor>> Order(const std::vector<Input>& given,
                                            const Stream* stream) const {
    const auto is_held = [&](size_t i) { return stream != nullptr && stream->HoldsInput(i); };
    std::vector<Tensor> ordered(inputs.size());
    for (const auto& [name, view] : given) {
      OCTET_ASSIGN_OR_RETURN(const size_t index, FindInput(inputs, name));
      OCTET_REQUIRE(!ordered[index].defined(), "input '", name, "' is given twice");
      OCTET_REQUIRE(!is_held(index), "input '", name, "' is held by the state; leave it out");
      ordered[index] = Tensor(view.dtype, view.shape, const_cast<void*>(view.data));
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      OCTET_REQUIRE(
          ordered[i].defined() || is_held(i) || (stream != nullptr && stream->IsSwitch(i)),
          "input '", inputs[i].name, "' is missing");
    }
    return ordered;
  }

  absl::StatusOr<std::vector<Tensor>> RunOn(Stream* stream, const std::vector<Input>& given,
                                            const internal::RunOptions& options) const {
    OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> ordered,
                           internal::WithContext(Order(given, stream), source));
    return internal::WithContext(RunSession(ordered, options, stream), source);
  }

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Input>& given,
                                          std::span<const Tensor> targets,
                                          const RunOptions& options) const {
    const internal::RunOptions settings{.cancel = options.cancel, .outputs = targets};
    if (options.state == nullptr) return RunOn(nullptr, given, settings);
    State::Impl* const state = options.state->impl_.get();
    OCTET_REQUIRE(state != nullptr && state->model.get() == this, source,
                  ": the state was not made by this model");
    OCTET_REQUIRE(!state->running.exchange(true), source,
                  ": the state is in use by another call; give each stream a state of its own");
    const absl::Cleanup release = [state] { state->running = false; };
    return RunOn(state->stream.get(), given, settings);
  }

  absl::Status WarmUp(const std::vector<InputShape>& given) const {
    std::vector<TensorInfo> types = inputs;
    for (const auto& [name, shape] : given) {
      OCTET_ASSIGN_OR_RETURN(const size_t index, FindInput(inputs, name));
      types[index].shape = shape;
    }
    std::vector<Tensor> zeros;
    for (const auto& [name, dtype, shape] : types) {
      OCTET_REQUIRE(shape && std::ranges::count(*shape, -1) == 0, "input '", name,
                    "' has a dynamic shape; give the shape to warm up");
      OCTET_RETURN_IF_ERROR(internal::CheckShape(dtype, *shape));
      zeros.emplace_back(dtype, *shape);
    }
    return RunSession(zeros, {}).status();
  }
};

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Result<Model> Model::Load(const std::string& path, const ModelOptions& options) {
  return AtBoundary([&] { return Impl::Load(internal::ImportModelFile(path), path, options); });
}

Result<Model> Model::LoadFromMemory(const void* bytes, size_t size, const ModelOptions& options) {
  return AtBoundary([&]() -> absl::StatusOr<Model> {
    OCTET_REQUIRE(bytes != nullptr || size == 0, "the model's bytes are a null pointer");
    const std::string source = "model in memory";
    return Impl::Load(internal::WithContext(
                          internal::ImportModel({static_cast<const char*>(bytes), size}), source),
                      source, options);
  });
}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->outputs; }

const std::map<std::string, std::string>& Model::metadata() const {
  return impl_->session->graph().metadata;
}

std::vector<std::string> Model::DimensionNames(const std::string& tensor) const {
  const Graph& graph = impl_->session->graph();
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    const auto found = std::ranges::find(*ports, tensor, &internal::Port::name);
    if (found != ports->end()) return found->dimension_names;
  }
  return {};
}

std::string_view Model::Metadata(const std::string& key) const {
  const auto& entries = metadata();
  const auto found = entries.find(key);
  return found == entries.end() ? std::string_view() : found->second;
}

Result<std::vector<Tensor>> Model::Run(const std::vector<Input>& inputs,
                                       const RunOptions& options) const {
  return AtBoundary([&] { return impl_->Run(inputs, {}, options); });
}

Result<void> Model::RunInto(const std::vector<Input>& inputs, std::vector<Tensor>& outputs,
                            const RunOptions& options) const {
  return AtBoundary([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(outputs, impl_->Run(inputs, outputs, options));
    return absl::OkStatus();
  });
}

Result<State> Model::NewState() const { return NewState({}); }

Result<State> Model::NewState(const StateOptions& options) const {
  return AtBoundary([&]() -> absl::StatusOr<State> {
    std::vector<internal::FedInput> pairs;
    pairs.reserve(options.pairs.size());
    for (const auto& [input, output, initial] : options.pairs)
      pairs.push_back({input, output, initial});
    auto state = std::make_unique<State::Impl>();
    state->model = impl_;
    OCTET_ASSIGN_OR_RETURN(
        state->stream,
        internal::WithContext(Stream::Create(*impl_->session, options.capacity, std::move(pairs)),
                              impl_->source));
    for (size_t i = 0; i < inputs().size(); ++i) {
      if (!state->stream->HoldsInput(i) && !state->stream->IsSwitch(i))
        state->inputs.push_back(inputs()[i]);
    }
    for (size_t i = 0; i < outputs().size(); ++i) {
      if (!state->stream->HoldsOutput(i)) state->outputs.push_back(outputs()[i]);
    }
    return State(std::move(state));
  });
}

Result<void> Model::WarmUp(const std::vector<InputShape>& shapes) const {
  return AtBoundary([&] { return internal::WithContext(impl_->WarmUp(shapes), impl_->source); });
}

}  // namespace octet
