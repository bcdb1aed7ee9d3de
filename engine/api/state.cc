#include "engine/api/boundary.h"
#include "engine/api/state_impl.h"

namespace octet {

State::State(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
State::State(State&&) noexcept = default;
State& State::operator=(State&&) noexcept = default;
State::~State() = default;

const std::vector<TensorInfo>& State::inputs() const { return impl_->inputs; }
const std::vector<TensorInfo>& State::outputs() const { return impl_->outputs; }
int64_t State::length() const { return impl_->stream->length(); }
int64_t State::capacity() const { return impl_->stream->capacity(); }
void State::Reset() { impl_->stream->Reset(); }

Result<void> State::Truncate(int64_t length) {
  return internal::AtBoundary([&] { return impl_->stream->Truncate(length); });
}

}  // namespace octet
