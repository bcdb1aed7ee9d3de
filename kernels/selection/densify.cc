#include "kernels/selection/densify.h"

#include <algorithm>
#include <array>

#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

constexpr size_t kMostInputs = 4;

class DensifiedKernel : public Kernel {
 public:
  explicit DensifiedKernel(size_t input_count) : input_count_(input_count) {}

  // The output is operand number `input_count`.
  absl::Status Densify(size_t operand, Format& format, const Shape& order,
                       const KernelContext& context) {
    if (!format.defined() || format.IsDense(order)) return absl::OkStatus();
    const Format strided = format;
    format.strides = Format::Dense(format.dtype, format.shape, order).strides;
    OCTET_ASSIGN_OR_RETURN(
        auto copy,
        MakeKernel(operand == input_count_ ? CopySpec{format, strided} : CopySpec{strided, format},
                   context));
    shared_scratch_ = std::max(shared_scratch_, copy->scratch_bytes());
    copies_.push_back({operand, staged_bytes_, std::move(copy)});
    staged_bytes_ +=
        RoundUp(Product(format.shape) * static_cast<int64_t>(SizeOf(format.dtype)), 64);
    return absl::OkStatus();
  }

  bool copies() const { return !copies_.empty(); }

  void Wrap(std::unique_ptr<Kernel> inner) {
    shared_scratch_ = std::max(shared_scratch_, inner->scratch_bytes());
    inner_ = std::move(inner);
  }

  absl::Status Run(const KernelArgs& args) const override {
    std::array<const void*, kMostInputs> inputs{};
    std::copy_n(args.inputs, input_count_, inputs.begin());
    void* output = args.outputs[0];
    std::byte* const scratch = args.scratch + staged_bytes_;
    for (const Copy& copy : copies_) {
      void* const staged = args.scratch + copy.offset;
      if (copy.operand == input_count_) {
        output = staged;
      } else {
        OCTET_RETURN_IF_ERROR(copy.kernel->Run({&args.inputs[copy.operand], &staged, scratch}));
        inputs[copy.operand] = staged;
      }
    }
    OCTET_RETURN_IF_ERROR(inner_->Run({inputs.data(), &output, scratch}));
    if (output == args.outputs[0]) return absl::OkStatus();
    return copies_.back().kernel->Run({&output, args.outputs, scratch});
  }

  std::string name() const override { return inner_->name() + "+copy"; }
  size_t scratch_bytes() const override { return staged_bytes_ + shared_scratch_; }

 private:
  struct Copy {
    size_t operand;
    size_t offset;
    std::unique_ptr<Kernel> kernel;
  };

  size_t input_count_;
  std::unique_ptr<Kernel> inner_;
  std::vector<Copy> copies_;
  size_t staged_bytes_ = 0;
  size_t shared_scratch_ = 0;
};

}  // namespace

KernelOr MakeDensified(const std::vector<Format*>& inputs, size_t input_count, Format& output,
                       const Shape& order, const KernelContext& context,
                       const std::function<KernelOr()>& make) {
  auto kernel = std::make_unique<DensifiedKernel>(input_count);
  for (size_t i = 0; i < inputs.size(); ++i)
    OCTET_RETURN_IF_ERROR(kernel->Densify(i, *inputs[i], order, context));
  OCTET_RETURN_IF_ERROR(kernel->Densify(input_count, output, order, context));
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> inner, make());
  if (inner == nullptr || !kernel->copies()) return inner;
  kernel->Wrap(std::move(inner));
  return kernel;
}

}  // namespace octet::internal
