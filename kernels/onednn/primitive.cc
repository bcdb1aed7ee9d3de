#include "kernels/onednn/primitive.h"

#include <future>
#include <new>
#include <string_view>
#include <unordered_map>

#include "kernels/headroom.h"
#include "kernels/onednn/cache.h"
#include "kernels/onednn/threads.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// oneDNN may crash if memory runs out while it generates code. This is several times what its
// largest primitives take.
constexpr size_t kBytesToMakePrimitive = 48 << 20;

// Its code generator keeps an error for good, in a thread-local variable.
thread_local bool generator_failed = false;

dnnl::memory Wrap(const dnnl::memory::desc& layout, const void* data) {
  return {layout, CpuEngine(), const_cast<void*>(data)};
}

size_t Aligned(size_t bytes) { return RoundUp(static_cast<int64_t>(bytes), 64); }

std::string KeyOf(const dnnl::memory::desc& layout) {
  return absl::StrCat(static_cast<int>(layout.get_data_type()), " ", layout.get_size(),
                      ToString(layout.get_padded_dims()), ToString(layout.get_strides()),
                      ToString(layout.get_inner_blks()), ToString(layout.get_inner_idxs()));
}

absl::Status StatusOf(const dnnl::error& error) {
  return {error.status == dnnl_out_of_memory ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat("oneDNN: ", error.what())};
}

KernelOr MakeHere(const std::function<KernelOr()>& make, int threads) {
  const OneDnnThreads scope(threads);
  const auto note_failure = [] {
    generator_failed = true;
    EmptyOneDnnCache();  // It may hold the half-made primitive.
  };
  try {
    return make();
  } catch (const dnnl::error& error) {
    note_failure();
    return StatusOf(error);
  } catch (...) {
    note_failure();
    throw;
  }
}

}  // namespace

const dnnl::engine& CpuEngine() {
  // Never destroyed: other threads' streams may outlive static objects.
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

dnnl::memory::data_type DataTypeOf(DType dtype) {
  using Type = dnnl::memory::data_type;
  switch (dtype) {
    case DType::kFloat32:
      return Type::f32;
    case DType::kBFloat16:
      return Type::bf16;
    case DType::kUint8:
      return Type::u8;
    case DType::kInt8:
      return Type::s8;
    case DType::kInt32:
      return Type::s32;
    default:
      return Type::undef;
  }
}

dnnl::memory::desc DescriptorOf(const Format& format, const Shape& order) {
  Shape strides = format.strides;
  int64_t inner_span = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (format.shape[*axis] == 1) strides[*axis] = inner_span;
    inner_span = std::max(inner_span, strides[*axis] * format.shape[*axis]);
  }
  return {format.shape, DataTypeOf(format.dtype), strides, /*allow_empty=*/true};
}

dnnl::primitive_attr AttributesWithUserScratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

bool IsReference(const dnnl::primitive_desc_base& descriptor) {
  return std::string_view(descriptor.impl_info_str()).find("ref") != std::string_view::npos;
}

KernelOr CatchingErrors(const std::function<KernelOr()>& make) {
  if (!HasHeadroom(kBytesToMakePrimitive)) throw std::bad_alloc();
  if (!generator_failed) return MakeHere(make, CurrentThreads());
  return std::async(std::launch::async,
                    [&make, threads = CurrentThreads()] {
                      const ThreadScope scope(threads);
                      return MakeHere(make, threads);
                    })
      .get();
}

PrimitiveKernel::PrimitiveKernel(const dnnl::primitive_desc& descriptor)
    : threads_(CurrentThreads()),
      descriptor_(descriptor),
      primitive_(descriptor),
      scratchpad_(descriptor.scratchpad_desc()),
      scratch_bytes_(Aligned(scratchpad_.get_size())) {}

void PrimitiveKernel::BindInput(int argument, size_t input, const dnnl::memory::desc& layout) {
  BindOperand({argument, input, false, layout});
}

void PrimitiveKernel::BindOutput(int argument, size_t output, const dnnl::memory::desc& layout) {
  BindOperand({argument, output, true, layout});
}

void PrimitiveKernel::BindOperand(Operand operand) {
  const dnnl::memory::desc chosen = LayoutOf(operand.argument);
  if (!chosen.is_zero() && chosen != operand.layout) {
    const auto& from = operand.is_output ? chosen : operand.layout;
    const auto& to = operand.is_output ? operand.layout : chosen;
    const dnnl::reorder::primitive_desc reorder(CpuEngine(), from, CpuEngine(), to,
                                                AttributesWithUserScratch());
    operand.reorder = dnnl::reorder(reorder);
    operand.staged_layout = chosen;
    operand.staged_offset = scratch_bytes_;
    operand.reorder_scratchpad = reorder.scratchpad_desc();
    scratch_bytes_ += Aligned(chosen.get_size()) + Aligned(operand.reorder_scratchpad.get_size());
  }
  operands_.push_back(std::move(operand));
}

void PrimitiveKernel::BindConstant(int argument, const Tensor& value,
                                   const dnnl::memory::desc& layout) {
  owners_.push_back(std::make_shared<Tensor>(value));
  constants_.emplace_back(argument, Wrap(layout, value.data()));
}

void PrimitiveKernel::BindWeights(int argument, const Tensor& value,
                                  const dnnl::memory::desc& layout, WeightCache& cache) {
  const dnnl::memory::desc chosen = LayoutOf(argument);
  if (chosen == layout) return BindConstant(argument, value, layout);
  const auto packed = cache.Get<dnnl::memory>(
      value, absl::StrCat("onednn ", KeyOf(layout), " to ", KeyOf(chosen)), [&] {
        dnnl::memory source = Wrap(layout, value.data());
        dnnl::memory target(chosen, CpuEngine());
        dnnl::reorder(source, target).execute(ThreadStream(), source, target);
        return target;
      });
  owners_.push_back(packed);
  constants_.emplace_back(argument, *packed);
}

void PrimitiveKernel::Execute(const KernelArgs& args) const {
  std::unordered_map<int, dnnl::memory> arguments(constants_.begin(), constants_.end());
  arguments[DNNL_ARG_SCRATCHPAD] = Wrap(scratchpad_, args.scratch);
  const auto outside = [&](const Operand& operand) {
    return Wrap(operand.layout,
                operand.is_output ? args.outputs[operand.index] : args.inputs[operand.index]);
  };
  const auto reorder = [&](const Operand& operand, const dnnl::memory& from,
                           const dnnl::memory& to) {
    const std::byte* scratch =
        args.scratch + operand.staged_offset + Aligned(operand.staged_layout.get_size());
    operand.reorder.execute(ThreadStream(),
                            {{DNNL_ARG_FROM, from},
                             {DNNL_ARG_TO, to},
                             {DNNL_ARG_SCRATCHPAD, Wrap(operand.reorder_scratchpad, scratch)}});
  };
  for (const Operand& operand : operands_) {
    arguments[operand.argument] =
        operand.reorder ? Wrap(operand.staged_layout, args.scratch + operand.staged_offset)
                        : outside(operand);
    if (operand.reorder && !operand.is_output)
      reorder(operand, outside(operand), arguments[operand.argument]);
  }
  primitive_.execute(ThreadStream(), arguments);
  for (const Operand& operand : operands_) {
    if (operand.reorder && operand.is_output)
      reorder(operand, arguments[operand.argument], outside(operand));
  }
}

absl::Status PrimitiveKernel::Run(const KernelArgs& args) const {
  try {
    const OneDnnThreads scope(threads_);
    Execute(args);
  } catch (const dnnl::error& error) {
    return StatusOf(error);
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
