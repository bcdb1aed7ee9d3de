// What this process may use of the machine.
#ifndef OCTET_GRAPH_BASE_CPU_H_
#define OCTET_GRAPH_BASE_CPU_H_

#include <string>
#include <string_view>

namespace octet::internal {

// What Octet's own kernels are compiled for. kEmulated is kAvx512Vnni in plain C++, for tests.
enum class Isa { kBaseline, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kEmulated };

// Whether the CPU has `isa` and the ONEDNN_MAX_CPU_ISA environment variable allows it.
bool CanRun(Isa isa);
// The fastest that can run.
Isa DetectIsa();
std::string_view Name(Isa isa);

// The CPUs that the affinity mask and the container's quota allow; at least 1.
int AvailableCpus();

// The processor's brand string.
std::string CpuName();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_CPU_H_
