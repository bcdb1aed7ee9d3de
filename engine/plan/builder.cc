#include "engine/plan/builder.h"

#include <algorithm>

#include "engine/plan/memory_planner.h"
#include "graph/ops/work.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// A portable kernel, with the types and shapes that its operands will have.
class PortableStep : public Kernel {
 public:
  PortableStep(const Operator& op, std::vector<Tensor> inputs, std::vector<Tensor> outputs)
      : op_(op),
        kernel_(FindPortableKernel(op.type)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  absl::Status Run(const KernelArgs& args) const override {
    if (kernel_ == nullptr) return Unsupported(op_.type, " has no kernel");
    std::vector<Tensor> outputs = Bind(outputs_, args.outputs);
    return kernel_(op_, Bind(inputs_, args.inputs), outputs);
  }

  std::string name() const override { return "portable:" + op_.type; }

 private:
  static std::vector<Tensor> Bind(const std::vector<Tensor>& types, const void* const* data) {
    std::vector<Tensor> tensors;
    tensors.reserve(types.size());
    for (const Tensor& type : types)
      tensors.emplace_back(type.dtype(), type.shape(), const_cast<void*>(*data++));
    return tensors;
  }

  Operator op_;
  PortableKernel kernel_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

size_t BytesOf(const Format& format) { return Product(format.shape) * SizeOf(format.dtype); }

std::string_view ConversionName(const Format& from, const Format& to) {
  if (from.quantization == to.quantization) return "Reorder";
  if (from.quantized() && to.quantized()) return "Requantize";
  return to.quantized() ? "Quantize" : "Dequantize";
}

}  // namespace

PlanBuilder::PlanBuilder(const KernelContext& context, size_t nodes) : context_(context) {
  plan_.steps.reserve(nodes / 3);
  plan_.operands.reserve(nodes);
  buffers_.reserve(nodes);
}

int PlanBuilder::AddBuffer(Buffer::Kind kind, size_t index, size_t bytes) {
  buffers_.push_back({kind, bytes, index});
  return static_cast<int>(buffers_.size()) - 1;
}

View PlanBuilder::AddBuffer(Buffer::Kind kind, size_t index, Format format) {
  const int buffer = AddBuffer(kind, index, BytesOf(format));
  return {buffer, 0, std::move(format)};
}

View PlanBuilder::AddInput(const Tensor& type) {
  return AddBuffer(Buffer::kInput, input_count_++, Format::RowMajor(type.dtype(), type.shape()));
}

View PlanBuilder::AddConstant(const Tensor& value) {
  plan_.constants.push_back(value);
  return AddBuffer(Buffer::kConstant, plan_.constants.size() - 1,
                   Format::RowMajor(value.dtype(), value.shape()));
}

View PlanBuilder::Allocate(Format dense_format) {
  return AddBuffer(Buffer::kArena, 0, std::move(dense_format));
}

void PlanBuilder::AddOutput(const View& view, DType dtype) {
  const size_t index = plan_.outputs.size();
  plan_.outputs.push_back(Placeholder(dtype, view.shape()));
  Buffer& buffer = buffers_[view.buffer];
  // The kernel that made it can write to the caller's memory, unless a reader needs slack after it.
  if (buffer.kind == Buffer::kArena && view.dtype() == dtype && !IsByte(dtype) &&
      view.offset == 0 && buffer.bytes == BytesOf(view.format) &&
      view.format.IsDense(RowMajorOrder(view.format.rank()))) {
    buffer = {Buffer::kOutput, buffer.bytes, index};
    return;
  }
  Copy(view, AddBuffer(Buffer::kOutput, index, Format::RowMajor(dtype, view.shape())));
}

void PlanBuilder::AddTap(const std::string& name, const View& view, DType dtype) {
  const Shape order = view.format.Order();
  Plan::Step& step = NewStep({Convert(view, order, dtype)}, {}, 0);
  step.node = name;
  step.tapped = std::make_unique<Plan::Tapped>(
      Plan::Tapped{Placeholder(dtype, Permute(view.shape(), order)), order});
}

Plan::Step& PlanBuilder::NewStep(const Operands& inputs, const Operands& outputs,
                                 size_t scratch_bytes) {
  Plan::Step& step = plan_.steps.emplace_back();
  step.node = node_;
  step.op = op_;
  step.input_count = inputs.list().size();
  step.first_operand = plan_.operands.size();
  step.operand_count = step.input_count + outputs.list().size() + 1;
  for (const Operands* operands : {&inputs, &outputs}) {
    for (const Operands::Operand& operand : operands->list())
      plan_.operands.push_back(operand.address);
  }
  plan_.operands.push_back({scratch_bytes == 0 ? -1 : AddBuffer(Buffer::kArena, 0, scratch_bytes)});
  plan_.most_operands = std::max<size_t>(plan_.most_operands, step.operand_count);
  return step;
}

void PlanBuilder::AddStep(KernelOr kernel, const Operands& inputs, const Operands& outputs,
                          int64_t multiply_adds, bool int8) {
  if (!kernel.ok()) return Fail(kernel.status());
  if (*kernel == nullptr) return Fail(absl::InternalError("no back end has a kernel for it"));
  Plan::Step& step = NewStep(inputs, outputs, (*kernel)->scratch_bytes());
  step.kernel = *std::move(kernel);
  step.multiply_adds = multiply_adds;
  step.int8 = int8;
}

std::vector<View> PlanBuilder::AddPortable(const Operator& op, const std::vector<View>& inputs,
                                           size_t output_count, Inputs known) {
  std::vector<View> operands(inputs.size());
  std::vector<Tensor> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    operands[i] = InOrder(inputs[i], RowMajorOrder(inputs[i].format.rank()));
    types[i] = HasData(known[i]) ? known[i] : Placeholder(inputs[i].dtype(), inputs[i].shape());
  }
  absl::StatusOr<std::vector<Tensor>> result_types = InferOutputs(op, types, output_count);
  Fail(result_types.status());
  if (!result_types.ok())
    result_types = std::vector<Tensor>(output_count, Placeholder(DType::kFloat32, {}));
  std::vector<View> results;
  for (const Tensor& type : *result_types)
    results.push_back(Allocate(Format::RowMajor(type.dtype(), type.shape())));
  const int64_t multiply_adds =
      status_.ok() ? CountMultiplyAdds(op, types, result_types->front()) : 0;
  const bool int8 = multiply_adds > 0 && IsByte(types[1].dtype());
  AddStep(std::make_unique<PortableStep>(op, std::move(types), *std::move(result_types)), operands,
          results, multiply_adds, int8);
  return results;
}

void PlanBuilder::Copy(const View& from, const View& to) {
  if (Product(from.shape()) == 0 || from.SameAs(to) || !status_.ok()) return;
  const bool flip_sign = from.dtype() != to.dtype() && IsByte(from.dtype()) && IsByte(to.dtype());
  AddStep(MakeKernel(CopySpec{from.format, to.format, flip_sign}, context_), {from}, {to}, 0,
          IsByte(from.dtype()) && IsByte(to.dtype()));
}

View PlanBuilder::ConvertedCopy(const View& view, const Format& format) {
  for (const auto& [source, copy] : conversions_[view.buffer]) {
    if (source.SameAs(view) && copy.SameAs({copy.buffer, 0, format})) return copy;
  }
  View copy = Allocate(format);
  std::string op = std::exchange(op_, ConversionName(view.format, format));
  Copy(view, copy);
  op_ = std::move(op);
  // A few are enough, and a value cut into thousands of slices must not take quadratic time.
  if (auto& known = conversions_[view.buffer]; known.size() < 16) known.emplace_back(view, copy);
  return copy;
}

View PlanBuilder::Convert(const View& view, const Shape& order, DType dtype,
                          const Quantization& quantization) {
  if (view.dtype() == dtype && view.format.quantization == quantization &&
      view.format.IsDense(order))
    return view;
  Format format = Format::Dense(dtype, view.shape(), order);
  format.quantization = quantization;
  return ConvertedCopy(view, format);
}

View PlanBuilder::AsPixels(View view) {
  if (view.format.PixelStride() > 0) return view;
  return InOrder(view, ChannelsLastOrder(view.format.rank()));
}

View PlanBuilder::AsUnsigned(const View& view) {
  if (view.dtype() == DType::kUint8 && buffers_[view.buffer].kind == Buffer::kArena) return view;
  return ConvertedCopy(view, Format::Dense(DType::kUint8, view.shape(), view.format.Order()));
}

absl::StatusOr<Plan> PlanBuilder::Finish() {
  OCTET_RETURN_IF_ERROR(status_);
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(buffers_.size());
  std::vector<int> lifetime_of(buffers_.size(), -1);
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    for (const Plan::Address& address :
         std::span(plan_.operands)
             .subspan(plan_.steps[step].first_operand, plan_.steps[step].operand_count)) {
      if (address.block < 0 || buffers_[address.block].kind != Buffer::kArena) continue;
      int& number = lifetime_of[address.block];
      if (number < 0) {
        number = static_cast<int>(lifetimes.size());
        lifetimes.push_back({buffers_[address.block].bytes, step, step});
      }
      lifetimes[number].last_step = step;
    }
  }
  const ArenaLayout layout = PlanArena(lifetimes);
  plan_.arena_bytes = layout.bytes + kReadSlack;

  const size_t first_block[] = {0, 1, 1 + plan_.constants.size(),
                                1 + plan_.constants.size() + input_count_};
  for (Plan::Address& address : plan_.operands) {
    if (address.block < 0) continue;
    const Buffer& buffer = buffers_[address.block];
    if (buffer.kind == Buffer::kArena)
      address.offset += static_cast<int64_t>(layout.offsets[lifetime_of[address.block]]);
    address.block = static_cast<int>(first_block[buffer.kind] + buffer.index);
  }
  return std::move(plan_);
}

}  // namespace octet::internal
