// Loading and running models.
#include "octet/model.h"

#include "absl/strings/str_cat.h"
#include "octet/state.h"
#include "python/native/arrays.h"
#include "python/native/functions.h"
#include "python/native/interrupt.h"

namespace octet::python {
namespace {

int AsInt(const Object& number) {
  const int64_t value = number.AsInteger();
  if (!std::in_range<int>(value))
    Raise(PyExc_OverflowError, std::to_string(value) + " is too large");
  return static_cast<int>(value);
}

// `source` is a path as a str, or the model as bytes.
Object LoadModel(const Object& source, const Object& threads, const Object& max_cached_plans,
                 const Object& low_memory, const Object& backend) {
  const ModelOptions options{.threads = AsInt(threads),
                             .max_cached_plans = AsInt(max_cached_plans),
                             .low_memory = low_memory.AsBool(),
                             .backend = static_cast<Backend>(AsInt(backend))};
  const auto load = [&] {
    if (PyUnicode_Check(source.get())) {
      const std::string path = source.AsString();
      return WithoutGil([&] { return Model::Load(path, options); });
    }
    char* bytes = nullptr;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(source.get(), &bytes, &size) != 0) throw PythonError();
    return WithoutGil([&] { return Model::LoadFromMemory(bytes, size, options); });
  };
  return MakeHandle(std::make_unique<Model>(ValueOrRaise(load())));
}

Object DescribeTensors(const Model& model, const std::vector<TensorInfo>& tensors) {
  return TupleOf(tensors, [&](const TensorInfo& info) {
    return MakeTuple(info.name, NameOf(info.dtype),
                     info.shape ? TupleOf(*info.shape) : Object::None(),
                     TupleOf(model.DimensionNames(info.name)));
  });
}

Object DescribeModel(const Object& handle) {
  const Model& model = ValueOf<Model>(handle);
  return MakeTuple(DescribeTensors(model, model.inputs()), DescribeTensors(model, model.outputs()),
                   TupleOf(model.metadata(),
                           [](const auto& entry) { return MakeTuple(entry.first, entry.second); }));
}

Object WarmUp(const Object& handle, const Object& named_shapes) {
  const Model& model = ValueOf<Model>(handle);
  std::vector<InputShape> shapes;
  for (const Object& pair : named_shapes.Items()) {
    const std::vector<Object> parts = pair.Items();
    shapes.push_back({parts.at(0).AsString()});
    for (const Object& extent : parts.at(1).Items())
      shapes.back().shape.push_back(extent.AsInteger());
  }
  ValueOrRaise(WithoutGil([&] { return model.WarmUp(shapes); }));
  return Object::None();
}

// A run releases the GIL, so a flag must keep other threads from its state.
struct GuardedState {
  State state;
  bool in_use = false;
};

class StateInUse {
 public:
  explicit StateInUse(const Object& handle) : guarded_(ValueOf<GuardedState>(handle)) {
    if (std::exchange(guarded_.in_use, true)) {
      Raise({ErrorCode::kInvalidInput,
             "the state is in use by another thread; give each stream a state of its own"});
    }
  }
  StateInUse(const StateInUse&) = delete;
  StateInUse& operator=(const StateInUse&) = delete;
  ~StateInUse() { guarded_.in_use = false; }

  State* operator->() const { return get(); }
  State* get() const { return &guarded_.state; }

 private:
  GuardedState& guarded_;
};

Object NewState(const Object& handle, const Object& capacity, const Object& pairs) {
  const Model& model = ValueOf<Model>(handle);
  StateOptions options{.capacity = capacity.AsInteger()};
  ArrayViews views;
  for (const Object& pair : pairs.Items()) {
    const std::vector<Object> parts = pair.Items();
    StatePair& added = options.pairs.emplace_back(parts.at(0).AsString(), parts.at(1).AsString());
    if (parts.at(2).is_none()) continue;
    const TensorView initial = views.Read(added.input, parts[2]);
    added.initial = Tensor(initial.dtype, initial.shape, const_cast<void*>(initial.data));
  }
  State state = ValueOrRaise(WithoutGil([&] { return model.NewState(options); }));
  const Object inputs = DescribeTensors(model, state.inputs());
  const Object outputs = DescribeTensors(model, state.outputs());
  return MakeTuple(MakeHandle(std::make_unique<GuardedState>(std::move(state))), inputs, outputs);
}

Object StateLength(const Object& handle) { return ToPython(StateInUse(handle)->length()); }

Object TruncateState(const Object& handle, const Object& length) {
  ValueOrRaise(StateInUse(handle)->Truncate(length.AsInteger()));
  return Object::None();
}

Object NewCancelRequest() { return MakeHandle(std::make_unique<CancelRequest>()); }

Object SetCancelRequest(const Object& handle, const Object& value) {
  ValueOf<CancelRequest>(handle).Set(value.AsBool());
  return Object::None();
}

// Ctrl-C cancels the run. If its handler in Python then raises nothing, the run starts again.
void RunUntilInterrupted(const Model& model, const std::vector<Input>& inputs,
                         std::vector<Tensor>& outputs, State* state, const CancelRequest* request) {
  while (true) {
    const Result<void> result = [&] {
      const InterruptibleRun run(request);
      return WithoutGil(
          [&] { return model.RunInto(inputs, outputs, {.cancel = run.flag(), .state = state}); });
    }();
    if (result) return;
    if (result.error().code != ErrorCode::kCancelled || (request != nullptr && request->is_set()))
      Raise(result.error());
    if (PyErr_CheckSignals() != 0) throw PythonError();
  }
}

// `taken` has the arrays that the run reads, and those that it writes so far.
void RefuseOverlap(const std::string& name, const Tensor& target, const std::vector<Input>& taken) {
  const auto begin = reinterpret_cast<uintptr_t>(target.data());
  for (const auto& [other_name, view] : taken) {
    const auto other = reinterpret_cast<uintptr_t>(view.data);
    const size_t bytes = Tensor(view.dtype, view.shape, nullptr).bytes();
    if (std::max(begin, other) >= std::min(begin + target.bytes(), other + bytes)) continue;
    Raise({ErrorCode::kInvalidInput,
           absl::StrCat("the array for output '", name, "' shares memory with '", other_name,
                        "'; give it one of its own")});
  }
}

// `targets` is None, or has an array or None for each output.
Object Run(const Object& handle, const Object& arrays, const Object& targets,
           const Object& state_handle, const Object& cancel) {
  const Model& model = ValueOf<Model>(handle);
  std::optional<StateInUse> state;
  if (!state_handle.is_none()) state.emplace(state_handle);
  const std::vector<TensorInfo>& declared = state ? (*state)->outputs() : model.outputs();

  ArrayViews views;
  const std::vector<Input> inputs = views.ReadAll(arrays);
  std::vector<Object> results =
      targets.is_none() ? std::vector(declared.size(), targets) : targets.Items();
  std::vector<Tensor> outputs(results.size());
  std::vector<Input> taken = targets.is_none() ? std::vector<Input>() : inputs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_none()) continue;
    const std::string& name = declared.at(i).name;
    outputs[i] = views.Write(name, results[i]);
    RefuseOverlap(name, outputs[i], taken);
    taken.push_back({name, outputs[i]});
  }
  RunUntilInterrupted(model, inputs, outputs, state ? state->get() : nullptr,
                      cancel.is_none() ? nullptr : &ValueOf<CancelRequest>(cancel));
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_none()) results[i] = ToArray(std::move(outputs[i]));
  }
  return TupleOf(results);
}

}  // namespace

std::vector<PyMethodDef> ModelFunctions() {
  return {Bind<LoadModel>("load_model"),
          Bind<DescribeModel>("describe_model"),
          Bind<WarmUp>("warm_up"),
          Bind<Run>("run"),
          Bind<NewState>("new_state"),
          Bind<StateLength>("state_length"),
          Bind<TruncateState>("truncate_state"),
          Bind<NewCancelRequest>("new_cancel_request"),
          Bind<SetCancelRequest>("set_cancel_request")};
}

}  // namespace octet::python
