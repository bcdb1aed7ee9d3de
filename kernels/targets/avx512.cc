// Skylake servers.
#define OCTET_FOR_AVX512

#include "kernels/micro/micro.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

Target MakeAvx512Target() {
  Target target = MakeAvx2Target();
  avx512::AddWidthLoops(target);
  avx512::AddIntegerProducts(target);
  target.cache_bytes = 1 << 20;
  return target;
}

}  // namespace octet::internal
