// The kernels between the layers, for the instruction set of `ops`, which must outlive them.
#ifndef OCTET_KERNELS_GLUE_GLUE_H_
#define OCTET_KERNELS_GLUE_GLUE_H_

#include <memory>

#include "kernels/glue/row_ops.h"
#include "kernels/kernel.h"
#include "kernels/specs.h"

namespace octet::internal {

// `threads` is the most that the kernel will be run with.
std::unique_ptr<Kernel> MakeCopy(const CopySpec& spec, const RowOps& ops);
std::unique_ptr<Kernel> MakeElementwise(const ElementwiseSpec& spec, const RowOps& ops);
std::unique_ptr<Kernel> MakePool(const PoolSpec& spec, const RowOps& ops, int threads);
std::unique_ptr<Kernel> MakeResize(const ResizeSpec& spec, const RowOps& ops, int threads);
std::unique_ptr<Kernel> MakeNorm(const NormSpec& spec, const RowOps& ops, int threads);
std::unique_ptr<Kernel> MakeSoftmax(const SoftmaxSpec& spec, const RowOps& ops);
std::unique_ptr<Kernel> MakeAttention(const AttentionSpec& spec, const RowOps& ops, int threads);

// A kernel named "instruction set:variant".
class GlueKernel : public Kernel {
 public:
  std::string name() const final { return absl::StrCat(ops_.name, ":", variant_); }

 protected:
  GlueKernel(const RowOps& ops, const char* variant) : ops_(ops), variant_(variant) {}

  const RowOps& ops_;

 private:
  const char* variant_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_GLUE_H_
