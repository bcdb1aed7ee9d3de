#include "kernels/glue/glue.h"

#include "kernels/glue/recurrent.h"
#include "kernels/onednn/onednn.h"
#include "kernels/products/products.h"
#include "kernels/selection/selection.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

const RowOps& RowOpsFor(const KernelContext& context) {
  const Target* const target = TargetOf(context.isa);
  return target != nullptr ? target->rows : PortableRowOps();
}

KernelOr MakeKernel(const RecurrentSpec& spec, const KernelContext& context) {
  const RowOps& ops = RowOpsFor(context);
  return MakeRecurrent(spec, ops, [&](const ConvSpec& linear) -> KernelOr {
    if (linear.is_int8()) return MakeKernel(linear, context);
    return MakePanelProduct(linear, ops, *context.weights);
  });
}

KernelOr MakeKernel(const CopySpec& spec, const KernelContext& context) {
  return MakeCopy(spec, RowOpsFor(context));
}

KernelOr MakeKernel(const ElementwiseSpec& spec, const KernelContext& context) {
  return MakeElementwise(spec, RowOpsFor(context));
}

KernelOr MakeKernel(const PoolSpec& spec, const KernelContext& context) {
  return MakePool(spec, RowOpsFor(context), context.threads);
}

KernelOr MakeKernel(const ResizeSpec& spec, const KernelContext& context) {
  return MakeResize(spec, RowOpsFor(context), context.threads);
}

KernelOr MakeKernel(const NormSpec& spec, const KernelContext& context) {
  return MakeNorm(spec, RowOpsFor(context), context.threads);
}

KernelOr MakeKernel(const SoftmaxSpec& spec, const KernelContext& context) {
  return MakeSoftmax(spec, RowOpsFor(context));
}

KernelOr MakeKernel(const AttentionSpec& spec, const KernelContext& context) {
  return MakeAttention(spec, RowOpsFor(context), context.threads);
}

KernelOr MakeKernel(const MatMulSpec& spec, const KernelContext& context) {
  // From here on, the code that oneDNN generates for a shape costs little beside the product.
  constexpr double kLargeMultiplyAdds = 5e8;
  const double multiply_adds =
      static_cast<double>(Product(spec.output.shape)) * static_cast<double>(spec.a.shape.back());
  if (context.prefer_onednn || multiply_adds > kLargeMultiplyAdds) {
    if (KernelOr kernel = MakeOneDnnMatMul(spec); !kernel.ok() || *kernel != nullptr) return kernel;
  }
  return MakeMatMul(spec, RowOpsFor(context), context.threads);
}

}  // namespace octet::internal
