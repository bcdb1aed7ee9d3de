#include "engine/plan/plan.h"

#include <chrono>

namespace octet::internal {
namespace {

absl::Status RunStep(const Plan& plan, const Plan::Step& step, void* const* blocks, void** operands,
                     const RunOptions& options) {
  OCTET_RETURN_IF_ERROR(options.CheckCancel());
  for (size_t i = 0; i < step.operand_count; ++i) {
    const auto [block, offset] = plan.operands[step.first_operand + i];
    operands[i] = block < 0 ? nullptr : static_cast<std::byte*>(blocks[block]) + offset;
  }
  if (step.kernel == nullptr) {
    if (!options.on_tap) return absl::OkStatus();
    const Tensor stored(step.tapped->stored.dtype(), step.tapped->stored.shape(), operands[0]);
    return options.on_tap({std::string(step.node), stored, step.tapped->order});
  }
  using Clock = std::chrono::steady_clock;
  const auto start = options.profile != nullptr ? Clock::now() : Clock::time_point();
  auto* scratch = static_cast<std::byte*>(operands[step.operand_count - 1]);
  absl::Status status = step.kernel->Run({operands, operands + step.input_count, scratch});
  if (!status.ok())
    return WithContext(status, absl::StrCat("node '", step.node, "' (", step.op, ")"));
  if (options.profile != nullptr) {
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    options.profile->push_back({std::string(step.node), step.op, step.kernel->name(), step.int8,
                                step.multiply_adds, elapsed.count()});
  }
  return status;
}

}  // namespace

absl::Status Plan::Run(std::span<const Tensor> inputs, std::span<Tensor> results, Arena& arena,
                       const RunOptions& options) const {
  OCTET_ASSIGN_OR_RETURN(std::byte* const memory, arena.Reserve(arena_bytes));
  std::vector<void*>& table = arena.addresses();
  table.assign(most_operands, nullptr);
  table.push_back(memory);
  for (const Tensor& constant : constants) table.push_back(const_cast<void*>(constant.data()));
  for (const Tensor& input : inputs) table.push_back(const_cast<void*>(input.data()));
  for (Tensor& result : results) table.push_back(result.data());
  void** const resolved = table.data();
  void* const* const blocks = table.data() + most_operands;

  for (const Step& step : steps)
    OCTET_RETURN_IF_ERROR(RunStep(*this, step, blocks, resolved, options));
  return absl::OkStatus();
}

}  // namespace octet::internal
