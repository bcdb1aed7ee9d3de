// The ranks that share one piece of work. Each runs the same code, and takes its decisions from
// what all know. A process that works alone is a team of one, for which nothing is sent or copied.
#ifndef OCTET_QUANT_TEAM_TEAM_H_
#define OCTET_QUANT_TEAM_TEAM_H_

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "quant/team/parcel.h"
#include "quant/team/transport.h"

namespace octet::internal {

// All ranks must call the functions that return a status, in the same order, and within Together.
// Each call first tells whether another rank has failed instead, so none waits in vain.
class Team {
 public:
  explicit Team(Transport* transport = nullptr);

  // That of the calling thread's innermost TeamScope; outside any, a team of one.
  static Team& Current();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  // Batches, and other things that are counted, are dealt out in turn.
  int OwnerOf(int64_t index) const { return static_cast<int>(index % size_); }
  bool Owns(int64_t index) const { return OwnerOf(index) == rank_; }

  // Runs `work`, and gives every rank the same status: the first failure, if any. They can then go
  // on in step.
  absl::Status Together(absl::FunctionRef<absl::Status()> work);
  // One rank does `work` as a team of one, and all get the result.
  absl::StatusOr<Parcel> From(int rank, absl::FunctionRef<absl::StatusOr<Parcel>()> work);
  absl::Status OnLeader(absl::FunctionRef<absl::Status()> work);

  // The parcel of each rank.
  absl::StatusOr<std::vector<Parcel>> Exchange(Parcel own);
  absl::StatusOr<bool> Any(bool own);
  // Adds up each tensor over the ranks, in place. All have one type: float32, float64 or int64.
  absl::Status Sum(std::span<const Tensor> tensors);
  // Refuses a rank whose hash of `what`, such as "another model", is not the leader's.
  absl::Status RequireSame(std::string_view what, uint64_t hash);

  // Ends the team. Ranks that still expect this one get an error.
  void Leave();

 private:
  enum Intent : int64_t { kEnter, kFinish, kFail, kExchange, kSum, kLeave };

  // Returns each rank's `number`.
  absl::StatusOr<std::vector<int64_t>> Meet(Intent intent, int64_t number,
                                            std::string_view failure = "");
  std::vector<std::string> Gather(std::string_view own, std::span<const int64_t> sizes);

  Transport* transport_;
  int rank_ = 0;
  int size_ = 1;
  absl::Status failure_;  // What all ranks know, until the innermost Together ends.
  bool ended_ = false;    // The failure is for good.
};

// Makes a team the calling thread's current one; by default, a team of one.
class TeamScope {
 public:
  TeamScope();
  explicit TeamScope(Team& team);
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;
  ~TeamScope();

 private:
  Team* outer_;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_TEAM_TEAM_H_
