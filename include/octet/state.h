// What a model remembers between the calls of one stream, such as a conversation or an audio
// channel: the inputs that the previous call's outputs feed.
//
//   auto state = model->NewState({.capacity = 2048});
//   auto logits = model->Run({{"input_ids", ids}, {"attention_mask", mask}}, {.state = &*state});
#ifndef OCTET_STATE_H_
#define OCTET_STATE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "octet/model.h"

namespace octet {

// An input that takes what an output gave in the call before.
struct StatePair {
  std::string input;
  std::string output;
  // What the first call reads; it is copied. By default a cache is empty and anything else is
  // zeros, with the batch size of that call.
  Tensor initial;
};

struct StateOptions {
  // The most positions that the caches take. Memory is used only as they fill.
  int64_t capacity = 2048;
  // Besides those named `past_key_values.*` and `present.*`, which are found without help.
  std::vector<StatePair> pairs;
};

// Made by Model::NewState, and keeps its model alive. States are independent of each other, and
// each serves one call at a time. A call that fails leaves its state as it was.
class OCTET_API State {
 public:
  State(State&&) noexcept;
  State& operator=(State&&) noexcept;
  ~State();

  // What a run with this state takes and gives: the model's lists, less the pairs. A merged
  // decoder's `use_cache_branch` is set by the state, and is not listed.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  // The positions in the caches; 0 for a model that has none.
  int64_t length() const;
  int64_t capacity() const;

  // Starts a new stream.
  void Reset();

  // Forgets all but the first `length` positions; 0 is Reset. Only caches can be cut back, so it
  // fails if the state holds anything else that changes from call to call.
  Result<void> Truncate(int64_t length);

 private:
  friend class Model;
  struct Impl;
  explicit State(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace octet

#endif  // OCTET_STATE_H_
