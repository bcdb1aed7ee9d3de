#include "kernels/targets/targets.h"

#include <map>

namespace octet::internal {

const Target* TargetOf(Isa isa) {
  // Never destroyed: other threads may still be running when the process ends.
  static const auto* const targets = [] {
    auto* const runnable = new std::map<Isa, Target>;
    for (const auto& [each, make] : {std::pair(Isa::kAvx2, &MakeAvx2Target),
                                     {Isa::kAvxVnni, MakeAvxVnniTarget},
                                     {Isa::kAvx512, MakeAvx512Target},
                                     {Isa::kAvx512Vnni, MakeAvx512VnniTarget},
                                     {Isa::kEmulated, MakeEmulatedTarget}}) {
      if (CanRun(each)) runnable->emplace(each, make()).first->second.rows.name = Name(each).data();
    }
    return runnable;
  }();
  const auto found = targets->find(isa);
  return found == targets->end() ? nullptr : &found->second;
}

}  // namespace octet::internal
