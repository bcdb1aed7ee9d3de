#include "kernels/portable/evaluate.h"

#include <algorithm>
#include <initializer_list>
#include <unordered_map>

#include "kernels/portable/families.h"

namespace octet::internal {

namespace {

std::unordered_map<std::string_view, PortableKernel>& KernelsByType() {
  static auto kernels = [] {
    std::unordered_map<std::string_view, PortableKernel> all;
    for (PortableEntries family : {
             AttentionKernels(), BinaryKernels(),     BlockedKernels(),        CastKernels(),
             ConvKernels(),      CumulativeKernels(), DetectionKernels(),      EinsumKernels(),
             ExpandKernels(),    GatherKernels(),     MatMulKernels(),         NgramKernels(),
             GridKernels(),      LossKernels(),       NormalizationKernels(),  PadKernels(),
             PatternKernels(),   PoolKernels(),       QuantizeLinearKernels(), RandomKernels(),
             ReduceKernels(),    ReshapeKernels(),    RecurrentKernels(),      ResizeKernels(),
             SearchKernels(),    SliceKernels(),      TransposeKernels(),      SignalKernels(),
             UnaryKernels(),
         }) {
      for (const PortableEntry& entry : family) all[entry.type] = entry.kernel;
    }
    return all;
  }();
  return kernels;
}

}  // namespace

void AddPortableKernels(PortableEntries family) {
  for (const PortableEntry& entry : family) KernelsByType()[entry.type] = entry.kernel;
}

PortableKernel FindPortableKernel(std::string_view type) {
  const auto found = KernelsByType().find(type);
  return found == KernelsByType().end() ? nullptr : found->second;
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Operator& op, Inputs inputs,
                                             size_t output_count) {
  return EvaluateInto(op, inputs, std::vector<Tensor>(output_count));
}

absl::StatusOr<std::vector<Tensor>> EvaluateInto(const Operator& op, Inputs inputs,
                                                 std::vector<Tensor> outputs) {
  const PortableKernel kernel = FindPortableKernel(op.type);
  if (kernel == nullptr) return Unsupported(op.type, " has no kernel");

  if (FindDefinition(op.type)->infer != nullptr) {
    OCTET_ASSIGN_OR_RETURN(const auto types, InferOutputs(op, inputs, outputs.size()));
    for (size_t i = 0; i < types.size(); ++i) {
      if (!HasData(outputs[i]) || outputs[i].dtype() != types[i].dtype() ||
          outputs[i].shape() != types[i].shape())
        outputs[i] = Tensor::Uninitialized(types[i].dtype(), types[i].shape());
    }
    const auto is_empty = [](const Tensor& output) { return output.size() == 0; };
    if (std::ranges::all_of(outputs, is_empty)) return outputs;
  }
  OCTET_RETURN_IF_ERROR(kernel(op, inputs, outputs));
  return outputs;
}

absl::StatusOr<Tensor> Apply(const Operator& op, const std::vector<Tensor>& inputs) {
  OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Evaluate(op, inputs));
  return std::move(outputs[0]);
}

}  // namespace octet::internal
