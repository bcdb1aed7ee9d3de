// Haswell to Comet Lake, and Zen 1 to 3.
#include "kernels/micro/avx2/shuffles.h"
#include "kernels/micro/micro.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

Target MakeAvx2Target() {
  Target target{.cache_bytes = 512 << 10};
  avx2::AddWidthLoops(target);
  avx2::AddIntegerProducts(target);
  avx2::AddMoves(target.rows);
  avx2::AddDepthwise3x3(target.int8);
  return target;
}

}  // namespace octet::internal
