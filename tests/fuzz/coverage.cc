// Turns the calls of GCC's -fsanitize-coverage into the counters that libFuzzer reads.
#include <cstdint>

namespace {

constexpr uintptr_t kCounters = 1 << 17;
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[kCounters];

}  // namespace

extern "C" {

// Wrapped by the linker, because libFuzzer's own function of this name only refuses.
[[gnu::no_sanitize_address]] void __wrap___sanitizer_cov_trace_pc() {
  const uintptr_t place = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) -
                          reinterpret_cast<uintptr_t>(counters);
  ++counters[(place >> 2) % kCounters];
}

void __sanitizer_cov_trace_cmpf(float, float) {}
void __sanitizer_cov_trace_cmpd(double, double) {}

}  // extern "C"
