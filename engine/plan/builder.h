// Builds a Plan from buffers, views and kernels.
#ifndef OCTET_ENGINE_PLAN_BUILDER_H_
#define OCTET_ENGINE_PLAN_BUILDER_H_

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/plan/plan.h"
#include "engine/plan/view.h"
#include "graph/ops/definition.h"
#include "kernels/selection/selection.h"

namespace octet::internal {

// What a step keeps of the views that it reads or writes. An undefined view is an absent operand.
class Operands {
 public:
  struct Operand {
    Operand(const View& view)
        : address{view.buffer, view.offset}, quantized(view.format.quantized()) {}
    Plan::Address address;
    bool quantized;
  };

  Operands(std::initializer_list<Operand> views) : list_(views) {}
  Operands(const std::vector<View>& views) : list_(views.begin(), views.end()) {}

  void Add(const View& view) { list_.emplace_back(view); }
  std::span<const Operand> list() const { return {list_.data(), list_.size()}; }

 private:
  absl::InlinedVector<Operand, 4> list_;
};

// The first error sticks: later calls do nothing harmful, and Finish returns it.
class PlanBuilder {
 public:
  // For a graph of `nodes` nodes, which tells how much room to make.
  PlanBuilder(const KernelContext& context, size_t nodes);

  const KernelContext& context() const { return context_; }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

  // Names the steps that follow. `node`, like the name of a tap, must outlive the plan.
  void SetLabel(const std::string& node, std::string_view op) {
    node_ = node;
    op_ = op;
  }
  void SetLabel(std::string&& node, std::string_view op) = delete;

  View AddInput(const Tensor& type);
  View AddConstant(const Tensor& value);
  View Allocate(Format dense_format);

  // Makes `view`, as a row-major tensor of `dtype`, the plan's next output.
  void AddOutput(const View& view, DType dtype);
  void AddTap(const std::string& name, const View& view, DType dtype);

  void AddStep(KernelOr kernel, const Operands& inputs, const Operands& outputs,
               int64_t multiply_adds = 0, bool int8 = false);

  template <typename Spec>
  void Add(const Spec& spec, const Operands& inputs, const Operands& outputs,
           int64_t multiply_adds = 0) {
    if (status_.ok())
      AddStep(MakeKernel(spec, context_), inputs, outputs, multiply_adds,
              inputs.list()[0].quantized);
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
  View AsPixels(View view);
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

  int AddBuffer(Buffer::Kind kind, size_t index, size_t bytes);
  View AddBuffer(Buffer::Kind kind, size_t index, Format format);
  Plan::Step& NewStep(const Operands& inputs, const Operands& outputs, size_t scratch_bytes);
  // A new copy, shown in profiles as a conversion and not as the node that needs it.
  View ConvertedCopy(const View& view, const Format& format);

  KernelContext context_;
  absl::Status status_;
  std::string_view node_;
  std::string op_;
  Plan plan_;  // Until Finish, each address holds a buffer's number as its block.
  std::vector<Buffer> buffers_;
  size_t input_count_ = 0;
  std::unordered_map<int, std::vector<std::pair<View, View>>> conversions_;  // By source buffer.
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PLAN_BUILDER_H_
