// The toolkit, through the commands of the `octet` program: a keyword sets the flag of its name.
#include <optional>

#include "cli/command_line.h"
#include "cli/format.h"
#include "octet/distributed.h"
#include "octet/spool.h"
#include "python/native/arrays.h"
#include "python/native/callbacks.h"
#include "python/native/trainer.h"

namespace octet::python {
namespace {

// Runs `work`, which may throw a command's Failure.
template <typename Work>
Result<void> Attempt(const Work& work) {
  try {
    work();
    return {};
  } catch (const internal::Failure& failure) {
    return Error{failure.code, failure.what()};
  }
}

struct Job {
  std::unique_ptr<internal::Command> command;
  internal::Flags flags{"", ""};
  std::vector<internal::Flags::Declared> declared;
};

Object NewJob(const Object& name) {
  auto job = std::make_unique<Job>();
  ValueOrRaise(Attempt([&] { job->command = internal::MakeCommand(name.AsString()); }));
  job->command->DeclareFlags(job->flags);
  job->declared = job->flags.All();
  return MakeHandle(std::move(job));
}

Object DescribeFlags(const Object& job) {
  return TupleOf(ValueOf<Job>(job).declared, [](const internal::Flags::Declared& flag) {
    return MakeTuple(TupleOf(flag.names), flag.is_switch, flag.repeatable);
  });
}

Object SetFlag(const Object& job, const Object& index, const Object& keyword, const Object& text) {
  const auto& flag = ValueOf<Job>(job).declared.at(index.AsInteger());
  if (const Result<void> set = Attempt([&] { flag.set(text.AsString()); }); !set)
    Raise({set.error().code, keyword.AsString() + ": " + set.error().message});
  return Object::None();
}

Object NewSpool() {
  return MakeHandle(std::make_unique<CallSpool>(ValueOrRaise(CallSpool::Create())));
}

Object AppendCall(const Object& handle, const Object& arrays) {
  auto& spool = ValueOf<CallSpool>(handle);
  ArrayViews views;
  const std::vector<Input> call = views.ReadAll(arrays);
  ValueOrRaise(WithoutGil([&] { return spool.Append(call); }));
  return Object::None();
}

// Of None, a dict of arrays, or a spool.
std::optional<Data> DataOf(const Object& source, ArrayViews& views) {
  if (source.is_none()) return std::nullopt;
  if (PyDict_Check(source.get())) return Data{.arrays = views.ReadAll(source)};
  return ValueOf<CallSpool>(source).data();
}

// `metric` takes a model's handle, and returns pairs of a name and a value.
auto Scoring(const Object& metric, Callbacks& callbacks) {
  return [&](const Model& model) -> Result<Metrics> {
    Metrics metrics;
    const Result<void> result = callbacks.Call([&] {
      for (const Object& pair : metric({MakeHandle(std::make_unique<Model>(model))}).Items()) {
        const std::vector<Object> parts = pair.Items();
        metrics[parts.at(0).AsString()] = parts.at(1).AsNumber();
      }
    });
    if (!result) return result.error();
    return metrics;
  };
}

auto AddingHook(const Object& hook, Callbacks& callbacks) {
  return [&](Trainer& trainer) {
    const auto notify = [&hook, &callbacks, &trainer](TrainEvent event) {
      return callbacks.Call([&] { CallHook(hook, trainer, event); });
    };
    trainer.hooks().push_back({"python", notify});
  };
}

// Returns the command's JSON and its text. A job runs once.
Object RunJob(const Object& handle, const Object& data, const Object& eval_data,
              const Object& show_progress, const Object& metric, const Object& higher_is_better,
              const Object& hook) {
  Job& job = ValueOf<Job>(handle);
  ArrayViews views;
  Callbacks callbacks;
  internal::Supplies supplies{.data = DataOf(data, views),
                              .eval_data = DataOf(eval_data, views),
                              .higher_is_better = higher_is_better.AsBool()};
  if (!metric.is_none()) supplies.score = Scoring(metric, callbacks);
  if (!hook.is_none()) supplies.prepare_trainer = AddingHook(hook, callbacks);
  internal::Outcome outcome;
  const internal::Console console{callbacks.Progress(show_progress),
                                  [&](internal::Outcome shown) { outcome = std::move(shown); }};
  const Result<void> result = Attempt([&] {
    const GilReleased released;
    job.command->Supply(supplies);
    job.command->CheckUsage();
    job.command->Run(console);
  });
  callbacks.RaiseIfAnyRaised();
  ValueOrRaise(result);

  std::vector<std::string> warnings = job.flags.notes();
  warnings.insert(warnings.end(), outcome.warnings.begin(), outcome.warnings.end());
  for (std::string& warning : warnings) warning = internal::Printable(warning);
  return MakeTuple(internal::Dump(outcome.json, warnings), internal::Printable(outcome.text));
}

Object JoinRanks() {
  const Rank rank = ValueOrRaise(WithoutGil([] { return JoinJob(); }));
  return MakeTuple(int64_t{rank.index}, int64_t{rank.count});
}

}  // namespace

std::vector<PyMethodDef> CommandFunctions() {
  return {Bind<NewJob>("new_job"),     Bind<DescribeFlags>("describe_flags"),
          Bind<SetFlag>("set_flag"),   Bind<RunJob>("run_job"),
          Bind<NewSpool>("new_spool"), Bind<AppendCall>("append_call"),
          Bind<JoinRanks>("join_job")};
}

}  // namespace octet::python
