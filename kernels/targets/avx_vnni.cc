// Alder Lake and later desktop and laptop CPUs of Intel's.
#define OCTET_FOR_AVX_VNNI

#include "kernels/micro/micro.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

Target MakeAvxVnniTarget() {
  Target target = MakeAvx2Target();
  avx_vnni::AddIntegerProducts(target);
  target.int8.depthwise_3x3 = nullptr;
  target.int8.winograd = {.direct = 9.0 / 60, .product = 36.0 / 30};
  target.cache_bytes = 1 << 20;
  return target;
}

}  // namespace octet::internal
