// The lanes, tiles and products of AVX-512 VNNI in plain C++, so that any CPU can test their logic.
#define OCTET_FOR_EMULATED

#include "kernels/micro/micro.h"
#include "kernels/targets/targets.h"

namespace octet::internal {

Target MakeEmulatedTarget() {
  Target target{.rows = PortableRowOps(), .cache_bytes = 1 << 20};
  emulated::AddWidthLoops(target);
  emulated::AddIntegerProducts(target);
  return target;
}

}  // namespace octet::internal
