// What a checkpoint of a run holds.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "quant/calibration/samples.h"
#include "quant/team/team.h"
#include "toolkit/train/training.h"

namespace octet::internal {
namespace {

constexpr char kSettings[] = "settings";
// 1 if the run has the defaults of the first release, whose checkpoints lack it.
constexpr char kFirstDefaults[] = "first defaults";
constexpr char kHashPrefix[] = "hash of ";
constexpr const char* kSettingNames[] = {"model",
                                         "number of samples",
                                         "batch size",
                                         "seed",
                                         "shuffling",
                                         "loss",
                                         "optimizer",
                                         "kind of QAT",
                                         "number of weight bits",
                                         "number of activation bits",
                                         "use of EMA"};

// The tensors of a variable that appear as the run goes on.
constexpr std::pair<const char*, Tensor Variable::*> kLateTensors[] = {
    {"first moment ", &Variable::first_moment},
    {"second moment ", &Variable::second_moment},
    {"mask ", &Variable::mask}};

void AddReport(const TrainReport& report, Checkpoint& state) {
  state["losses"] = MakeVector(report.losses);
  std::vector<double> epochs;
  for (const EpochReport& epoch : report.epochs) {
    for (const auto& [name, value] : epoch.metrics)
      state[absl::StrCat("metric ", epochs.size() / 2, " ", name)] = MakeScalar(value);
    epochs.insert(epochs.end(), {epoch.loss, epoch.accuracy.value_or(NAN)});
  }
  state["epochs"] = MakeVector(epochs);
}

absl::Status RestoreReport(const Checkpoint& saved, TrainReport& report) {
  OCTET_REQUIRE(saved.contains("losses") && saved.contains("epochs"), "has no history",
                kResumeRemedy);
  report.losses = ToFloats(saved.at("losses"));
  const Tensor epochs = Cast(saved.at("epochs"), DType::kFloat64);
  for (int64_t i = 0; i + 1 < epochs.size(); i += 2) {
    const double accuracy = epochs.data<double>()[i + 1];
    report.epochs.push_back(
        {epochs.data<double>()[i], std::isnan(accuracy) ? std::nullopt : std::optional(accuracy)});
  }
  for (const auto& [key, tensor] : saved) {
    const std::vector<std::string> words = absl::StrSplit(key, absl::MaxSplits(' ', 2));
    if (words[0] != "metric") continue;
    size_t epoch = 0;
    OCTET_REQUIRE(words.size() == 3 && absl::SimpleAtoi(words[1], &epoch) &&
                      epoch < report.epochs.size() && tensor.size() == 1,
                  "has a damaged history", kResumeRemedy);
    report.epochs[epoch].metrics[words[2]] = *Cast(tensor, DType::kFloat64).data<double>();
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<int64_t> Training::Settings() const {
  const QuantizeOptions& quantize = options_.qat.quantize;
  return {static_cast<int64_t>(fingerprint_),
          report_.samples,
          report_.batch,
          static_cast<int64_t>(options_.seed),
          options_.shuffle,
          static_cast<int64_t>(report_.loss),
          static_cast<int64_t>(options_.optimizer.kind),
          static_cast<int64_t>(options_.qat.method),
          quantize.weight_bits,
          quantize.activation_bits,
          options_.ema_decay > 0};
}

Checkpoint Training::FixedState() {
  Checkpoint state = {
      {kSettings, MakeVector(Settings())}, {"hits", hits_}, {"sparsities", pruner_->state()}};
  if (qat_) qat_->AddState(state);
  for (const Variable& variable : variables_) {
    if (variable.role == Variable::kDerived) continue;
    state["value " + variable.name] = variable.value;
    if (variable.average.defined()) state["average " + variable.name] = variable.average;
  }
  return state;
}

absl::StatusOr<Checkpoint> Training::LoadCheckpoint() {
  Checkpoint saved;
  OCTET_RETURN_IF_ERROR(Team::Current().RequireSame(
      "other checkpoints",
      HashBytes(absl::StrCat(options_.resume.empty(), options_.checkpoint.empty(),
                             options_.checkpoint_steps))));
  if (!options_.resume.empty()) {
    OCTET_ASSIGN_OR_RETURN(
        const Parcel entries, Team::Current().From(0, [&]() -> absl::StatusOr<Parcel> {
          OCTET_ASSIGN_OR_RETURN(const Checkpoint file, ReadCheckpoint(options_.resume));
          OCTET_REQUIRE(!file.empty(), options_.resume, ": is empty", kResumeRemedy);
          Parcel all;
          for (const auto& [name, tensor] : file) all.insert(all.end(), {TextTensor(name), tensor});
          return all;
        }));
    for (size_t i = 0; i < entries.size(); i += 2) saved[TextOf(entries[i])] = entries[i + 1];
  }
  const bool has_first_defaults = !saved.empty() && (!saved.contains(kFirstDefaults) ||
                                                     ToInts(saved[kFirstDefaults]) != Shape{0});
  start_[kFirstDefaults] = MakeScalar<int64_t>(has_first_defaults ? 1 : 0);
  if (has_first_defaults) {
    options_.augmentation = options_.augmentation.value_or(Augmentation());
    for (PruneRule& rule : options_.pruning) rule.method = PruneMethod::kMagnitude;
  }
  return saved;
}

bool Training::HasFirstDefaults() const { return *start_.at(kFirstDefaults).data<int64_t>() != 0; }

absl::Status Training::Identify(const Dataset& data) {
  identity_ = IdentityOf(options_);
  Team& team = Team::Current();
  OCTET_RETURN_IF_ERROR(
      team.RequireSame("other settings", HashTensor(MakeVector(Settings()), clock_.total_steps)));
  for (const auto& [name, hash] : identity_)
    OCTET_RETURN_IF_ERROR(team.RequireSame("another " + name, hash));
  if (options_.checkpoint.empty() && options_.resume.empty()) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(identity_["set of training data"],
                         HashData(data, {.progress = options_.progress}));
  uint64_t& validation = identity_["set of validation data, or metric"];
  if (callbacks_.hash_validation) {
    OCTET_ASSIGN_OR_RETURN(validation, callbacks_.hash_validation());
  }
  return absl::OkStatus();
}

absl::Status Training::CheckIsSameRun(const Checkpoint& saved) const {
  const std::vector<int64_t> own = Settings();
  const Tensor settings = MakeVector(own);
  OCTET_RETURN_IF_ERROR(CopySaved(saved, kSettings, settings));
  const auto different = std::ranges::mismatch(own, settings.values<int64_t>()).in1;
  OCTET_REQUIRE(different == own.end(), "belongs to a run with another ",
                kSettingNames[different - own.begin()], kResumeRemedy);
  for (const auto& [name, hash] : identity_) {
    const auto found = saved.find(kHashPrefix + name);
    OCTET_REQUIRE(
        found == saved.end() || ToInts(found->second) == std::vector{static_cast<int64_t>(hash)},
        "belongs to a run with another ", name, kResumeRemedy);
  }
  return absl::OkStatus();
}

absl::Status Training::SaveCheckpoint() {
  if (options_.checkpoint.empty()) return absl::OkStatus();
  Checkpoint state = FixedState();
  for (const Variable& variable : variables_) {
    OCTET_REQUIRE(IsFinite(variable.value), "training stopped at step ", clock_.step,
                  " because the weight '", variable.name,
                  "' is not finite; lower the learning rate. ", options_.checkpoint,
                  " is left as it was");
    for (const auto& [prefix, member] : kLateTensors) {
      if ((variable.*member).defined()) state[prefix + variable.name] = variable.*member;
    }
  }
  for (const auto& [name, hash] : identity_)
    state[kHashPrefix + name] = MakeScalar(static_cast<int64_t>(hash));
  state.insert(start_.begin(), start_.end());
  best_.AddState(state);
  AddReport(report_, state);
  return Team::Current().OnLeader([&] { return WriteCheckpoint(options_.checkpoint, state); });
}

absl::Status Training::Restore(const Checkpoint& saved) {
  for (const auto& [name, tensor] : FixedState())
    OCTET_RETURN_IF_ERROR(CopySaved(saved, name, tensor));
  for (Variable& variable : variables_) {
    for (const auto& [prefix, member] : kLateTensors) {
      if (!saved.contains(prefix + variable.name)) continue;
      variable.*member = Tensor(member == &Variable::mask ? DType::kBool : DType::kFloat32,
                                variable.value.shape());
      OCTET_RETURN_IF_ERROR(CopySaved(saved, prefix + variable.name, variable.*member));
    }
  }
  OCTET_RETURN_IF_ERROR(RestoreReport(saved, report_));
  clock_.step = std::ssize(report_.losses);
  OCTET_REQUIRE(clock_.step <= clock_.total_steps, "is at step ", clock_.step,
                ", past the end of this run; ask for more epochs");
  return absl::OkStatus();
}

}  // namespace octet::internal
