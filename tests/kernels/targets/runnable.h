// The targets that the tests of the kernels run over. targets_test.cc reports the others.
#ifndef OCTET_TESTS_KERNELS_TARGETS_RUNNABLE_H_
#define OCTET_TESTS_KERNELS_TARGETS_RUNNABLE_H_

#include <vector>

#include "graph/base/cpu.h"

namespace octet::internal {

inline constexpr Isa kAllTargets[] = {Isa::kAvx2, Isa::kAvxVnni, Isa::kAvx512, Isa::kAvx512Vnni,
                                      Isa::kEmulated};

inline std::vector<Isa> RunnableTargets() {
  std::vector<Isa> targets(std::begin(kAllTargets), std::end(kAllTargets));
  std::erase_if(targets, [](Isa isa) { return !CanRun(isa); });
  return targets;
}

}  // namespace octet::internal

#endif  // OCTET_TESTS_KERNELS_TARGETS_RUNNABLE_H_
