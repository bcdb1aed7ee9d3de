// A list of kernels over one arena, made for concrete shapes.
#ifndef OCTET_ENGINE_PLAN_PLAN_H_
#define OCTET_ENGINE_PLAN_PLAN_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plan/arena.h"
#include "engine/plan/run_options.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Made by PlanBuilder, then immutable.
struct Plan {
  // Where an operand lies: `offset` bytes into one of the run's blocks of memory. Those are
  // the arena, then the constants, the inputs and the outputs.
  struct Address {
    int block = -1;  // -1: absent.
    int64_t offset = 0;
  };

  struct Step {
    std::unique_ptr<Kernel> kernel;  // Null for a tap, which shows its one operand.
    std::vector<Address> operands;   // Inputs, outputs, and last the scratch.
    size_t input_count = 0;
    // As in StepProfile. For a tap, `node` is the value's name.
    std::string_view node;
    std::string op;
    bool int8 = false;
    int64_t multiply_adds = 0;
    Tensor tapped;  // A placeholder for Tap::stored.
    Shape tapped_order;
  };

  std::vector<Step> steps;
  std::vector<Tensor> constants;
  std::vector<Tensor> outputs;  // Placeholders.
  size_t arena_bytes = 0;
  size_t most_operands = 0;

  // `results` has the types and shapes of `outputs`.
  absl::Status Run(std::span<const Tensor> inputs, std::span<Tensor> results, Arena& arena,
                   const RunOptions& options) const;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_PLAN_H_
