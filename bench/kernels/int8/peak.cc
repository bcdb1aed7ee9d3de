// One core's rate of multiply-adds on registers alone, for each way of summing that AVX2 offers.
#include <benchmark/benchmark.h>
#include <immintrin.h>

#include "graph/base/cpu.h"
#include "kernels/simd/region.h"

namespace octet::internal {
namespace {

constexpr int kRounds = 10000;
constexpr int kSums = 10;

OCTET_PUSH_FEATURES("avx2,fma")

// Repeats `code` on independent sums. In it, %0 is the sum, %1 and %2 are free, and %3 is zero.
// No instruction waits for a product, so that only the execution units set the pace.
#define OCTET_DEFINE_LOOP(name, code)                                                              \
  void name() {                                                                                    \
    __m256i sums[kSums] = {};                                                                      \
    for (int round = 0; round < kRounds; ++round) {                                                \
      _Pragma("GCC unroll 16") for (__m256i& sum : sums) {                                         \
        __m256i first;                                                                             \
        __m256i second;                                                                            \
        asm volatile(code : "+x"(sum), "=&x"(first), "=&x"(second) : "x"(_mm256_setzero_si256())); \
      }                                                                                            \
    }                                                                                              \
  }

OCTET_DEFINE_LOOP(Floats, "vfmadd231ps %3, %3, %0")
OCTET_DEFINE_LOOP(Wide,
                  "vpmaddwd %3, %3, %1; vpmaddwd %3, %3, %2; vpaddd %3, %3, %1; vpaddd %3, %0, %0")
OCTET_DEFINE_LOOP(Pairs, "vpmaddubsw %3, %3, %1; vpmaddwd %3, %3, %2; vpaddd %3, %0, %0")
OCTET_DEFINE_LOOP(Quads,
                  "vpmaddubsw %3, %3, %1; vpmaddubsw %3, %3, %2; vpmaddwd %3, %3, %1;"
                  "vpaddw %3, %3, %2; vpaddd %3, %0, %0")

OCTET_POP_FEATURES

void Peak(benchmark::State& state, void (*loop)(), int multiply_adds) {
  if (DetectIsa() < Isa::kAvx2) return state.SkipWithError("needs AVX2");
  while (state.KeepRunning()) loop();
  state.counters["GMAC"] = {1e-9 * kRounds * kSums * multiply_adds,
                            benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK_CAPTURE(Peak, float32, Floats, 8);
BENCHMARK_CAPTURE(Peak, wide, Wide, 32);
BENCHMARK_CAPTURE(Peak, pairs, Pairs, 32);
BENCHMARK_CAPTURE(Peak, quads, Quads, 64);

}  // namespace
}  // namespace octet::internal

BENCHMARK_MAIN();
