// Cascade Lake and later servers of Intel's, and Zen 4 and later.
#define OCTET_FOR_AVX512_VNNI

#include "kernels/micro/micro.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

Target MakeAvx512VnniTarget() {
  Target target = MakeAvx512Target();
  avx512_vnni::AddIntegerProducts(target);
  target.int8.depthwise_3x3 = nullptr;
  // Intel's servers multiply twice as fast as Zen 4, and one of their cores reads more slowly.
  target.int8.winograd = {.direct = 9.0 / 60,
                          .product = 36.0 / 30,
                          .loading = __builtin_cpu_is("intel") ? 30.0 : 13.0,
                          .input_multiple = target.int8.panel};
  return target;
}

}  // namespace octet::internal
