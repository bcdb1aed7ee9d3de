// The portable back end: every operator, on row-major tensors, on any CPU.
#ifndef OCTET_KERNELS_PORTABLE_EVALUATE_H_
#define OCTET_KERNELS_PORTABLE_EVALUATE_H_

#include <string_view>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// Fills outputs that were allocated, but not cleared, as the shape rule said; without a shape
// rule, it allocates them. It never writes to an input, nor keeps or returns its storage.
using PortableKernel = absl::Status (*)(const Operator& op, Inputs inputs, Outputs outputs);

// Null for control flow and unknown types.
PortableKernel FindPortableKernel(std::string_view type);

// Infers, allocates and computes one operator's outputs.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Operator& op, Inputs inputs,
                                             size_t output_count = 1);

// The same, into those of `outputs` that already have the right type and shape.
absl::StatusOr<std::vector<Tensor>> EvaluateInto(const Operator& op, Inputs inputs,
                                                 std::vector<Tensor> outputs);
// Evaluate for one output, as in `Apply("Mul", {weights, gains})`.
absl::StatusOr<Tensor> Apply(const Operator& op, const std::vector<Tensor>& inputs);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_EVALUATE_H_
