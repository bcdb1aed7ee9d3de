#include "quant/team/team.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "engine/api/boundary.h"

namespace octet::internal {
namespace {

// Smaller tensors are summed together, since each exchange costs a round trip.
constexpr size_t kLeastBytesAlone = 256 << 10;

thread_local Team* current_team = nullptr;

// The code, and then the message.
std::string Encode(const absl::Status& status) {
  return static_cast<char>(status.code()) + std::string(status.message());
}

// `failures` is empty for the ranks that have none.
absl::Status FirstFailure(const std::vector<std::string>& failures) {
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  absl::Status status(static_cast<absl::StatusCode>(first->front()), first->substr(1));
  if (std::ranges::none_of(failures, &std::string::empty)) return status;
  return WithContext(status, absl::StrCat("rank ", first - failures.begin()));
}

}  // namespace

Team::Team(Transport* transport) : transport_(transport) {
  if (transport == nullptr) return;
  rank_ = transport->rank();
  size_ = transport->size();
}

Team& Team::Current() {
  static Team alone;
  return current_team != nullptr ? *current_team : alone;
}

std::vector<std::string> Team::Gather(std::string_view own, std::span<const int64_t> sizes) {
  std::string all(std::reduce(sizes.begin(), sizes.end()), 0);
  transport_->Gather(own, sizes, all.data());
  std::vector<std::string> parts;
  size_t offset = 0;
  for (const int64_t size : sizes)
    parts.push_back(all.substr(std::exchange(offset, offset + size), size));
  return parts;
}

absl::StatusOr<std::vector<int64_t>> Team::Meet(Intent intent, int64_t number,
                                                std::string_view failure) {
  OCTET_RETURN_IF_ERROR(failure_);
  const std::array<int64_t, 3> own = {intent, number, std::ssize(failure)};
  std::vector<int64_t> all(own.size() * size_);
  transport_->Meet(own, all);
  std::array<std::vector<int64_t>, 3> columns;
  for (size_t i = 0; i < all.size(); ++i) columns[i % own.size()].push_back(all[i]);
  const auto& [intents, numbers, failure_sizes] = columns;

  if (const auto gone = std::ranges::find(intents, kLeave); gone != intents.end()) {
    ended_ = true;
    failure_ = Invalid("rank ", gone - intents.begin(),
                       " has left the job; every rank must make the same calls");
  } else if (std::ranges::count(intents, kFail) > 0) {
    failure_ = FirstFailure(Gather(failure, failure_sizes));
  } else if (std::ranges::count(intents, intent) < size_ ||
             (intent == kSum && std::ranges::count(numbers, number) < size_)) {
    ended_ = true;
    failure_ = Invalid(
        "the ranks are out of step; start all with the same command, files and version of Octet");
  }
  OCTET_RETURN_IF_ERROR(failure_);
  return numbers;
}

absl::Status Team::Together(absl::FunctionRef<absl::Status()> work) {
  if (size_ == 1) return work();
  // A failure that shows here belongs to the work around this one.
  OCTET_RETURN_IF_ERROR(Meet(kEnter, 0).status());
  absl::Status own;
  const Result<void> thrown = AtBoundary([&] {
    own = work();
    return absl::OkStatus();
  });
  if (!thrown) own = ToStatus(thrown.error());
  absl::Status agreed = (own.ok() ? Meet(kFinish, 0) : Meet(kFail, 0, Encode(own))).status();
  if (!ended_) failure_ = absl::OkStatus();
  return agreed;
}

absl::StatusOr<Parcel> Team::From(int rank, absl::FunctionRef<absl::StatusOr<Parcel>()> work) {
  if (size_ == 1) return work();
  Parcel own;
  OCTET_RETURN_IF_ERROR(Together([&]() -> absl::Status {
    if (rank != rank_) return absl::OkStatus();
    const TeamScope alone;
    OCTET_ASSIGN_OR_RETURN(own, work());
    return absl::OkStatus();
  }));
  OCTET_ASSIGN_OR_RETURN(std::vector<Parcel> all, Exchange(std::move(own)));
  return std::move(all[rank]);
}

absl::Status Team::OnLeader(absl::FunctionRef<absl::Status()> work) {
  return Together([&] {
    const TeamScope alone;
    return leads() ? work() : absl::OkStatus();
  });
}

absl::StatusOr<std::vector<Parcel>> Team::Exchange(Parcel own) {
  std::vector<Parcel> all(size_);
  if (size_ > 1) {
    const std::string packed = Pack(own);
    OCTET_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, Meet(kExchange, std::ssize(packed)));
    std::ranges::transform(Gather(packed, sizes), all.begin(), Unpack);
  }
  all[rank_] = std::move(own);
  return all;
}

absl::StatusOr<bool> Team::Any(bool own) {
  const Tensor count = MakeScalar<int64_t>(own ? 1 : 0);
  OCTET_RETURN_IF_ERROR(Sum({&count, 1}));
  return *count.data<int64_t>() > 0;
}

absl::Status Team::Sum(std::span<const Tensor> tensors) {
  if (size_ == 1) return absl::OkStatus();
  int64_t elements = 0;
  int64_t small_elements = 0;
  std::vector<Tensor> small;
  for (const Tensor& tensor : tensors) {
    elements += tensor.size();
    if (tensor.bytes() < kLeastBytesAlone) small_elements += small.emplace_back(tensor).size();
  }
  OCTET_RETURN_IF_ERROR(Meet(kSum, elements).status());
  for (const Tensor& tensor : tensors) {
    if (tensor.bytes() >= kLeastBytesAlone) transport_->Sum(tensor);
  }
  if (small_elements == 0) return absl::OkStatus();
  Tensor joined = Tensor::Uninitialized(small[0].dtype(), {small_elements});
  char* place = joined.data<char>();
  for (const Tensor& tensor : small)
    place = std::copy_n(tensor.data<char>(), tensor.bytes(), place);
  transport_->Sum(joined);
  place = joined.data<char>();
  for (Tensor& tensor : small)
    std::copy_n(std::exchange(place, place + tensor.bytes()), tensor.bytes(), tensor.data<char>());
  return absl::OkStatus();
}

absl::Status Team::RequireSame(std::string_view what, uint64_t hash) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<Parcel> all, Exchange({MakeScalar(hash)}));
  for (int rank = 1; rank < size_; ++rank) {
    OCTET_REQUIRE(Identical(all[rank][0], all[0][0]), "rank ", rank, " has ", what,
                  " than rank 0; give every rank the same command and the same files");
  }
  return absl::OkStatus();
}

void Team::Leave() {
  if (size_ > 1) Meet(kLeave, 0).IgnoreError();
}

TeamScope::TeamScope() : outer_(std::exchange(current_team, nullptr)) {}
TeamScope::TeamScope(Team& team) : outer_(std::exchange(current_team, &team)) {}
TeamScope::~TeamScope() { current_team = outer_; }

}  // namespace octet::internal
