// A stage with the types and shapes that its values have for one set of inputs.
#ifndef OCTET_ENGINE_LOWERING_TYPED_STAGE_H_
#define OCTET_ENGINE_LOWERING_TYPED_STAGE_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/lowering/stage.h"

namespace octet::internal {

class TypedStage {
 public:
  // `inputs` has a placeholder for each input, or the value of a static one. Both arguments must
  // outlive the result.
  static absl::StatusOr<TypedStage> Derive(const Stage& stage, std::span<const Tensor> inputs);
  TypedStage(TypedStage&&) noexcept;
  ~TypedStage();

  const Stage& stage() const { return stage_; }
  const Graph& graph() const { return stage_.graph; }
  const StageIndex& index() const { return *stage_.index; }

  // With data for a constant, also for one that follows from shapes; undefined for "".
  const Tensor& Type(const std::string& value) const { return *types_[NumberOf(value)]; }
  const Tensor& Type(int number) const { return *types_[number]; }
  const Shape& ShapeOf(const std::string& value) const { return Type(value).shape(); }
  std::vector<Tensor> InputTypes(const Node& node) const;

  // Whether a value's Type is the same for all shapes.
  bool IsFixed(const std::string& value) const {
    return value.empty() || stage_.fixed[NumberOf(value)].defined();
  }

 private:
  class Deriver;
  explicit TypedStage(const Stage& stage);

  const Stage& stage_;
  std::vector<const Tensor*> types_;
  std::unique_ptr<Deriver> deriver_;  // Owns those that are not the stage's.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_TYPED_STAGE_H_
