#include <algorithm>
#include <atomic>
#include <memory>
#include <new>

#include "engine/api/boundary.h"
#include "graph/base/limits.h"
#include "graph/base/version.h"
#include "octet/model.h"
#include "octet/octet.h"
#include "octet/state.h"

struct OctetError {
  octet::Error error;
};

struct OctetOptions {
  octet::ModelOptions options;
};

struct OctetModel {
  octet::Model model;
  std::vector<OctetTensor> inputs;
  std::vector<OctetTensor> outputs;
};

struct OctetState {
  octet::State state;
  OctetModel model;  // It declares what a run with the state takes and gives.
};

struct OctetOutputs {
  octet::Model model;  // Owns the names.
  std::vector<octet::Tensor> tensors;
  std::vector<OctetTensor> views;
};

struct OctetCancel {
  std::atomic<bool> requested = false;
};

namespace octet::internal {
namespace {

// Returned when not even an error can be allocated. Its message fits inside the string itself.
OctetError out_of_memory{{ErrorCode::kOutOfResources, "out of memory"}};

template <typename Body>
OctetError* AtCBoundary(const Body& body) noexcept {
  try {
    const Result<void> result = AtBoundary(body);
    return result.ok() ? nullptr : new OctetError{result.error()};
  } catch (...) {
    return &out_of_memory;
  }
}

template <typename T>
absl::Status StatusOf(const Result<T>& result) {
  return result.ok() ? absl::OkStatus() : ToStatus(result.error());
}

std::vector<OctetTensor> Declarations(const std::vector<TensorInfo>& infos) {
  std::vector<OctetTensor> views;
  views.reserve(infos.size());
  for (const auto& [name, dtype, shape] : infos) {
    views.push_back({name.c_str(), static_cast<int32_t>(dtype),
                     shape ? static_cast<int32_t>(shape->size()) : -1,
                     shape ? shape->data() : nullptr, nullptr});
  }
  return views;
}

absl::Status Adopt(const Result<Model>& loaded, OctetModel** model) {
  OCTET_RETURN_IF_ERROR(StatusOf(loaded));
  *model = new OctetModel{*loaded, Declarations(loaded->inputs()), Declarations(loaded->outputs())};
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Input>> ReadTensors(const OctetTensor* tensors, size_t count) {
  OCTET_REQUIRE(tensors != nullptr || count == 0, "the list of tensors is a null pointer");
  std::vector<Input> inputs;
  for (const OctetTensor& tensor : std::span(tensors, count)) {
    OCTET_REQUIRE(tensor.rank >= 0 && tensor.rank <= kMaxRank &&
                      (tensor.shape != nullptr || tensor.rank == 0),
                  "a tensor has a bad rank or no shape");
    inputs.push_back({tensor.name != nullptr ? tensor.name : "",
                      {static_cast<DType>(tensor.dtype), tensor.data,
                       Shape(tensor.shape, tensor.shape + tensor.rank)}});
  }
  return inputs;
}

// What a call runs: a model, or one of its states.
struct Runner {
  Runner(const OctetModel* handle) : model(handle) {}
  Runner(OctetState* handle)
      : model(handle != nullptr ? &handle->model : nullptr),
        state(handle != nullptr ? &handle->state : nullptr),
        kind("state") {}

  const OctetModel* model;
  State* state = nullptr;
  const char* kind = "model";
};

absl::Status Run(const Runner& runner, const OctetTensor* inputs, size_t count,
                 const OctetCancel* cancel, std::vector<Tensor>& outputs) {
  OCTET_REQUIRE(runner.model != nullptr, "the ", runner.kind, " is a null pointer");
  OCTET_ASSIGN_OR_RETURN(const std::vector<Input> named, ReadTensors(inputs, count));
  return StatusOf(runner.model->model.RunInto(
      named, outputs, {cancel != nullptr ? &cancel->requested : nullptr, runner.state}));
}

OctetError* RunToNew(const Runner& runner, const OctetTensor* inputs, size_t input_count,
                     const OctetCancel* cancel, OctetOutputs** outputs) {
  return AtCBoundary([&]() -> absl::Status {
    OCTET_REQUIRE(outputs != nullptr, "the result is a null pointer");
    *outputs = nullptr;
    std::vector<Tensor> tensors;
    OCTET_RETURN_IF_ERROR(Run(runner, inputs, input_count, cancel, tensors));
    auto results = std::make_unique<OctetOutputs>(runner.model->model, std::move(tensors),
                                                  runner.model->outputs);
    for (size_t i = 0; i < results->views.size(); ++i) {
      Tensor& tensor = results->tensors[i];
      results->views[i] = {results->views[i].name, static_cast<int32_t>(tensor.dtype()),
                           tensor.rank(), tensor.shape().data(), tensor.data()};
    }
    *outputs = results.release();
    return absl::OkStatus();
  });
}

OctetError* RunInto(const Runner& runner, const OctetTensor* inputs, size_t input_count,
                    const OctetCancel* cancel, const OctetTensor* outputs, size_t output_count) {
  return AtCBoundary([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(const auto buffers, ReadTensors(outputs, output_count));
    OCTET_REQUIRE(output_count > 0, "no output buffers are given");
    std::vector<Tensor> tensors;
    for (const auto& [name, view] : buffers) {
      OCTET_REQUIRE(SizeOf(view.dtype) > 0, "an output buffer has no type");
      tensors.emplace_back(view.dtype, view.shape, const_cast<void*>(view.data));
    }
    return Run(runner, inputs, input_count, cancel, tensors);
  });
}

absl::StatusOr<std::vector<StatePair>> ReadPairs(const OctetStatePair* pairs, size_t count) {
  OCTET_REQUIRE(pairs != nullptr || count == 0, "the list of pairs is a null pointer");
  std::vector<StatePair> read;
  for (const auto& [input, output, initial] : std::span(pairs, count)) {
    OCTET_REQUIRE(input != nullptr && output != nullptr, "a name of a pair is a null pointer");
    read.push_back({input, output});
    if (initial == nullptr) continue;
    OCTET_ASSIGN_OR_RETURN(const std::vector<Input> given, ReadTensors(initial, 1));
    const TensorView& view = given[0].tensor;
    OCTET_REQUIRE(SizeOf(view.dtype) > 0, "an initial value has no type");
    read.back().initial = Tensor(view.dtype, view.shape, const_cast<void*>(view.data));
  }
  return read;
}

// The model's own declarations of `infos`, whose names and shapes live as long as it does.
std::vector<OctetTensor> Among(std::vector<OctetTensor> all, const std::vector<TensorInfo>& infos) {
  std::erase_if(all, [&](const OctetTensor& declared) {
    return std::ranges::count(infos, declared.name, &TensorInfo::name) == 0;
  });
  return all;
}

const OctetTensor* List(const std::vector<OctetTensor>* views, size_t* count) {
  if (count != nullptr) *count = views != nullptr ? views->size() : 0;
  return views != nullptr ? views->data() : nullptr;
}

ModelOptions OptionsOf(const OctetOptions* options) {
  return options != nullptr ? options->options : ModelOptions();
}

}  // namespace
}  // namespace octet::internal

namespace api = octet::internal;

const char* octet_version() { return api::kVersion; }

int32_t octet_error_code(const OctetError* error) {
  return error != nullptr ? static_cast<int32_t>(error->error.code) : 0;
}

const char* octet_error_message(const OctetError* error) {
  return error != nullptr ? error->error.message.c_str() : "";
}

void octet_error_free(OctetError* error) {
  if (error != &api::out_of_memory) delete error;
}

OctetOptions* octet_options_new() { return new (std::nothrow) OctetOptions; }

void octet_options_set_threads(OctetOptions* options, int32_t threads) {
  if (options != nullptr) options->options.threads = threads;
}

void octet_options_set_max_cached_plans(OctetOptions* options, int32_t plans) {
  if (options != nullptr) options->options.max_cached_plans = plans;
}

void octet_options_set_low_memory(OctetOptions* options, int32_t enabled) {
  if (options != nullptr) options->options.low_memory = enabled != 0;
}

void octet_options_set_backend(OctetOptions* options, int32_t backend) {
  static_assert(static_cast<int>(octet::Backend::kAuto) == OCTET_BACKEND_AUTO &&
                static_cast<int>(octet::Backend::kOneDnn) == OCTET_BACKEND_ONEDNN);
  if (options != nullptr) options->options.backend = static_cast<octet::Backend>(backend);
}

void octet_options_set_log(OctetOptions* options, void (*log)(void*, int32_t, const char*),
                           void* context) {
  if (options == nullptr) return;
  options->options.log = [log, context](octet::LogLevel level, std::string_view message) {
    if (log != nullptr) log(context, static_cast<int32_t>(level), std::string(message).c_str());
  };
}

void octet_options_free(OctetOptions* options) { delete options; }

OctetError* octet_model_load(const char* path, const OctetOptions* options, OctetModel** model) {
  return api::AtCBoundary([&]() -> absl::Status {
    OCTET_REQUIRE(path != nullptr && model != nullptr, "the path or the result is a null pointer");
    *model = nullptr;
    return api::Adopt(octet::Model::Load(path, api::OptionsOf(options)), model);
  });
}

OctetError* octet_model_load_from_memory(const void* bytes, size_t size,
                                         const OctetOptions* options, OctetModel** model) {
  return api::AtCBoundary([&]() -> absl::Status {
    OCTET_REQUIRE(model != nullptr, "the result is a null pointer");
    *model = nullptr;
    return api::Adopt(octet::Model::LoadFromMemory(bytes, size, api::OptionsOf(options)), model);
  });
}

void octet_model_free(OctetModel* model) { delete model; }

const OctetTensor* octet_model_inputs(const OctetModel* model, size_t* count) {
  return api::List(model != nullptr ? &model->inputs : nullptr, count);
}

const OctetTensor* octet_model_outputs(const OctetModel* model, size_t* count) {
  return api::List(model != nullptr ? &model->outputs : nullptr, count);
}

OctetError* octet_model_warm_up(const OctetModel* model, const OctetTensor* inputs, size_t count) {
  return api::AtCBoundary([&]() -> absl::Status {
    OCTET_REQUIRE(model != nullptr, "the model is a null pointer");
    OCTET_ASSIGN_OR_RETURN(const auto named, api::ReadTensors(inputs, count));
    std::vector<octet::InputShape> shapes;
    shapes.reserve(count);
    for (const auto& [name, view] : named) shapes.push_back({name, view.shape});
    return api::StatusOf(model->model.WarmUp(shapes));
  });
}

OctetError* octet_model_run(const OctetModel* model, const OctetTensor* inputs, size_t input_count,
                            const OctetCancel* cancel, OctetOutputs** outputs) {
  return api::RunToNew(model, inputs, input_count, cancel, outputs);
}

OctetError* octet_model_run_into(const OctetModel* model, const OctetTensor* inputs,
                                 size_t input_count, const OctetCancel* cancel,
                                 const OctetTensor* outputs, size_t output_count) {
  return api::RunInto(model, inputs, input_count, cancel, outputs, output_count);
}

OctetError* octet_state_new(const OctetModel* model, int64_t capacity, const OctetStatePair* pairs,
                            size_t pair_count, OctetState** state) {
  return api::AtCBoundary([&]() -> absl::Status {
    OCTET_REQUIRE(model != nullptr && state != nullptr,
                  "the model or the result is a null pointer");
    *state = nullptr;
    OCTET_ASSIGN_OR_RETURN(auto named, api::ReadPairs(pairs, pair_count));
    octet::Result<octet::State> made = model->model.NewState({capacity, std::move(named)});
    OCTET_RETURN_IF_ERROR(api::StatusOf(made));
    OctetModel declared{model->model, api::Among(model->inputs, made->inputs()),
                        api::Among(model->outputs, made->outputs())};
    *state = new OctetState{*std::move(made), std::move(declared)};
    return absl::OkStatus();
  });
}

void octet_state_free(OctetState* state) { delete state; }

const OctetTensor* octet_state_inputs(const OctetState* state, size_t* count) {
  return api::List(state != nullptr ? &state->model.inputs : nullptr, count);
}

const OctetTensor* octet_state_outputs(const OctetState* state, size_t* count) {
  return api::List(state != nullptr ? &state->model.outputs : nullptr, count);
}

OctetError* octet_state_run(OctetState* state, const OctetTensor* inputs, size_t input_count,
                            const OctetCancel* cancel, OctetOutputs** outputs) {
  return api::RunToNew(state, inputs, input_count, cancel, outputs);
}

OctetError* octet_state_run_into(OctetState* state, const OctetTensor* inputs, size_t input_count,
                                 const OctetCancel* cancel, const OctetTensor* outputs,
                                 size_t output_count) {
  return api::RunInto(state, inputs, input_count, cancel, outputs, output_count);
}

int64_t octet_state_length(const OctetState* state) {
  return state != nullptr ? state->state.length() : 0;
}

int64_t octet_state_capacity(const OctetState* state) {
  return state != nullptr ? state->state.capacity() : 0;
}

void octet_state_reset(OctetState* state) {
  if (state != nullptr) state->state.Reset();
}

OctetError* octet_state_truncate(OctetState* state, int64_t length) {
  return api::AtCBoundary([&]() -> absl::Status {
    OCTET_REQUIRE(state != nullptr, "the state is a null pointer");
    return api::StatusOf(state->state.Truncate(length));
  });
}

const OctetTensor* octet_outputs_get(const OctetOutputs* outputs, size_t* count) {
  return api::List(outputs != nullptr ? &outputs->views : nullptr, count);
}

void octet_outputs_free(OctetOutputs* outputs) { delete outputs; }

OctetCancel* octet_cancel_new() { return new (std::nothrow) OctetCancel; }

void octet_cancel_request(OctetCancel* cancel) {
  if (cancel != nullptr) cancel->requested = true;
}

void octet_cancel_free(OctetCancel* cancel) { delete cancel; }
