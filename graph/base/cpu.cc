#include "graph/base/cpu.h"

#include <cpuid.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "graph/base/shape.h"

namespace octet::internal {
namespace {

bool CpuHas(Isa isa) {
  switch (isa) {
    case Isa::kAvx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case Isa::kAvxVnni:
      return CpuHas(Isa::kAvx2) && __builtin_cpu_supports("avxvnni");
    case Isa::kAvx512:
      return CpuHas(Isa::kAvx2) && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    case Isa::kAvx512Vnni:
      return CpuHas(Isa::kAvx512) && __builtin_cpu_supports("avx512vnni");
    default:
      return true;
  }
}

std::string CapName() {
  const char* setting = std::getenv("ONEDNN_MAX_CPU_ISA");
  if (setting == nullptr) setting = std::getenv("DNNL_MAX_CPU_ISA");
  return absl::AsciiStrToUpper(setting == nullptr ? "" : setting);
}

bool CapAllows(Isa isa) {
  static const std::string cap = CapName();
  if (isa == Isa::kBaseline || isa == Isa::kEmulated) return true;
  if (cap == "SSE41" || cap == "AVX") return false;
  if (cap == "AVX2") return isa == Isa::kAvx2;
  if (cap == "AVX2_VNNI" || cap == "AVX2_VNNI_2") return isa == Isa::kAvx2 || isa == Isa::kAvxVnni;
  return cap != "AVX512_CORE" || isa == Isa::kAvx2 || isa == Isa::kAvx512;
}

// The quota of one cgroup folder, version 1 or 2, in CPUs.
int64_t QuotaOf(const std::filesystem::path& folder) {
  std::string quota;
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  int64_t microseconds = 0;
  const bool limited = absl::SimpleAtoi(quota, &microseconds) && microseconds > 0 && period > 0;
  return limited ? CeilDiv(microseconds, period) : INT32_MAX;
}

// The tightest quota among the process's cgroups and their ancestors.
int64_t ContainerQuota() {
  int64_t cpus = INT32_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":cpu,") == std::string::npos &&
        line.find(":cpu:") == std::string::npos)
      continue;
    const std::filesystem::path root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    auto group = std::filesystem::path(line.substr(line.rfind(':') + 1)).relative_path();
    for (; !group.empty(); group = group.parent_path())
      cpus = std::min(cpus, QuotaOf(root / group));
    cpus = std::min(cpus, QuotaOf(root));
  }
  return cpus;
}

}  // namespace

bool CanRun(Isa isa) { return CpuHas(isa) && CapAllows(isa); }

Isa DetectIsa() {
  for (const Isa isa : {Isa::kAvx512Vnni, Isa::kAvxVnni, Isa::kAvx512, Isa::kAvx2}) {
    if (CanRun(isa)) return isa;
  }
  return Isa::kBaseline;
}

std::string_view Name(Isa isa) {
  constexpr std::array<std::string_view, 6> kNames = {"portable", "avx2",        "avx_vnni",
                                                      "avx512",   "avx512_vnni", "emulated"};
  return kNames[static_cast<size_t>(isa)];
}

int AvailableCpus() {
  static const int64_t quota = ContainerQuota();
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 1;
  return static_cast<int>(std::clamp<int64_t>(allowed, 1, quota));
}

std::string CpuName() {
  std::array<unsigned, 13> words{};
  for (size_t leaf = 0; leaf < 3; ++leaf) {
    unsigned* part = &words[4 * leaf];
    __get_cpuid(0x80000002 + leaf, part, part + 1, part + 2, part + 3);
  }
  return std::string(absl::StripAsciiWhitespace(reinterpret_cast<const char*>(words.data())));
}

}  // namespace octet::internal
