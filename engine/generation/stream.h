// One stream of calls on a session, in which some outputs feed inputs of the next call.
#ifndef OCTET_ENGINE_GENERATION_STREAM_H_
#define OCTET_ENGINE_GENERATION_STREAM_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/session.h"
#include "graph/ir/index.h"

namespace octet::internal {

struct FedInput {
  std::string input;
  std::string output;
  Tensor initial;  // May be undefined.
};

// For one thread at a time. <octet/state.h> gives the rules.
class Stream {
 public:
  // The session must outlive it. Pairs with Optimum's names are added to `pairs`.
  static absl::StatusOr<std::unique_ptr<Stream>> Create(const Session& session, int64_t capacity,
                                                        std::vector<FedInput> pairs);
  ~Stream();

  // These take an index among the graph's inputs or outputs.
  bool HoldsInput(size_t input) const;
  bool HoldsOutput(size_t output) const;
  // A merged decoder's `use_cache_branch`, which the caller may leave out.
  bool IsSwitch(size_t input) const { return switch_ == input; }

  // One tensor for each graph input, undefined where the stream supplies it. The options' outputs
  // and the results leave out those that it holds.
  absl::StatusOr<std::vector<Tensor>> Run(std::vector<Tensor> inputs, RunOptions options);

  int64_t length() const;
  int64_t capacity() const { return capacity_; }
  void Reset() { started_ = false; }
  absl::Status Truncate(int64_t length);

 private:
  struct Held;
  Stream(const Session& session, int64_t capacity);

  absl::Status Hold(const FedInput& pair, const GraphIndex& index);
  absl::Status Start(std::span<const Tensor> inputs);
  absl::Status Keep(std::vector<Tensor>& outputs);

  const Session& session_;
  int64_t capacity_;
  std::vector<Held> held_;
  std::vector<bool> holds_output_;
  std::optional<size_t> switch_;
  bool started_ = false;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_GENERATION_STREAM_H_
