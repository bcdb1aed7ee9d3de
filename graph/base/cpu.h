// What this process may use of the machine.
#ifndef OCTET_GRAPH_BASE_CPU_H_
#define OCTET_GRAPH_BASE_CPU_H_

#include <string>
#include <string_view>

namespace octet::internal {

// Instruction sets that change how int8 runs, weakest first. kVnni stands for every later one too.
enum class Isa { kBaseline, kAvx2, kVnni };

// The CPU's level, lowered by the ONEDNN_MAX_CPU_ISA environment variable as oneDNN's own is.
Isa DetectIsa();
std::string_view Name(Isa isa);

// Whether 512-bit vectors of floats, words and bytes may be used, under the same cap.
bool HasAvx512();

// The CPUs that the affinity mask and the container's quota allow; at least 1.
int AvailableCpus();

// The processor's brand string.
std::string CpuName();

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_CPU_H_
