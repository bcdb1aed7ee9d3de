#include "graph/ops/definition.h"

#include <map>

#include "graph/ops/families.h"

namespace octet::internal {
namespace {

using Registry = std::map<std::string_view, const OpDefinition*>;

Registry& GetRegistry() {
  static Registry registry = [] {
    Registry all;
    for (Definitions family : {
             AttentionDefinitions(),      BinaryDefinitions(),        BlockedDefinitions(),
             CastDefinitions(),           ControlFlowDefinitions(),   ConvDefinitions(),
             ExpandDefinitions(),         GatherDefinitions(),        CumulativeDefinitions(),
             NgramDefinitions(),          SearchDefinitions(),        DetectionDefinitions(),
             EinsumDefinitions(),         GridDefinitions(),          LossDefinitions(),
             MatMulDefinitions(),         NormalizationDefinitions(), PadDefinitions(),
             PatternDefinitions(),        PoolDefinitions(),          QLinearDefinitions(),
             QuantizeLinearDefinitions(), RandomDefinitions(),        ReduceDefinitions(),
             ReshapeDefinitions(),        RecurrentDefinitions(),     ResizeDefinitions(),
             SliceDefinitions(),          TransposeDefinitions(),     SignalDefinitions(),
             UnaryDefinitions(),
         }) {
      for (const OpDefinition& definition : family) all[definition.type] = &definition;
    }
    return all;
  }();
  return registry;
}

}  // namespace

const Tensor& Inputs::operator[](size_t index) const {
  static const Tensor omitted;
  return index < tensors_.size() ? tensors_[index] : omitted;
}

void AddDefinitions(Definitions family) {
  for (const OpDefinition& definition : family) GetRegistry()[definition.type] = &definition;
}

const OpDefinition* FindDefinition(std::string_view type) {
  const auto found = GetRegistry().find(type);
  return found == GetRegistry().end() ? nullptr : found->second;
}

std::vector<const OpDefinition*> AllDefinitions() {
  std::vector<const OpDefinition*> all;
  for (const auto& [type, definition] : GetRegistry()) all.push_back(definition);
  return all;
}

absl::StatusOr<std::vector<Tensor>> InferOutputs(const Operator& op, Inputs inputs,
                                                 size_t output_count) {
  const OpDefinition* definition = FindDefinition(op.type);
  if (definition == nullptr || definition->infer == nullptr)
    return Unsupported(op.type, " has no shape rule");
  for (size_t i = 0; i < inputs.size(); ++i) {
    OCTET_REQUIRE(!definition->NeedsValueOf(i) || inputs[i].size() == 0 || HasData(inputs[i]),
                  "the output shape depends on the values of input ", i);
  }
  std::vector<Tensor> outputs(output_count);
  OCTET_RETURN_IF_ERROR(definition->infer(op, inputs, outputs));
  for (const Tensor& output : outputs)
    OCTET_RETURN_IF_ERROR(CheckShape(output.dtype(), output.shape()));
  return outputs;
}

}  // namespace octet::internal
