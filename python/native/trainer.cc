#include "python/native/trainer.h"

#include "absl/cleanup/cleanup.h"
#include "python/native/arrays.h"
#include "python/native/functions.h"

namespace octet::python {
namespace {

// The functions below hold the GIL while they use the trainer, so the hook cannot end meanwhile.
struct LentTrainer {
  Trainer* trainer = nullptr;
};

Trainer& TrainerOf(const Object& handle) {
  Trainer* trainer = ValueOf<LentTrainer>(handle).trainer;
  if (trainer == nullptr)
    Raise({ErrorCode::kInvalidInput,
           "a trainer may be used only inside the hook that it is given to"});
  return *trainer;
}

Object WeightNames(const Object& handle) { return TupleOf(TrainerOf(handle).WeightNames()); }

template <auto kGetter>
Object Get(const Object& handle, const Object& name) {
  return ToArray(ValueOrRaise((TrainerOf(handle).*kGetter)(name.AsString())));
}

template <auto kSetter>
Object Set(const Object& handle, const Object& name, const Object& array) {
  ArrayViews views;
  const TensorView value = views.Read(name.AsString(), array);
  ValueOrRaise((TrainerOf(handle).*kSetter)(name.AsString(), value));
  return Object::None();
}

// The finished steps, all steps, the finished epochs, and the latest loss and metrics.
Object Status(const Object& handle) {
  const TrainReport& report = TrainerOf(handle).report();
  const Metrics metrics = report.epochs.empty() ? Metrics() : report.epochs.back().metrics;
  return MakeTuple(
      report.losses.size(), report.total_steps, report.epochs.size(),
      report.losses.empty() ? Object::None() : ToPython(report.losses.back()),
      TupleOf(metrics, [](const auto& entry) { return MakeTuple(entry.first, entry.second); }));
}

Object Save(const Object& handle, const Object& path) {
  ValueOrRaise(TrainerOf(handle).Save(path.AsString()));
  return Object::None();
}

}  // namespace

void CallHook(const Object& hook, Trainer& trainer, TrainEvent event) {
  const Object handle = MakeHandle(std::make_unique<LentTrainer>(&trainer));
  const absl::Cleanup take_back = [&lent = ValueOf<LentTrainer>(handle)] { lent = {}; };
  hook({ToPython(static_cast<int>(event)), handle});
}

std::vector<PyMethodDef> TrainerFunctions() {
  return {Bind<WeightNames>("weight_names"),
          Bind<Get<&Trainer::Weight>>("weight"),
          Bind<Get<&Trainer::Gradient>>("gradient"),
          Bind<Set<&Trainer::SetWeight>>("set_weight"),
          Bind<Set<&Trainer::SetGradient>>("set_gradient"),
          Bind<Set<&Trainer::SetMask>>("set_mask"),
          Bind<Status>("trainer_status"),
          Bind<Save>("save_trained")};
}

}  // namespace octet::python
