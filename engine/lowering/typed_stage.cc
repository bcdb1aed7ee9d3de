#include "engine/lowering/typed_stage.h"

#include <algorithm>
#include <forward_list>
#include <memory_resource>
#include <unordered_set>
#include <utility>

#include "engine/lowering/specialize.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// How many earlier nodes of its kind a node is compared with.
constexpr int kMostCompared = 8;

struct TypeHash {
  size_t operator()(const Tensor& type) const noexcept {
    auto hash = static_cast<size_t>(type.dtype());
    for (const int64_t extent : type.shape()) hash = hash * 1000003 + extent;
    return hash;
  }
};

struct SameType {
  bool operator()(const Tensor& a, const Tensor& b) const {
    return a.dtype() == b.dtype() && a.shape() == b.shape();
  }
};

}  // namespace

// Equal types share one address. Networks repeat themselves, so most nodes then find an earlier one
// of their kind with the same inputs, and take its results without running a rule.
class TypedStage::Deriver {
 public:
  explicit Deriver(const Stage& stage)
      : stage_(stage), latest_(stage.kind_count, -1), earlier_(stage.derivations.size()) {
    placeholders_.reserve(64);
  }

  const Tensor* Keep(Tensor tensor) {
    return HasData(tensor) ? &values_.emplace_front(std::move(tensor))
                           : &*placeholders_.insert(std::move(tensor)).first;
  }

  absl::Status Derive(int position, std::vector<const Tensor*>& types) {
    const Stage::Derivation& derivation = stage_.derivations[position];
    const int* const inputs = &stage_.operands[derivation.first_operand];
    const int* const outputs = inputs + derivation.varying_inputs;
    const auto same = [&](int a, int b) { return types[a] == types[b]; };
    int other = latest_[derivation.kind];
    for (int tries = 0; other >= 0 && tries < kMostCompared; ++tries, other = earlier_[other]) {
      const int* const theirs = &stage_.operands[stage_.derivations[other].first_operand];
      if (!std::equal(inputs, outputs, theirs, same)) continue;
      for (int i = 0; i < derivation.outputs; ++i)
        types[outputs[i]] = types[theirs[derivation.varying_inputs + i]];
      return absl::OkStatus();
    }
    earlier_[position] = std::exchange(latest_[derivation.kind], position);

    const Node& node = *derivation.node;
    if (operands_.size() < node.inputs.size()) operands_.resize(node.inputs.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) operands_[i] = *types[NumberOf(node.inputs[i])];
    const Inputs operands = std::span<const Tensor>(operands_).first(node.inputs.size());
    auto results =
        (derivation.computes ? Evaluate : InferOutputs)(node.op, operands, derivation.outputs);
    if (!results.ok()) return WithContext(results.status(), Describe(node, operands));
    for (int i = 0; i < derivation.outputs; ++i) {
      if (outputs[i] != 0) types[outputs[i]] = Keep(std::move((*results)[i]));
    }
    return absl::OkStatus();
  }

 private:
  const Stage& stage_;
  // The derivations whose rules have run: by kind the last one, and for each the one before it.
  std::vector<int> latest_;
  std::vector<int> earlier_;
  std::vector<Tensor> operands_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_set<Tensor, TypeHash, SameType> placeholders_{&memory_};
  std::pmr::forward_list<Tensor> values_{&memory_};
};

TypedStage::TypedStage(const Stage& stage)
    : stage_(stage), types_(stage.fixed.size()), deriver_(std::make_unique<Deriver>(stage)) {
  for (size_t number = 0; number < types_.size(); ++number) types_[number] = &stage.fixed[number];
}

TypedStage::TypedStage(TypedStage&&) noexcept = default;
TypedStage::~TypedStage() = default;

absl::StatusOr<TypedStage> TypedStage::Derive(const Stage& stage, std::span<const Tensor> inputs) {
  // The last run has pushed the graph out of the cache. These misses overlap; the rules' would not.
  for (const Stage::Derivation& derivation : stage.derivations) {
    const Node& node = *derivation.node;
    __builtin_prefetch(&node.op);
    __builtin_prefetch(node.inputs.data());
    __builtin_prefetch(node.outputs.data());
    for (const auto& attribute : node.op.attributes) __builtin_prefetch(&attribute.second);
  }
  for (const Tensor& constant : stage.fixed) __builtin_prefetch(constant.shape().data());
  TypedStage typed(stage);
  for (size_t i = 0; i < inputs.size(); ++i)
    typed.types_[NumberOf(stage.graph.inputs[i].name)] = typed.deriver_->Keep(inputs[i]);
  for (int position = 0; position < std::ssize(stage.derivations); ++position)
    OCTET_RETURN_IF_ERROR(typed.deriver_->Derive(position, typed.types_));
  return typed;
}

std::vector<Tensor> TypedStage::InputTypes(const Node& node) const {
  std::vector<Tensor> types;
  types.reserve(node.inputs.size());
  for (const std::string& input : node.inputs) types.push_back(Type(input));
  return types;
}

}  // namespace octet::internal
