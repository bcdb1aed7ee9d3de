// The tables of inner loops.
#ifndef OCTET_KERNELS_TARGETS_TARGETS_H_
#define OCTET_KERNELS_TARGETS_TARGETS_H_

#include "graph/base/cpu.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// Null for kBaseline, and for what cannot run here.
const Target* TargetOf(Isa isa);

// Each may be called only if its Isa CanRun.
Target MakeAvx2Target();
Target MakeAvxVnniTarget();
Target MakeAvx512Target();
Target MakeAvx512VnniTarget();
Target MakeEmulatedTarget();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TARGETS_TARGETS_H_
