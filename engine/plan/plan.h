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

  struct Tapped {
    Tensor stored;  // A placeholder.
    Shape order;
  };

  struct Step {
    std::unique_ptr<Kernel> kernel;  // Null for a tap, which shows its one operand.
    // Its part of `operands`: inputs, outputs, and last the scratch.
    uint32_t first_operand = 0;
    uint32_t operand_count = 0;
    uint32_t input_count = 0;
    // As in StepProfile. For a tap, `node` is the value's name.
    bool int8 = false;
    std::string_view node;
    std::string op;
    int64_t multiply_adds = 0;
    std::unique_ptr<const Tapped> tapped;
  };

  std::vector<Step> steps;
  std::vector<Address> operands;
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
