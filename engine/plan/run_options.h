// What a caller can ask of one run.
#ifndef OCTET_ENGINE_PLAN_RUN_OPTIONS_H_
#define OCTET_ENGINE_PLAN_RUN_OPTIONS_H_

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

// A tapped value, valid during the callback only.
struct Tap {
  const std::string& name;
  const Tensor& stored;  // As it lies in memory: axis i of it is axis order[i] of the value.
  const Shape& order;

  // A row-major copy, in the value's own shape.
  Tensor Copy() const;
};

// One executed kernel.
struct StepProfile {
  std::string node;  // The node that leads it. A copy or conversion bears the name of its reader.
  std::string op;    // Such as "Conv+Add+Relu", or "Reorder".
  std::string kernel;
  bool int8 = false;  // The multiply-adds, or else the data moved, are 8-bit.
  int64_t multiply_adds = 0;
  double seconds = 0;
};

struct RunOptions {
  // Called on the caller's thread as soon as a value exists, inside the run's ThreadScope.
  std::function<absl::Status(const Tap&)> on_tap;
  std::vector<StepProfile>* profile = nullptr;  // Appended to.
  const std::atomic<bool>* cancel = nullptr;    // Looked at between kernels.
  // Empty, or one per graph output. A defined tensor receives that output, and must match it.
  std::span<const Tensor> outputs;

  absl::Status CheckCancel() const {
    if (cancel == nullptr || !cancel->load(std::memory_order_relaxed)) return absl::OkStatus();
    return absl::CancelledError("the run was cancelled");
  }
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_RUN_OPTIONS_H_
