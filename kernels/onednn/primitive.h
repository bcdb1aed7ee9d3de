// A oneDNN primitive as a Kernel. Only this package includes it.
#ifndef OCTET_KERNELS_ONEDNN_PRIMITIVE_H_
#define OCTET_KERNELS_ONEDNN_PRIMITIVE_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/format.h"
#include "kernels/kernel.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace octet::internal {

const dnnl::engine& CpuEngine();

dnnl::memory::data_type DataTypeOf(DType dtype);

// `format` as oneDNN describes it. Axes of extent 1 get the strides that `order` would give them.
dnnl::memory::desc DescriptorOf(const Format& format, const Shape& order);

// Attributes that leave scratch memory to the run: oneDNN's own is tied to the creating thread.
dnnl::primitive_attr AttributesWithUserScratch();

bool IsReference(const dnnl::primitive_desc_base& descriptor);

// Calls `make`, whose primitives are then for CurrentThreads(), and turns oneDNN's exceptions into
// a status. Every primitive must be made inside it. `make` may run on another thread.
KernelOr CatchingErrors(const std::function<KernelOr()>& make);

class PrimitiveKernel : public Kernel {
 public:
  explicit PrimitiveKernel(const dnnl::primitive_desc& descriptor);

  // Each binds one of the primitive's DNNL_ARG_ arguments. An operand whose layout or type is not
  // the one that the primitive chose passes through scratch memory at every run.
  void BindInput(int argument, size_t input, const dnnl::memory::desc& layout);
  void BindOutput(int argument, size_t output, const dnnl::memory::desc& layout);
  void BindConstant(int argument, const Tensor& value, const dnnl::memory::desc& layout);
  // Reorders a constant to the primitive's layout, once per model.
  void BindWeights(int argument, const Tensor& value, const dnnl::memory::desc& layout,
                   WeightCache& cache);

  absl::Status Run(const KernelArgs& args) const override;
  std::string name() const override { return std::string("onednn:") + descriptor_.impl_info_str(); }
  size_t scratch_bytes() const override { return scratch_bytes_; }

 private:
  struct Operand {
    int argument;
    size_t index;
    bool is_output;
    dnnl::memory::desc layout;
    dnnl::reorder reorder;  // Empty if none is needed.
    dnnl::memory::desc staged_layout;
    dnnl::memory::desc reorder_scratchpad;  // Follows the staged data.
    size_t staged_offset = 0;
  };

  dnnl::memory::desc LayoutOf(int argument) const {
    return descriptor_.query_md(dnnl::query::exec_arg_md, argument);
  }
  void BindOperand(Operand operand);
  void Execute(const KernelArgs& args) const;

  int threads_;  // Those that its scratch memory is sized for.
  dnnl::primitive_desc descriptor_;
  dnnl::primitive primitive_;
  dnnl::memory::desc scratchpad_;
  size_t scratch_bytes_ = 0;
  std::vector<Operand> operands_;
  std::vector<std::pair<int, dnnl::memory>> constants_;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_PRIMITIVE_H_
