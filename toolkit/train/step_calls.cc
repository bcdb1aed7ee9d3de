#include "toolkit/train/step_calls.h"

#include <algorithm>

#include "quant/samples/array.h"
#include "quant/team/team.h"

namespace octet::internal {
namespace {

absl::StatusOr<Batch> Join(std::span<const Batch> calls) {
  Batch joined = calls.front();
  if (calls.size() == 1) return joined;
  std::vector<Tensor> parts(calls.size());
  for (size_t i = 0; i < joined.inputs.size(); ++i) {
    std::ranges::transform(calls, parts.begin(), [&](const Batch& call) { return call.inputs[i]; });
    OCTET_ASSIGN_OR_RETURN(joined.inputs[i], JoinRows(parts));
  }
  if (joined.labels.defined()) {
    std::ranges::transform(calls, parts.begin(), &Batch::labels);
    OCTET_ASSIGN_OR_RETURN(joined.labels, JoinRows(parts));
  }
  for (const Batch& call : calls.subspan(1)) joined.samples += call.samples;
  return joined;
}

// Ranks get equal numbers of calls, and as far as can be those that they own, and so have kept.
std::vector<int> RanksFor(std::span<const int64_t> indices, const Team& team) {
  std::vector<size_t> room(team.size(), indices.size() / team.size());
  for (size_t rank = 0; rank < indices.size() % team.size(); ++rank) ++room[rank];
  std::vector<int> ranks(indices.size(), -1);
  for (size_t i = 0; i < indices.size(); ++i) {
    if (const int owner = team.OwnerOf(indices[i]); room[owner] > 0) --room[ranks[i] = owner];
  }
  for (int next = 0; int& rank : ranks) {
    if (rank >= 0) continue;
    while (room[next] == 0) ++next;
    --room[rank = next];
  }
  return ranks;
}

// With its tensors made by `make` from their types and shapes.
Batch Remade(Batch call, Tensor (*make)(DType, Shape)) {
  for (Tensor& input : call.inputs) input = make(input.dtype(), input.shape());
  if (call.labels.defined()) call.labels = make(call.labels.dtype(), call.labels.shape());
  return call;
}

struct WholeCall {
  Batch outline;  // Of its first sample.
  int first_rank;
  double samples = 0;
  double mass = 0;
  double own_mass = 0;
  bool is_split = false;
  std::vector<Batch> own;
};

}  // namespace

absl::StatusOr<std::vector<StepCall>> ReadStep(
    Sampler& sampler, int64_t step, const Objective& objective, bool in_step,
    const std::function<Batch(Batch call, int64_t index)>& prepare) {
  Team& team = Team::Current();
  const std::vector<int64_t> indices = sampler.IndicesOf(step);
  const std::vector<int> ranks = RanksFor(indices, team);
  std::vector<Batch> read(indices.size());
  Parcel outlines;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (ranks[i] != team.rank()) continue;
    OCTET_ASSIGN_OR_RETURN(read[i], sampler.Read(indices[i]));
    read[i] = prepare(std::move(read[i]), indices[i]);
  }
  for (size_t i = indices.size(); i-- > 0;) {
    if (ranks[i] != team.rank()) continue;
    outlines.push_back(MakeScalar(objective.MassOf(read[i])));
    PushBatch(Remade(read[i], Placeholder), outlines);
  }
  OCTET_ASSIGN_OR_RETURN(std::vector<Parcel> all, team.Exchange(std::move(outlines)));

  std::vector<WholeCall> wholes;
  double samples = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    Parcel& theirs = all[ranks[i]];
    const Batch outline = PopBatch(theirs);
    const double mass = *theirs.back().data<double>();
    theirs.pop_back();
    const auto found = std::ranges::find_if(
        wholes, [&](const WholeCall& whole) { return sampler.CanJoin(whole.outline, outline); });
    WholeCall& whole =
        found != wholes.end() ? *found : wholes.emplace_back(WholeCall{outline, ranks[i]});
    samples += static_cast<double>(outline.samples);
    whole.samples += static_cast<double>(outline.samples);
    whole.mass += mass;
    whole.is_split |= ranks[i] != whole.first_rank;
    if (ranks[i] != team.rank()) continue;
    whole.own_mass += mass;
    whole.own.push_back(std::move(read[i]));
  }

  std::vector<StepCall> calls;
  for (int64_t number = 0; number < std::ssize(wholes); ++number) {
    const WholeCall& whole = wholes[number];
    StepCall call{
        .whole = number, .share = 0, .part = 0, .is_first_part = whole.first_rank == team.rank()};
    if (!whole.own.empty()) {
      OCTET_ASSIGN_OR_RETURN(call.batch, Join(whole.own));
      call.share =
          whole.samples / samples * (std::max(whole.own_mass, 1.0) / std::max(whole.mass, 1.0));
      call.part = static_cast<double>(call.batch.samples) / whole.samples;
    } else if (whole.is_split && in_step) {
      call.batch = Remade(whole.outline,
                          [](DType dtype, Shape shape) { return Tensor(dtype, std::move(shape)); });
    } else {
      continue;
    }
    calls.push_back(std::move(call));
  }
  std::ranges::stable_partition(calls, [](const StepCall& call) { return call.part < 1; });
  return calls;
}

}  // namespace octet::internal
