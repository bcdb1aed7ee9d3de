#include <algorithm>

#include "kernels/onednn/onednn.h"
#include "kernels/onednn/primitive.h"

namespace octet::internal {
namespace {

// oneDNN has no meaning for a stride of 0 or less along an axis with several elements.
bool HasForwardStrides(const Format& format) {
  for (int axis = 0; axis < format.rank(); ++axis) {
    if (format.shape[axis] > 1 && format.strides[axis] <= 0) return false;
  }
  return true;
}

}  // namespace

KernelOr MakeOneDnnMatMul(const MatMulSpec& spec) {
  if (!HasForwardStrides(spec.a) || !HasForwardStrides(spec.b)) return nullptr;
  return CatchingErrors([&]() -> KernelOr {
    const Shape order = RowMajorOrder(spec.output.rank());
    const dnnl::memory::desc a = DescriptorOf(spec.a, order);
    const dnnl::memory::desc b = DescriptorOf(spec.b, order);
    const dnnl::memory::desc output = DescriptorOf(spec.output, order);
    if (!a || !b || !output) return nullptr;
    const dnnl::matmul::primitive_desc descriptor(
        CpuEngine(), a, b, output, AttributesWithUserScratch(), /*allow_empty=*/true);
    if (!descriptor || IsReference(descriptor)) return nullptr;
    auto kernel = std::make_unique<PrimitiveKernel>(descriptor);
    kernel->BindInput(DNNL_ARG_SRC, 0, a);
    kernel->BindInput(DNNL_ARG_WEIGHTS, 1, b);
    kernel->BindOutput(DNNL_ARG_DST, 0, output);
    return kernel;
  });
}

}  // namespace octet::internal
