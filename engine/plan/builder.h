// Builds a Plan from buffers, views and kernels.
#ifndef OCTET_ENGINE_PLAN_BUILDER_H_
#define OCTET_ENGINE_PLAN_BUILDER_H_

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/plan/view.h"
#include "graph/ops/definition.h"
#include "kernels/selection/selection.h"

namespace octet::internal {

// The first error sticks: later calls do nothing harmful, and Finish returns it.
class PlanBuilder {
 public:
  explicit PlanBuilder(const KernelContext& context) : context_(context) {}

  const KernelContext& context() const { return context_; }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

  // Names the steps that follow.
  void SetLabel(std::string node, std::string op) {
    label_ = {.node = std::move(node), .op = std::move(op)};
  }

  View AddInput(const Tensor& type);
  View AddConstant(const Tensor& value);
  View Allocate(const Format& dense_format);
  void Keep(std::shared_ptr<const void> object) { plan_.shared.push_back(std::move(object)); }

  // Makes `view`, as a row-major tensor of `dtype`, the plan's next output.
  void AddOutput(const View& view, DType dtype);
  void AddTap(const std::string& name, const View& view, DType dtype);

  // Undefined views stand for absent operands.
  void AddStep(KernelOr kernel, const std::vector<View>& inputs, const std::vector<View>& outputs,
               int64_t multiply_adds = 0, bool int8 = false);

  template <typename Spec>
  void Add(const Spec& spec, const std::vector<View>& inputs, const std::vector<View>& outputs,
           int64_t multiply_adds = 0) {
    if (status_.ok())
      AddStep(MakeKernel(spec, context_), inputs, outputs, multiply_adds,
              inputs[0].format.quantized());
  }

  // Runs an operator's portable kernel. The inputs are in their own types, in any layout; `known`
  // has data for those whose values the shape rule needs.
  std::vector<View> AddPortable(const Operator& op, const std::vector<View>& inputs,
                                size_t output_count = 1, Inputs known = std::span<const Tensor>());

  // Moves, and if need be quantizes or dequantizes, the elements of `from` to `to`.
  void Copy(const View& from, const View& to);

  // The view itself if it is dense in `order` and stored as asked, or else a copy that is, which
  // is made once however often it is asked for.
  View Convert(const View& view, const Shape& order, DType dtype,
               const Quantization& quantization = {});
  // The same, keeping type and quantization.
  View InOrder(const View& view, const Shape& order) {
    return Convert(view, order, view.dtype(), view.format.quantization);
  }
  // A channels-last form, which need not be dense.
  View AsPixels(const View& view);
  // 8-bit data as quantized kernels need it: uint8, and with kReadSlack after it.
  View AsUnsigned(const View& view);

  absl::StatusOr<Plan> Finish();

 private:
  struct Buffer {
    enum Kind { kArena, kConstant, kInput, kOutput };
    Kind kind;
    size_t bytes;
    size_t index;  // Among the buffers of its kind; unused in the arena.
  };

  View AddBuffer(Buffer::Kind kind, size_t index, const Format& format);
  Plan::Step& NewStep(const std::vector<View>& inputs, const std::vector<View>& outputs,
                      size_t scratch_bytes);
  // A new copy, shown in profiles as a conversion and not as the node that needs it.
  View ConvertedCopy(const View& view, const Format& format);

  KernelContext context_;
  absl::Status status_;
  StepProfile label_;
  Plan plan_;  // Until Finish, each address holds a buffer's number as its block.
  std::vector<Buffer> buffers_;
  size_t input_count_ = 0;
  std::unordered_map<int, std::vector<std::pair<View, View>>> conversions_;  // By source buffer.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_BUILDER_H_
