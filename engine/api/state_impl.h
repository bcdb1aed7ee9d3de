// What a State is made of. Model::NewState makes it, and Model::Run uses it.
#ifndef OCTET_ENGINE_API_STATE_IMPL_H_
#define OCTET_ENGINE_API_STATE_IMPL_H_

#include <atomic>
#include <memory>
#include <vector>

#include "engine/generation/stream.h"
#include "octet/state.h"

namespace octet {

struct State::Impl {
  std::shared_ptr<const void> model;  // Owns the stream's session.
  std::unique_ptr<internal::Stream> stream;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::atomic<bool> running = false;
};

}  // namespace octet

#endif  // OCTET_ENGINE_API_STATE_IMPL_H_
